"""Finds the in-place operators that a flatbuffer model applies to its own saved tensors.

A loader that is given the path of a flatbuffer can map the file read-only, and then such a write ends the process.
"""

from __future__ import annotations

from schemachk.formats.lite.constant_flow import SAVED_FALSE, SAVED_TENSOR, Attributes
from schemachk.formats.lite.requirements import LiteFunction
from schemachk.schema.model import base_name_of

# The operators whose result can share memory with their first argument.
_VIEWS = {
    f"aten::{name}"
    for name in ("select", "slice", "narrow", "view", "reshape", "transpose", "t", "squeeze", "unsqueeze", "detach")
} | {"prim::data", "prim::unchecked_cast"}


def written_in_place(function: LiteFunction, owner: Attributes) -> set[str]:
    """The operators that write to a tensor attribute of `owner`, or to a view of one."""
    writers: set[str] = set()
    if not any(_is_in_place(use.name) for use in function.operators):
        return writers
    registers: dict[int, object] = {1: owner}
    stack: list[object] = []
    skipped_until = 0
    for position, (opcode, x, n) in enumerate(function.instructions):
        if position < skipped_until:
            continue
        if opcode == "JF" and stack and stack[-1] is SAVED_FALSE:  # such as BatchNorm's `if self.training:`
            skipped_until, stack = position + x, []
        elif opcode in ("LOAD", "MOVE", "LOADC"):
            stack.append(None if opcode == "LOADC" else registers.get(x))
        elif opcode == "GET_ATTR" and stack:
            holder = stack.pop()
            stack.append(holder.slot(x) if isinstance(holder, Attributes) else None)
        elif opcode == "STORE" and position:
            registers[x] = stack.pop() if stack else None
        elif opcode == "OP":
            name, passed = function.operators[x]
            is_on_saved = _pop_arguments(stack, passed or 0) is SAVED_TENSOR
            if is_on_saved and _is_in_place(name):
                writers.add(name)
            stack.append(SAVED_TENSOR if is_on_saved and base_name_of(name) in _VIEWS else None)
        elif opcode == "LIST_CONSTRUCT":
            _pop_arguments(stack, n)
            stack.append(None)
        elif opcode in ("DIM", "DTYPE", "DEVICE", "NUM_TO_TENSOR"):
            stack[-1:] = [None]
        elif opcode not in ("DROPR", "UNCHECKED_CAST"):
            stack = []
    return writers


def _is_in_place(name: str) -> bool:
    base = base_name_of(name)
    return base.endswith("_") and not base.endswith("__")


def _pop_arguments(stack: list[object], count: int) -> object:
    """Returns the first of them, if it is known."""
    first = stack[-count] if 0 < count <= len(stack) else None
    del stack[max(0, len(stack) - count) :]
    return first
