"""Holds the few types that a file records of its values to the arguments of a schema."""

from __future__ import annotations

from functools import lru_cache

from schemachk.results.check import ModelFinding
from schemachk.rules.unmoved.finding import failure
from schemachk.schema.conversions import NONE, Typing, alternatives, takes
from schemachk.schema.model import Argument
from schemachk.schema.types import INTEGER_NAMES, GenericType, ListType, NamedType, Type, walk, without_aliases

SPELLED: dict[str, Type] = {name: NamedType(name) for name in ("Tensor", "int", "float", "bool", "str", "NoneType")}
SPELLED |= {f"List[{name}]": ListType(element) for name, element in SPELLED.items()}

# The types whose values a kernel tells apart by their tag.
_PLAIN = INTEGER_NAMES | {"Tensor", "float", "bool", "str", "Scalar", "NoneType"}


def is_plain(type_: Type) -> bool:
    return all(
        part.name in _PLAIN if isinstance(part, NamedType) else not isinstance(part, GenericType)
        for part in walk(type_)
    )


@lru_cache(maxsize=4096)
def may_fit(argument: Argument, given: Type, typing: Typing) -> bool:
    """False only if no value of the type `given` suits the argument."""
    if argument.default is not None:  # a default need not have the declared type, as in `int[1]? dim=0`
        value = argument.default.value
        if given == (NONE if value is None else NamedType(type(value).__name__)):
            return True
    is_wider = takes(given, argument.type, Typing.TAGGED)
    return is_wider or any(takes(argument.type, kind, typing) for kind in alternatives(given))


def type_failure(operator: str, argument: Argument, given: Type, method: str | None = None) -> ModelFinding:
    message = f"the model passes `{given}` for `{argument.name}`, and this runtime takes `{argument.type}`"
    fix = f"pass `{without_aliases(argument.type)}` and save again, or use a runtime that takes `{given}`"
    return failure("argument-type", message, fix, "call", operator, method)
