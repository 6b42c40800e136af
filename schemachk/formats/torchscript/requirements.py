"""What a TorchScript model needs from a runtime: its code, reduced to the steps that give each value a type.

A type is text, as TorchScript spells it: `Optional[List[int]]`. A NamedTuple is written as a plain tuple, and a
function as `Function[RESULT]`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from schemachk.domain.requirements import Requirements
from schemachk.domain.runtime import Runtime
from schemachk.formats.constants import Constant, Reach
from schemachk.formats.saved_values import SavedValues

UNKNOWN = "?"
# Each step can double the length of a type.
MAX_TYPE_LENGTH = 4096

Members = Mapping[str, Mapping[str, str]]


class Step(NamedTuple):
    """How one value is computed. `operands` are the indices of earlier steps. The last ones are passed by `keywords`.

    kind                       The value is                       detail
    known                      of a type that is already known    the type
    call                       the result of an operator          the operator's name
    member                     an attribute or a method           its name
    item                       an item of a container             its index, if that is constant
    unpack                     a value that is being unpacked     how many values are expected
    result                     the result of a function
    either                     from one branch of an `if`
    List, Tuple, Dict          a new container
    Future, Await              a result that comes later

    `constant` is the value itself, if that is notable, or the qualified name of a function.
    """

    kind: Literal[
        "known", "call", "member", "item", "unpack", "result", "either", "List", "Tuple", "Dict", "Future", "Await"
    ]
    detail: str = ""
    operands: tuple[int, ...] = ()
    keywords: tuple[str, ...] = ()
    constant: Constant | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class ScriptRequirements(Requirements):
    """The distinct steps of a TorchScript model.

    `functions_by_step` maps each step that can fail to the functions that contain it. `members` holds the type of
    each attribute and method, by class. `type_words` are the names that its type annotations use, such as `Optional`.
    `reach` says when each call runs. `returned_classes` are the user's classes in the result of each public method.
    """

    steps: tuple[Step, ...]
    functions_by_step: Mapping[int, Sequence[str]]
    members: Members
    type_words: tuple[str, ...]
    reach: Mapping[int, Reach]
    values: SavedValues
    returned_classes: Mapping[str, Sequence[str]]

    def describe_missing_loader(self, runtime: Runtime) -> tuple[str, str]:
        return "TorchScript: it has no `torch.jit.load`", "save it with `torch.export`"


def generic(head: str, parameters: Sequence[str]) -> str:
    """Spells a type with parameters. A type that would be too long is unknown."""
    if len(head) + sum(map(len, parameters)) > MAX_TYPE_LENGTH:
        return UNKNOWN
    return f"{head}[{', '.join(parameters)}]"


@lru_cache(maxsize=4096)
def split(type_: str) -> tuple[str, tuple[str, ...]]:
    """The name and the parameters of a type: `Dict[str, int]` gives `Dict` and (`str`, `int`)."""
    head, bracket, rest = type_.partition("[")
    if not bracket or rest == "]":
        return head, ()
    parameters, depth, start = [], 0, 0
    for match in re.finditer(r"[][,]", rest):
        if depth == 0 and match[0] != "[":
            parameters.append(rest[start : match.start()].strip())
            start = match.end()
        depth += {"[": 1, "]": -1, ",": 0}[match[0]]
    return head, tuple(parameters)


def derive(step: Step, types: Sequence[str], members: Members) -> str:
    """The type of a step other than a call, from the types of its operands. It is the same on every runtime."""
    kind, detail = step.kind, step.detail
    if kind == "known":
        return detail
    if kind in ("Tuple", "Future", "Await"):
        return generic(kind, types)
    if kind == "List":
        return generic(kind, [_common(types) if types else "Tensor"])
    if kind == "Dict":
        return generic(kind, [_common(types[::2]), _common(types[1::2])] if types else ["str", "Tensor"])
    if kind == "either":
        return _common(types)
    if kind == "unpack":
        return types[0]
    if kind == "member":
        return members.get(types[0], {}).get(detail, UNKNOWN)
    head, parameters = split(types[0])
    if kind == "result":
        return parameters[0] if head == "Function" and parameters else UNKNOWN
    if head == "Tuple" and parameters:
        is_fixed = detail and -len(parameters) <= int(detail) < len(parameters)
        return parameters[int(detail)] if is_fixed else _common(parameters)
    if head in ("List", "Dict", "Future") and parameters:
        return parameters[-1]
    return head if head in ("str", "Tensor") else UNKNOWN


def _common(types: Sequence[str]) -> str:
    """The one type that values of all these types have."""
    distinct = set(types)
    if len(distinct) == 1:
        return types[0]
    present = {_without_optional(type_) for type_ in distinct} - {"NoneType"}
    if len(present) == 1:
        return generic("Optional", list(present))
    return "number" if distinct <= {"int", "float", "complex", "number"} else UNKNOWN


def _without_optional(type_: str) -> str:
    head, parameters = split(type_)
    return parameters[0] if head == "Optional" and parameters else type_
