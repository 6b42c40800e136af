"""Rules about what an operator returns."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.results.diff import Audience, CallFault, Consumer, Direction
from schemachk.rules.changes.change import Change
from schemachk.rules.changes.replay import CALLERS, EVERYONE, shortest_call
from schemachk.rules.changes.rule_sets import (
    schema_rules,
)
from schemachk.rules.changes.schema_pairs import SchemaPair
from schemachk.schema.conversions import takes
from schemachk.schema.model import Schema
from schemachk.schema.types import without_aliases
from schemachk.text import count

_FIX = "keep the old results and add the new form as another operator"


@schema_rules.rule("result-count-changed", "error")
def result_count_changed(pair: SchemaPair) -> Iterator[Change]:
    """The operator returns more or fewer values.

    Callers unpack exactly as many as there were. There are two exceptions: Python and TorchScript ignore a new result
    of an operator that had none, and an exported program ignores extra results if there were at least two.
    Between a list and a tuple, Python code breaks only if it depends on the type, or the length changed too.

    Example:
        - demo::sort(Tensor x) -> Tensor
        + demo::sort(Tensor x) -> (Tensor, Tensor)
    """
    old, new = pair.old, pair.new
    if (len(old.returns), old.is_varret) != (len(new.returns), new.is_varret):
        call = shortest_call(old)
        faults = {}
        for direction, consumer in EVERYONE:
            saved, running = (old, new) if direction == "backward" else (new, old)
            if not _tolerates_count(saved, running, direction, consumer):
                given = "any number of values" if running.is_varret else count(len(running.returns), "value")
                effect = f"gives {given}, not {'any number' if saved.is_varret else len(saved.returns)}"
                # Bytecode leaves an extra value on its stack, where a later step mistakes it for another.
                is_silent = consumer == "lite" and len(running.returns) > len(saved.returns)
                faults[direction, consumer] = CallFault(call, f"silently {effect}" if is_silent else effect, is_silent)
        risks: dict[Audience, CallFault] = {}
        if pair.is_list_and_tuple:
            del faults["backward", "python"]
            kinds = "tuple, not a list" if len(new.returns) > 1 else "list, not a tuple"
            risks["backward", "python"] = CallFault(call, f"gives a {kinds}; unpacking and indexing still work")
        message = f"results changed from `{old.printed_returns}` to `{new.printed_returns}`"
        yield Change(message, _FIX, faults=faults, risks=risks, for_callers="unpack the new results")


def _tolerates_count(saved: Schema, running: Schema, direction: Direction, consumer: Consumer) -> bool:
    """Whether a call that was saved under one schema works with the number of results of the other."""
    if saved.is_varret or running.is_varret:
        return False
    if not saved.returns:
        return consumer in ("python", "torchscript")
    if direction == "forward" and not running.returns and len(saved.returns) == 1:
        # The call was written for no result. Export still reads a written tensor back through the one that aliases it.
        return consumer == "torchscript" or (consumer == "export" and saved.returns[0].alias is None)
    pairs = zip(saved.returns, running.returns, strict=False)
    is_prefix = all(takes(was.type, now.type, CALLERS[consumer].typing) for was, now in pairs)
    return consumer == "export" and 2 <= len(saved.returns) < len(running.returns) and is_prefix


@schema_rules.rule("result-type-changed", "error")
def result_type_changed(pair: SchemaPair) -> Iterator[Change]:
    """A result has a different type.

    Whatever uses the result was written for the old type. Narrowing, as from `Tensor?` to `Tensor`, is safe backward.

    Example:
        - demo::find(Tensor x) -> Tensor
        + demo::find(Tensor x) -> Tensor?
    """
    for result in pair.results():
        old, new = without_aliases(result.old.type), without_aliases(result.new.type)
        if old != new:
            faults = {}
            for direction, consumer in EVERYONE:
                expected, got = (old, new) if direction == "backward" else (new, old)
                if not takes(expected, got, CALLERS[consumer].typing):
                    faults[direction, consumer] = CallFault(shortest_call(pair.old), f"gives `{got}`, not `{expected}`")
            message = f"type of {result.label} changed from `{old}` to `{new}`"
            yield Change(message, _FIX, faults=faults, detail=str(result.number), for_callers="handle the new type")


@schema_rules.rule("result-renamed", "info")
def result_renamed(pair: SchemaPair) -> Iterator[Change]:
    """Results have different names.

    `torch.ops` and saved models take results by position, so nothing breaks. Only source that reads a result by its
    name, as TorchScript source can, needs the new one.

    Example:
        - demo::sort(Tensor x) -> (Tensor, Tensor)
        + demo::sort(Tensor x) -> (Tensor values, Tensor indices)
    """
    if any(result.old.name != result.new.name for result in pair.results()):
        message = f"results were renamed from `{pair.old.printed_returns}` to `{pair.new.printed_returns}`"
        yield Change(message, "update any source that reads a result by name")
