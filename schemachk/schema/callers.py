"""The parts of torch that call operators. Each has its own way to place values and to check their types."""

from collections.abc import Callable
from typing import NamedTuple

from schemachk.schema.binding import Convention
from schemachk.schema.conversions import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    RUNTIME_NAMES,
    UNKNOWN,
    Fit,
    TypeVariables,
    Typing,
    alternatives,
    takes,
    type_fit,
)
from schemachk.schema.model import Argument
from schemachk.schema.types import INTEGER_NAMES, GenericType, ListType, NamedType, OptionalType, Type, required, walk


class Caller(NamedTuple):
    """One way of calling an operator.

    `typing` says which values arrive unchanged. `value_fit` says whether an argument accepts a value at all, changed
    or not. With `gathers_list`, a last list argument also takes the remaining values, as in `zeros(2, 3)`.
    """

    convention: Convention
    typing: Typing
    value_fit: Callable[[Argument, Type, TypeVariables], Fit]
    gathers_list: bool = False


# The types whose values a kernel tells apart by their tag.
_PLAIN_NAMES = INTEGER_NAMES | {"Tensor", "float", "bool", "str", "Scalar", "NoneType"}


def is_plain(type_: Type) -> bool:
    """Whether a type is made only of tensors, numbers and strings, in lists or optionals."""
    return all(
        part.name in _PLAIN_NAMES if isinstance(part, NamedType) else not isinstance(part, GenericType)
        for part in walk(type_)
    )


def python_repeats(declared: Type, number: Type) -> int | None:
    """How often `torch.ops` repeats one number that is given for a list. It does not for `SymInt[2]` or `bool[2]`."""
    if isinstance(declared, ListType) and declared.element == number and number in (INT, FLOAT):
        return declared.size
    return None


def python_takes_truth(declared: Type, given: Type) -> bool:
    """Whether `torch.ops` turns the value into True or False."""
    return declared == BOOL and given in (INT, FLOAT, NONE)


def _run_time_fit(argument: Argument, given: Type, typing: Typing) -> Fit:
    """The fit where types are checked on the value itself. It fails only if no value of the type `given` suits."""
    fit = type_fit(argument.type, given, typing, {})
    if fit is not Fit.FAILS:
        return fit
    if argument.default is not None:  # a default need not have the declared type, as in `int[1]? dim=0`
        default = argument.default.value
        if given == (NONE if default is None else NamedType(type(default).__name__)):
            return Fit.UNDECIDED
    is_wider = takes(given, argument.type, Typing.TAGGED)
    some_value_fits = is_wider or any(takes(argument.type, kind, typing) for kind in alternatives(given))
    return Fit.UNDECIDED if some_value_fits or not is_plain(argument.type) else Fit.FAILS


def _kernel_fit(argument: Argument, given: Type, _: TypeVariables) -> Fit:
    return _run_time_fit(argument, given, Typing.TAGGED)


def _python_fit(argument: Argument, given: Type, _: TypeVariables) -> Fit:
    declared = required(argument.type)
    if python_takes_truth(declared, given) or python_repeats(declared, given):
        return Fit.FITS
    fit = _run_time_fit(argument, given, Typing.CONVERTING)
    if fit is not Fit.FAILS:
        return fit
    match declared, given:
        case NamedType("Tensor" | "bool"), NamedType("int" | "float" | "bool" | "NoneType"):
            return Fit.UNDECIDED  # some operators take a number for a tensor, and None is an undefined tensor
        case NamedType(name), NamedType("Tensor") if name != "str":
            return Fit.UNDECIDED  # a tensor with one element converts to a number
        case ListType(size=int()), NamedType("int" | "float" | "bool"):
            return Fit.UNDECIDED  # whether one number is repeated depends on the type of the items
    return Fit.FAILS


def _compiled_fit(argument: Argument, given: Type, variables: TypeVariables) -> Fit:
    return type_fit(argument.type, given, Typing.COMPILED, variables)


# For each given type, the types to which TorchScript's compiler converts it.
_SCRIPT_CONVERSIONS = {
    "Tensor": ("int", "float", "complex", "Scalar"),
    "Scalar": ("int", "float", "complex"),
    "bool": ("int", "float", "Scalar"),
    "str": ("Device",),
}


def _script_exact_fit(argument: Argument, given: Type, variables: TypeVariables) -> Fit:
    declared = required(argument.type)
    if isinstance(declared, ListType):
        if declared.size and given in (INT, FLOAT) and _runtime_name(declared.element) == _runtime_name(given):
            return Fit.FITS
        if isinstance(given, GenericType) and not given.name:  # a tuple becomes a list
            fits = [type_fit(declared.element, item, Typing.STRICT, variables) for item in given.parameters]
            return min(fits, default=Fit.FITS)
    return type_fit(argument.type, given, Typing.STRICT, variables)


def _script_fit(argument: Argument, given: Type, variables: TypeVariables) -> Fit:
    if _runtime_name(required(argument.type)) in _SCRIPT_CONVERSIONS.get(_runtime_name(given), ()):
        return Fit.FITS
    return _script_exact_fit(argument, given, variables)


def _runtime_name(type_: Type) -> str:
    """Empty for a container."""
    return RUNTIME_NAMES.get(type_.name, type_.name) if isinstance(type_, NamedType) else ""


# For each type that the proxy executor supports, the types of value that it takes. It converts nothing.
_PROXY_TYPES = {
    **{name: (name,) for name in ("Tensor", "float", "bool", "str", "Device", "Layout", "ScalarType", "MemoryFormat")},
    **dict.fromkeys(("int", "SymInt"), ("int", "SymInt")),
    "Scalar": ("int", "SymInt", "float", "bool"),
}


def _proxy_fit(argument: Argument, given: Type, _: TypeVariables) -> Fit:
    if given == NONE:
        return Fit.FITS if isinstance(argument.type, OptionalType) else Fit.UNDECIDED
    (declared_depth, declared_name), (depth, name) = _innermost(argument.type), _innermost(given)
    if name == UNKNOWN.name or declared_name not in _PROXY_TYPES:
        return Fit.UNDECIDED
    return Fit.FITS if depth == declared_depth and name in _PROXY_TYPES[declared_name] else Fit.FAILS


def _innermost(type_: Type) -> tuple[int, str]:
    """How many lists are around the innermost type, and its name."""
    present = required(type_)
    if isinstance(present, ListType):
        depth, name = _innermost(present.element)
        return depth + 1, name
    return 0, present.name


PYTHON = Caller(Convention.KEYWORDS, Typing.CONVERTING, _python_fit)
EXPORT = Caller(Convention.NAMED, Typing.CONVERTING, _python_fit)
# TorchScript's compiler first tries every overload without conversions, and then with them.
TORCHSCRIPT_EXACT = Caller(Convention.KEYWORDS, Typing.STRICT, _script_exact_fit)
TORCHSCRIPT = Caller(Convention.KEYWORDS, Typing.STATIC, _script_fit, gathers_list=True)
LITE = Caller(Convention.STACK, Typing.TAGGED, _kernel_fit)
EXECUTORCH = Caller(Convention.EXACT, Typing.TAGGED, _kernel_fit)
CPP = Caller(Convention.EXACT, Typing.COMPILED, _compiled_fit)
# AOTInductor's proxy executor. Its first releases pass the saved values by position and fill in no default.
PROXY_EXECUTOR = Caller(Convention.NAMED, Typing.TAGGED, _proxy_fit)
POSITIONAL_PROXY_EXECUTOR = Caller(Convention.EXACT, Typing.TAGGED, _proxy_fit)
