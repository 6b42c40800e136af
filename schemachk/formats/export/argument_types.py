"""Decides the saved arguments that the call checker leaves open. A file gives the exact type of each value."""

from __future__ import annotations

from schemachk.schema.conversions import BOOL, INT, Fit
from schemachk.schema.model import Argument, namespace_of
from schemachk.schema.types import ListType, NamedType, required

_NUMBERS = ("int", "float", "bool")
# For the types of value that the call checker does not know, the declared types that take each.
_TAKEN_BY = {"Device": {"Device"}, "ScalarType": {"ScalarType", "int", "Scalar"}}
_ANYTHING = ("Any", "PyObject")


def saved_value_fit(operator: str, argument: Argument, given: str) -> Fit:
    """`given` is the type of the value, or empty. A value about which there is no doubt fits."""
    declared = required(argument.type)
    # torch's own operators are saved only with values that they took, and many take a number for a tensor.
    is_torchs_own = namespace_of(operator) in ("aten", "prims")
    match declared:
        case NamedType(name) if declared.is_variable or name in _ANYTHING:
            return Fit.FITS
        case NamedType(name) if given in _TAKEN_BY:
            return Fit.FITS if name in _TAKEN_BY[given] or is_torchs_own else Fit.FAILS
        case NamedType("Tensor") if given in _NUMBERS and not is_torchs_own:
            return Fit.FAILS
        case NamedType() if given == "NoneType":
            return Fit.FITS
        case NamedType("Device") if given not in ("", "str"):
            return Fit.FAILS
        case NamedType(name) if given == "Tensor" and not is_torchs_own:
            # A tensor converts to a number if it has one element.
            return Fit.FAILS if name == "Scalar" else Fit.UNDECIDED
        case ListType(element) if given in (*_NUMBERS, *_TAKEN_BY):
            return Fit.FITS if element == INT and given == BOOL.name else Fit.FAILS
    return Fit.FITS
