"""Converts between schema types and the text by which TorchScript spells them, such as `Optional[List[int]]`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from schemachk.schema.conversions import RUNTIME_NAMES, UNKNOWN
from schemachk.schema.types import GenericType, ListType, NamedType, OptionalType, Type

# A part of a type that is nested deeper is read as unknown, so that no later step runs out of stack.
_MAX_DEPTH = 32


@lru_cache(maxsize=4096)
def from_script(text: str) -> Type:
    """`?` is the unknown type. So is text whose brackets do not match."""
    # Each open bracket has the name before it, and the parameters that have been read so far.
    brackets: list[tuple[str, list[Type]]] = [("", [])]
    for name, bracket in re.findall(r"([^][,]*)([][,]?)", text):
        name = name.strip()
        if bracket == "[":
            brackets.append((name, []))
            continue
        if name:
            brackets[-1][1].append(NamedType("Scalar" if name == "number" else name))
        if bracket == "]":
            if len(brackets) == 1:
                return UNKNOWN
            container = _container(*brackets.pop())
            brackets[-1][1].append(container if len(brackets) <= _MAX_DEPTH else UNKNOWN)
    types = brackets[0][1]
    return types[0] if len(brackets) == 1 and len(types) == 1 else UNKNOWN


def _container(name: str, parameters: list[Type]) -> Type:
    match name, parameters:
        case "List", [element]:
            return ListType(element)
        case "Optional", [element]:
            return OptionalType(element)
    return GenericType("" if name == "Tuple" else name, tuple(parameters))


def to_script(type_: Type, variables: Mapping[str, Type] | None = None) -> str:
    """With `variables`, each type variable is replaced by its type, or by `?` if it has none."""
    match type_:
        case NamedType(name) if variables is not None and type_.is_variable:
            return to_script(variables.get(name, UNKNOWN))
        case NamedType(name):
            return "number" if name == "Scalar" else RUNTIME_NAMES.get(name, name)
        case ListType(element):
            return f"List[{to_script(element, variables)}]"
        case OptionalType(element):
            return f"Optional[{to_script(element, variables)}]"
        case GenericType(name, parameters):
            return f"{name or 'Tuple'}[{', '.join(to_script(parameter, variables) for parameter in parameters)}]"
