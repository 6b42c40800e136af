"""Rules about what an operator returns."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.results.diff import Consumer, Direction
from schemachk.rule import RuleSet
from schemachk.rules.changes.calls import CALLING, EVERYONE, Fault, plainest_call
from schemachk.rules.changes.change import Change
from schemachk.rules.changes.pairing import SchemaPair
from schemachk.schema.conversions import takes
from schemachk.schema.model import Return, Schema
from schemachk.schema.types import without_aliases
from schemachk.text import count

results: RuleSet[SchemaPair, Change] = RuleSet("diff")

_FIX = "keep the old results and add the new form as another operator, or update callers and save the models again"


def paired_results(pair: SchemaPair) -> Iterator[tuple[str, Return, Return]]:
    """Each old and new result, with the words for it. Where the counts differ nothing pairs."""
    if len(pair.old.returns) == len(pair.new.returns):
        for number, (old, new) in enumerate(zip(pair.old.returns, pair.new.returns, strict=True), start=1):
            yield "the result" if len(pair.old.returns) == 1 else f"result {number}", old, new


@results.rule("result-count-changed", "error")
def result_count_changed(pair: SchemaPair) -> Iterator[Change]:
    """The operator returns more or fewer values.

    Callers unpack exactly as many as there were. Python and TorchScript ignore a result where there was none, and an
    exported program ignores further ones after two or more.

    Example:
        - demo::sort(Tensor x) -> Tensor
        + demo::sort(Tensor x) -> (Tensor, Tensor)
    """
    old, new = pair.old, pair.new
    if (len(old.returns), old.is_varret) != (len(new.returns), new.is_varret):
        call = plainest_call(old)
        faults = {}
        for direction, consumer in EVERYONE:
            saved, running = (old, new) if direction == "backward" else (new, old)
            if not _tolerates_count(saved, running, direction, consumer):
                effect = f"gives {count(len(running.returns), 'value')}, not {len(saved.returns)}"
                # Bytecode leaves a surplus value on its stack, where a later step takes it for another.
                is_silent = consumer == "lite" and len(running.returns) > len(saved.returns)
                faults[direction, consumer] = Fault(call, "silently " * is_silent + effect, is_silent)
        yield Change(f"results changed from `{old.printed_returns}` to `{new.printed_returns}`", _FIX, faults=faults)


def _tolerates_count(saved: Schema, running: Schema, direction: Direction, consumer: Consumer) -> bool:
    if saved.is_varret or running.is_varret:
        return False
    if not saved.returns:
        return consumer in ("python", "torchscript")
    if direction == "forward" and not running.returns and len(saved.returns) == 1:
        # The call was written for no result. Export still reads a written tensor back through the one that aliases it.
        return consumer == "torchscript" or (consumer == "export" and saved.returns[0].alias is None)
    pairs = zip(saved.returns, running.returns, strict=False)
    is_prefix = all(takes(was.type, now.type, CALLING[consumer][1]) for was, now in pairs)
    return consumer == "export" and 2 <= len(saved.returns) < len(running.returns) and is_prefix


@results.rule("result-type-changed", "error")
def result_type_changed(pair: SchemaPair) -> Iterator[Change]:
    """A result has another type.

    Whatever uses the result was written for the old type. Narrowing, as from `Tensor?` to `Tensor`, is safe backward.

    Example:
        - demo::find(Tensor x) -> Tensor
        + demo::find(Tensor x) -> Tensor?
    """
    for words, before, after in paired_results(pair):
        old, new = without_aliases(before.type), without_aliases(after.type)
        if old != new:
            faults = {}
            for direction, consumer in EVERYONE:
                expected, got = (old, new) if direction == "backward" else (new, old)
                if not takes(expected, got, CALLING[consumer][1]):
                    faults[direction, consumer] = Fault(plainest_call(pair.old), f"gives `{got}`, not `{expected}`")
            yield Change(f"type of {words} changed from `{old}` to `{new}`", _FIX, faults=faults)


@results.rule("result-renamed", "error")
def result_renamed(pair: SchemaPair) -> Iterator[Change]:
    """Results have other names.

    `torch.ops` and saved models take results by position, so nothing breaks. Only source that reads a result by its
    name, as TorchScript source can, needs the new one.

    Example:
        - demo::sort(Tensor x) -> (Tensor, Tensor)
        + demo::sort(Tensor x) -> (Tensor values, Tensor indices)
    """
    if any(old.name != new.name for _, old, new in paired_results(pair)):
        message = f"results were renamed from `{pair.old.printed_returns}` to `{pair.new.printed_returns}`"
        yield Change(message, "update any source that reads a result by name")
