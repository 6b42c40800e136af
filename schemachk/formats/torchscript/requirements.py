"""A TorchScript model, as the steps that give each of its values a type.

A type is text, as TorchScript spells it: `Optional[List[int]]`. A NamedTuple is a plain tuple, and a function is
`Function[RESULT]`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from schemachk.domain.requirements import Requirements
from schemachk.domain.runtime import Runtime

UNKNOWN = "?"
# Each step can double the length of a type.
MAX_TYPE_LENGTH = 4096

Members = Mapping[str, Mapping[str, str]]


class Step(NamedTuple):
    """One value. `operands` index earlier steps, and the last of them go by `keywords`.

    `detail` is the type that is `known`, the operator of a `call`, the name of a `member`, the index of an `item`, or
    how many values an `unpack` expects. `List`, `Tuple`, `Dict` and `Future` build that type, `result` calls a
    function, and `either` joins the branches of an `if`.
    """

    kind: Literal["known", "call", "member", "item", "unpack", "result", "either", "List", "Tuple", "Dict", "Future"]
    detail: str = ""
    operands: tuple[int, ...] = ()
    keywords: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ScriptRequirements(Requirements):
    """Equal steps stand once, and `users` names the functions that have each one that a runtime can refuse.

    `members` holds the type of each attribute and method, by class. `type_words` are those that its annotations use.
    """

    steps: tuple[Step, ...]
    functions_by_step: Mapping[int, Sequence[str]]
    members: Members
    type_words: tuple[str, ...]

    def describe_missing_loader(self, runtime: Runtime) -> tuple[str, str]:
        return "TorchScript: it has no `torch.jit.load`", "use an older torch, or save it with `torch.export`"


def generic(head: str, parameters: Sequence[str]) -> str:
    if len(head) + sum(map(len, parameters)) > MAX_TYPE_LENGTH:
        return UNKNOWN
    return f"{head}[{', '.join(parameters)}]"


@lru_cache(maxsize=4096)
def split(type_: str) -> tuple[str, tuple[str, ...]]:
    """`Dict` and its two parameters, for a `Dict`."""
    head, bracket, rest = type_.partition("[")
    if not bracket or rest == "]":
        return head, ()
    parameters, depth, start = [], 0, 0
    for mark in re.finditer(r"[][,]", rest):
        if depth == 0 and mark[0] != "[":
            parameters.append(rest[start : mark.start()].strip())
            start = mark.end()
        depth += {"[": 1, "]": -1, ",": 0}[mark[0]]
    return head, tuple(parameters)


def derive(step: Step, types: Sequence[str], members: Members) -> str:
    """The type of any step but a call, given those of its operands. No runtime has a say in it."""
    kind, detail = step.kind, step.detail
    if kind == "known":
        return detail
    if kind in ("Tuple", "Future"):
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
    return parameters[-1] if head in ("List", "Dict") and parameters else head if head in ("str", "Tensor") else UNKNOWN


def _common(types: Sequence[str]) -> str:
    distinct = set(types)
    if len(distinct) == 1:
        return types[0]
    present = {_present(type_) for type_ in distinct} - {"NoneType"}
    if len(present) == 1:
        return generic("Optional", list(present))
    return "number" if distinct <= {"int", "float", "complex", "number"} else UNKNOWN


def _present(type_: str) -> str:
    head, parameters = split(type_)
    return parameters[0] if head == "Optional" and parameters else type_
