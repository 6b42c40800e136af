"""Checks a call as Python source spells it, where only literals have a known type."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from schemachk.schema.binding import Convention
from schemachk.schema.callers import Caller
from schemachk.schema.calls import CallCheck, CallValue, check_call
from schemachk.schema.conversions import NONE, UNKNOWN, Fit, TypeVariables, Typing
from schemachk.schema.model import Argument, Schema
from schemachk.schema.types import INTEGER_NAMES, GenericType, ListType, NamedType, OptionalType, Type, required

_NUMBERS = {"int", "float", "bool"}
# For each declared type, the types of literal that it takes.
_ACCEPTED = {
    **dict.fromkeys(INTEGER_NAMES, frozenset({"int", "bool"})),
    **dict.fromkeys(("float", "complex", "Scalar"), _NUMBERS),
    **dict.fromkeys(("bool", "SymBool"), _NUMBERS | {"NoneType"}),
    "str": {"str"},
    "Device": {"str"},
    "Generator": set(),
    "Tensor": {"NoneType"},  # it becomes an undefined tensor
}
# Some operators of these namespaces take a number for a tensor.
_WRAPS_NUMBERS = ("aten", "prims", "nvprims")
_NOT_ITERABLE = INTEGER_NAMES | {"float", "bool", "Scalar"}


class PassedValue(NamedTuple):
    """One argument of a call. `keyword` is empty if it is passed by position.

    `type` is the schema type of a literal, such as `int` or `float[]`, and None for any other expression.
    """

    keyword: str = ""
    type: str | None = None


class Unpacking(NamedTuple):
    """The left side of `a, b = op(x)`. With `has_star`, `names` does not count the starred one."""

    names: int
    has_star: bool = False


def check_source_call(schema: Schema, values: Sequence[PassedValue]) -> CallCheck:
    caller = Caller(Convention.KEYWORDS, Typing.CONVERTING, partial(_argument_fit, schema.namespace in _WRAPS_NUMBERS))
    return check_call(schema, [CallValue(_type(text), keyword, bool(keyword)) for keyword, text in values], caller)


def can_unpack(schema: Schema, unpacking: Unpacking) -> bool:
    """One tensor or one list may have any length."""
    if schema.is_varret:
        return True
    number = len(schema.returns)
    if number == 1:
        only = schema.returns[0].type
        if not isinstance(only, GenericType) or only.name:
            return not (isinstance(only, NamedType) and only.name in _NOT_ITERABLE)
        number = len(only.parameters)
    return number > 0 and (number >= unpacking.names if unpacking.has_star else number == unpacking.names)


def _type(text: str | None) -> Type:
    if text is None:
        return UNKNOWN
    return ListType(_type(text.removesuffix("[]"))) if text.endswith("[]") else NamedType(text)


def _argument_fit(wraps_numbers: bool, argument: Argument, given: Type, _: TypeVariables) -> Fit:
    declared = required(argument.type)
    if isinstance(given, NamedType) and given.name in _NUMBERS:
        if wraps_numbers and isinstance(declared, NamedType) and declared.name == "Tensor":
            return Fit.UNDECIDED
        if isinstance(declared, ListType) and declared.size:  # one number is repeated
            item = declared.element.name if isinstance(declared.element, NamedType) else ""
            if (item, given.name) in (("int", "int"), ("int", "bool"), ("float", "float")):
                return Fit.FITS
    return _fit(argument.type, given)


def _fit(declared: Type, given: Type) -> Fit:
    if given == UNKNOWN:
        return Fit.UNDECIDED
    match declared, given:
        case OptionalType(element), _:
            return Fit.FITS if given == NONE else _fit(element, given)
        case NamedType(name), _ if name in _ACCEPTED:
            return Fit.FITS if isinstance(given, NamedType) and given.name in _ACCEPTED[name] else Fit.FAILS
        case ListType(NamedType("Tensor")), ListType(item) if item == NONE:
            return Fit.FAILS
        case ListType(element), ListType(item):
            return _fit(element, item)
        case ListType(element), NamedType("str"):  # a string is a sequence of strings
            return _fit(element, given)
        case ListType(), _:
            return Fit.FAILS
    return Fit.UNDECIDED
