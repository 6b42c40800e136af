"""Which types of value a declared type accepts, for each way that torch has of passing values."""

from __future__ import annotations

from enum import Enum, IntEnum, auto
from functools import lru_cache

from schemachk.schema.types import INTEGER_NAMES, GenericType, ListType, NamedType, OptionalType, Type

NONE, BOOL, INT, FLOAT = map(NamedType, ("NoneType", "bool", "int", "float"))
# The type of a value about which nothing is known. It can be part of another type, as in a list of unknown values.
UNKNOWN = NamedType("?")

TypeVariables = dict[str, Type]


class Fit(IntEnum):
    """Whether a value or a call is accepted. `min` gives the fit of all of several, and `max` that of any."""

    FAILS = 0
    UNDECIDED = 1
    FITS = 2


class Typing(Enum):
    """The rules by which a value of one type can be passed as another, without changing its value."""

    CONVERTING = auto()
    """From Python objects: an integer becomes a float, and lists convert item by item."""

    STATIC = auto()
    """TorchScript's compiler: only a `bool` converts, and a list must have exactly the declared element type."""

    STRICT = auto()
    """TorchScript's subtypes: like `STATIC`, but nothing converts."""

    TAGGED = auto()
    """Straight to the kernel, which checks the tag of each value."""

    COMPILED = auto()
    """As a C++ signature, where `int` is not `SymInt` and `T` is not `T?`."""


# At run time these types are all plain integers or booleans.
RUNTIME_NAMES = dict.fromkeys(INTEGER_NAMES, "int") | {"SymBool": "bool"}

_NUMBERS = {"int", "float", "complex", "bool"}
# For each declared type, the other types that it accepts.
_WIDENINGS = {
    Typing.CONVERTING: {"Scalar": _NUMBERS, "complex": _NUMBERS, "float": {"int", "bool"}, "int": {"bool"}},
    Typing.STATIC: {"Scalar": _NUMBERS, "float": {"bool"}, "int": {"bool"}},
    Typing.STRICT: {"Scalar": _NUMBERS - {"bool"}},
    Typing.TAGGED: {"Scalar": _NUMBERS},
}


def alternatives(type_: Type) -> list[Type]:
    """The kinds of value that a caller may give for `type_`."""
    match type_:
        case OptionalType(element):
            return [*alternatives(element), NONE]
        case GenericType("Union", members):
            return [kind for member in members for kind in alternatives(member)]
        case NamedType("Scalar"):
            return [FLOAT, INT]
    return [type_]


def takes(declared: Type, given: Type, typing: Typing) -> bool:
    """Whether every value of the type `given` arrives unchanged at an argument of the type `declared`."""
    if isinstance(declared, NamedType) and isinstance(given, NamedType):
        return _takes_name(declared.name, given.name, typing)
    return type_fit(declared, given, typing, {}) is Fit.FITS


@lru_cache(maxsize=1024)
def _takes_name(declared: str, given: str, typing: Typing) -> bool:
    """Most questions are about the same few built-in types."""
    return type_fit(NamedType(declared), NamedType(given), typing, {}) is Fit.FITS


def type_fit(declared: Type, given: Type, typing: Typing, variables: TypeVariables) -> Fit:
    """Like `takes`, but undecided where the answer depends on an `UNKNOWN` part of `given`.

    Each type variable of `declared` is added to `variables`, with the first type that it receives.
    """
    if typing is Typing.COMPILED:
        return Fit.UNDECIDED if given == UNKNOWN else _fit_if(_signature(declared) == _signature(given))
    if isinstance(declared, NamedType):
        if declared.is_variable:
            variables.setdefault(declared.name, given)
            return Fit.FITS
        if declared.name in ("Any", "PyObject"):
            return Fit.FITS
        if isinstance(given, NamedType):
            return _name_fit(declared.name, given.name, typing)
    match declared, given:
        case _, NamedType("?"):
            return Fit.UNDECIDED
        case _, OptionalType(element):
            return min(type_fit(declared, kind, typing, variables) for kind in (NONE, element))
        case _, GenericType("Union", members):
            return min(type_fit(declared, member, typing, variables) for member in members or [UNKNOWN])
        case OptionalType(element), _:
            return Fit.FITS if given == NONE else type_fit(element, given, typing, variables)
        case GenericType("Union", members), _:
            kinds = alternatives(given)
            return min(max(type_fit(member, kind, typing, variables) for member in members) for kind in kinds)
        case NamedType("AnyEnumType"), GenericType("Enum"):
            return Fit.FITS
    items = _paired_items(declared, given)
    if items is None:
        return Fit.FAILS
    is_tuple = isinstance(declared, GenericType) and not declared.name
    if typing in (Typing.STATIC, Typing.STRICT) and not is_tuple:
        return _same_type(declared, given, variables)
    return min((type_fit(wanted, item, typing, variables) for wanted, item in items), default=Fit.FITS)


def _name_fit(declared: str, given: str, typing: Typing) -> Fit:
    if given == UNKNOWN.name:
        return Fit.UNDECIDED
    if declared == "AnyClassType" and "." in given:
        return Fit.FITS
    declared, given = RUNTIME_NAMES.get(declared, declared), RUNTIME_NAMES.get(given, given)
    widenings = _WIDENINGS[typing].get(declared, ())
    if given == "Scalar" and declared != "Scalar":  # it can be either kind of number
        return _fit_if(all(kind == declared or kind in widenings for kind in ("int", "float")))
    return _fit_if(given == declared or given in widenings)


def _same_type(declared: Type, given: Type, variables: TypeVariables) -> Fit:
    """In TorchScript, the items of a mutable container must have exactly the declared type."""
    match declared, given:
        case NamedType(name), _ if declared.is_variable:
            variables.setdefault(name, given)
            return Fit.FITS
        case _, NamedType("?"):
            return Fit.UNDECIDED
        case NamedType(wanted), NamedType(name):
            return _fit_if(RUNTIME_NAMES.get(wanted, wanted) == RUNTIME_NAMES.get(name, name))
    items = _paired_items(declared, given)
    if items is None:
        return Fit.FAILS
    return min((_same_type(wanted, item, variables) for wanted, item in items), default=Fit.FITS)


def _paired_items(declared: Type, given: Type) -> list[tuple[Type, Type]] | None:
    """The item types of two containers of the same kind. None for any other two types."""
    match declared, given:
        case (ListType(wanted), ListType(item)) | (OptionalType(wanted), OptionalType(item)):
            return [(wanted, item)]
        case GenericType(kind, wanted_items), GenericType(name, items):
            if kind == name and len(wanted_items) == len(items):
                return list(zip(wanted_items, items, strict=True))
    return None


def _fit_if(condition: bool) -> Fit:
    return Fit.FITS if condition else Fit.FAILS


def _signature(type_: Type) -> object:
    """A value that is equal for two types exactly if they are the same C++ type."""
    match type_:
        case NamedType(name):
            return name
        case OptionalType(element):
            return "optional", _signature(element)
        case ListType(element, size):
            # Only `bool[N]` becomes a std::array; other sized lists are plain array references.
            return "list", _signature(element), size if _signature(element) == "bool" else None
        case GenericType(name, parameters):
            return name, *map(_signature, parameters)
