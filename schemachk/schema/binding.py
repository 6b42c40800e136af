"""Assigns the values of a call to a schema's arguments, for each calling convention. `calls.py` adds the types."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from schemachk.schema.model import Schema


class Convention(Enum):
    """How a caller says which argument a value is for."""

    KEYWORDS = auto()
    """By position, then by keyword: Python and TorchScript."""

    NAMED = auto()
    """Found by name, then passed by position or keyword as saved; an unknown name is dropped: torch.export."""

    STACK = auto()
    """By position alone, with defaults filled in before the trailing out arguments: the lite interpreter."""

    EXACT = auto()
    """By position alone, with no defaults: ExecuTorch and compiled code."""


class Slot(NamedTuple):
    """One value of a call. Only some conventions read its name."""

    name: str = ""
    by_keyword: bool = False


class Binding(NamedTuple):
    """Which argument receives each value of a call. `targets` maps the index of a slot to that of its argument.

    A slot that no argument receives is `refused`, which raises, or `dropped`, which does not.
    `missing` holds the indices of the arguments that get neither a slot nor a default.
    """

    targets: dict[int, int]
    refused: tuple[int, ...]
    dropped: tuple[int, ...]
    missing: tuple[int, ...]


def bind(schema: Schema, call: Sequence[Slot], convention: Convention) -> Binding:
    slots = list(range(len(call)))
    if convention is Convention.STACK:
        targets = _by_stack(schema, len(call))
        kept = list(targets)
    elif convention is Convention.EXACT:
        targets, kept = dict(zip(slots, range(len(schema.arguments)), strict=False)), slots
    else:
        kept = slots
        if convention is Convention.NAMED:
            by_name = {slot.name: index for index, slot in enumerate(call)}
            kept = [by_name[argument.name] for argument in schema.arguments if argument.name in by_name]
        targets = _by_keywords(schema, call, kept)
    missing: list[int] = []
    refused: list[int] = []
    if len(targets) < len(schema.arguments):
        unfilled = sorted(set(range(len(schema.arguments))).difference(targets.values()))
        is_exact = convention is Convention.EXACT
        missing = [index for index in unfilled if is_exact or schema.arguments[index].default is None]
    if len(targets) < len(call):
        refused = [slot for slot in kept if slot not in targets and (call[slot].by_keyword or not schema.is_vararg)]
    dropped = () if kept is slots else tuple(sorted(set(slots).difference(kept)))
    return Binding(targets, tuple(refused), dropped, tuple(missing))


def trailing_outs(schema: Schema) -> int:
    """How many out arguments end the schema. As in torch, the first argument never counts."""
    count = 0
    while count < len(schema.arguments) - 1 and schema.arguments[-1 - count].is_out:
        count += 1
    return count


def _by_keywords(schema: Schema, call: Sequence[Slot], slots: list[int]) -> dict[int, int]:
    positions = [index for index, argument in enumerate(schema.arguments) if not argument.kwarg_only]
    positional = [slot for slot in slots if not call[slot].by_keyword]
    targets = dict(zip(positional, positions, strict=False))
    if len(positional) == len(slots):
        return targets
    taken = set(targets.values())
    free = {argument.name: index for index, argument in enumerate(schema.arguments) if index not in taken}
    return targets | {
        slot: free[call[slot].name] for slot in slots if call[slot].by_keyword and call[slot].name in free
    }


def _by_stack(schema: Schema, count: int) -> dict[int, int]:
    arity = len(schema.arguments)
    if schema.is_vararg:
        return {slot: slot for slot in range(min(count, arity))}
    # The top of the stack is the last argument, so extra values are the first ones, and stay on the stack.
    if count >= arity:
        return {count - arity + index: index for index in range(arity)}
    # Defaults are filled in between the inputs and the out arguments.
    inputs = count - trailing_outs(schema)
    return {slot: slot if slot < inputs else slot + arity - count for slot in range(count)}
