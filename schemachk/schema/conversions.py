"""Which values a declared type takes, under each way that torch has of passing them."""

from __future__ import annotations

from enum import Enum, auto

from schemachk.schema.types import INTEGER_NAMES, GenericType, ListType, NamedType, OptionalType, Type

NONE, BOOL, INT, FLOAT = map(NamedType, ("NoneType", "bool", "int", "float"))


class Typing(Enum):
    CONVERTING = auto()
    """From Python objects: an integer becomes a float, and lists convert item by item."""

    STATIC = auto()
    """TorchScript's compiler: only a `bool` converts, and a list must have exactly the declared element type."""

    TAGGED = auto()
    """Straight to the kernel, which checks the tag of each value."""

    COMPILED = auto()
    """As a C++ signature, where `int` is not `SymInt` and `T` is not `T?`."""


_RUNTIME_NAMES = dict.fromkeys(INTEGER_NAMES, "int") | {"SymBool": "bool"}
_NUMBERS = {"int", "float", "complex", "bool"}
_WIDENINGS = {
    Typing.CONVERTING: {"Scalar": _NUMBERS, "complex": _NUMBERS, "float": {"int", "bool"}, "int": {"bool"}},
    Typing.STATIC: {"Scalar": _NUMBERS, "float": {"bool"}, "int": {"bool"}},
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
    """Whether every value of the type `given` arrives as the same value where `declared` is wanted."""
    if typing is Typing.COMPILED:
        return _signature(declared) == _signature(given)
    return all(_takes_kind(declared, kind, typing) for kind in alternatives(given))


def _takes_kind(declared: Type, given: Type, typing: Typing) -> bool:
    match declared, given:
        case NamedType(name), _ if name in ("Any", "PyObject") or declared.is_variable:
            return True
        case OptionalType(element), _:
            return given == NONE or _takes_kind(element, given, typing)
        case GenericType("Union", members), _:
            return any(_takes_kind(member, given, typing) for member in members)
        case NamedType(wanted), NamedType(name):
            wanted, name = _RUNTIME_NAMES.get(wanted, wanted), _RUNTIME_NAMES.get(name, name)
            return wanted == name or name in _WIDENINGS[typing].get(wanted, ())
        case ListType(wanted_element), ListType(element):
            return _takes_item(wanted_element, element, typing)
        case GenericType(wanted, wanted_parts), GenericType(name, parts):
            check = _takes_item if name else takes  # only a tuple's items can widen
            pairs = zip(wanted_parts, parts, strict=False)
            return (wanted, len(wanted_parts)) == (name, len(parts)) and all(check(*pair, typing) for pair in pairs)
    return False


def _takes_item(declared: Type, given: Type, typing: Typing) -> bool:
    is_open = isinstance(declared, NamedType) and declared.is_variable
    return takes(declared, given, typing) and (typing is not Typing.STATIC or is_open or takes(given, declared, typing))


def _signature(type_: Type) -> object:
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
