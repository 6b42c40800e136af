"""The types of saved values that are checked against schemas."""

from schemachk.schema.conversions import UNKNOWN
from schemachk.schema.types import ListType, NamedType, Type

_SIMPLE_TYPES: dict[str, Type] = {
    name: NamedType(name) for name in ("Tensor", "int", "float", "bool", "str", "NoneType")
}
_SIMPLE_TYPES |= {f"List[{name}]": ListType(element) for name, element in _SIMPLE_TYPES.items()}


def simple_type(spelling: str) -> Type:
    """The type of a saved value, if it is a tensor, number, string, None, or a list of one of those. Else unknown."""
    return _SIMPLE_TYPES.get(spelling, UNKNOWN)
