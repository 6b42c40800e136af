"""Reports an operator that can no longer be read. It counts neither as removed nor as unchanged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from schemachk.domain.operators import BlindSpot, Gap, Operator, OperatorSet
from schemachk.rule import RuleSet
from schemachk.rules.changes.change import Change


class UnreadOperator(NamedTuple):
    """An operator of OLD, and the unreadable declaration in NEW that may define it."""

    operator: Operator
    gap: Gap


unread_operator_rules: RuleSet[UnreadOperator, Change] = RuleSet("diff")


@unread_operator_rules.rule("operator-unresolved", "warning")
def operator_unresolved(unread: UnreadOperator) -> Iterator[Change]:
    """An operator that OLD declares cannot be read in NEW.

    It may be unchanged, changed or gone, so the exit status is 3. Comparing snapshots of the two built libraries
    gives the answer.

    Example:
        - m.def("crop(Tensor x) -> Tensor");
        + m.def(("crop" + signature()).c_str());
    """
    yield Change(
        f"cannot tell whether it changed: {unread.gap.reason}",
        "write the schema so that it can be read, or compare snapshots of the built library",
    )


def gaps_that_may_define(old: OperatorSet, new: OperatorSet) -> list[tuple[Gap, BlindSpot]]:
    """The gaps of NEW that may now define an operator of OLD. Those that say most about the name come first.

    A gap is left out if it says nothing about the name and OLD had it too. Otherwise a single computed schema anywhere
    would turn every removal into `unresolved`.
    """
    before, after = (Counter(gap.reason for gap in side.gaps) for side in (old, new))
    places = [(gap, new.blind_spots.get(gap, BlindSpot("*"))) for gap in new.gaps]
    chosen = [(gap, spot) for gap, spot in places if spot.is_specific or after[gap.reason] > before[gap.reason]]
    return sorted(chosen, key=lambda place: (place[1].file is None, -len(place[1].pattern)))


def with_removed_unreadable(side: OperatorSet, other: OperatorSet) -> OperatorSet:
    """Adds each operator of `side` whose name is known and whose schema is not, if `other` never mentions it.

    The comparison then reports it as removed.
    """
    mentioned = {spot.pattern for spot in other.blind_spots.values()}
    gone = {
        name: (Operator(name, f"{name}(...) -> ...", gap.location),)
        for gap, spot in side.blind_spots.items()
        if spot.is_named and (name := spot.pattern) not in side and name not in other and name not in mentioned
    }
    return replace(side, definitions={**side.definitions, **gone}) if gone else side
