"""Finds when each call in a function's bytecode runs, and the notable constants that it receives.

A dtype or a device is one of the last arguments, so it is enough to know the values on top of the stack. That needs no
schemas, and is the same on every runtime.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from schemachk.formats.constants import Constant, Reach
from schemachk.formats.lite.requirements import LiteCall, LiteFunction

SAVED_TENSOR, SAVED_FALSE = object(), object()
_MAX_ARGUMENTS = 64


class Attributes(NamedTuple):
    """A module of the model. `slot(index)` gives a submodule, a notable constant, a `SAVED_` marker, or None."""

    slot: Callable[[int], object]


class _Condition(NamedTuple):
    """A value for which it is known when each branch of an `if` runs."""

    if_true: Reach = Reach.MAYBE
    if_false: Reach = Reach.MAYBE


_IS_CUDA = _Condition(if_true=Reach.IF_CUDA)
_BOOLS = {"True": _Condition(Reach.ALWAYS, Reach.NEVER), "False": _Condition(Reach.NEVER, Reach.ALWAYS)}


class _Branch(NamedTuple):
    """Instructions up to `end` run with this `reach`. `other` is that of the `else` that follows."""

    end: int
    reach: Reach
    other: Reach


def follow_constants(function: LiteFunction, owner: Attributes | None) -> tuple[LiteCall, ...]:
    """The distinct calls of the function. `owner` is its `self`, if that is known."""
    constants = [_BOOLS.get(given.text) if given.type == "bool" else given.notable for given in function.constants]
    calls: dict[tuple[int, tuple[tuple[int, Constant], ...]], Reach] = {}
    registers: dict[int, object] = {1: owner}
    top: list[object] = []
    branches = [_Branch(len(function.instructions), Reach.ALWAYS, Reach.ALWAYS)]
    for position, (opcode, x, _) in enumerate(function.instructions):
        while branches[-1].end <= position:
            branches.pop()
            top = []  # its values may come from the other branch
        if opcode == "LOADC":
            top.append(constants[x])
        elif opcode in ("LOAD", "MOVE"):
            top.append(registers.get(x))
        elif opcode == "GET_ATTR" and top:
            holder = top.pop()
            top.append(holder.slot(x) if isinstance(holder, Attributes) else None)
        elif opcode == "STORE" and position:
            registers[x] = top.pop() if top else None
        elif opcode in ("OP", "OPN"):
            last = enumerate(reversed(top[-_MAX_ARGUMENTS:]))
            key = x, tuple([(depth, value) for depth, value in last if isinstance(value, int | str)])
            calls[key] = max(branches[-1].reach, calls.get(key, Reach.NEVER))
            top = [_IS_CUDA if function.operators[x].name == "prim::is_cuda" else None]
        elif opcode in ("JF", "JMP", "LOOP"):
            _jump(opcode, position + x, top[-1] if top else None, branches)
            top = []
        elif opcode != "DROPR":
            top = [_IS_CUDA if opcode == "IS_CUDA" else None]
    return tuple(LiteCall(index, values, reach) for (index, values), reach in calls.items())


def _jump(opcode: str, target: int, value: object, branches: list[_Branch]) -> None:
    """`JF` starts an `if`, and the `JMP` at the end of its first branch jumps over the second."""
    outer = branches[-1]
    if opcode != "JMP":
        condition = value if opcode == "JF" and isinstance(value, _Condition) else _Condition()
        branches.append(_Branch(target, min(outer.reach, condition.if_true), min(outer.reach, condition.if_false)))
    elif target >= outer.end and len(branches) > 1:
        branches[-1] = _Branch(target, outer.other, outer.other)
