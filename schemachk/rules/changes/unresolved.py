"""An operator that can no longer be read is neither removed nor fine."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from schemachk.domain.operators import BlindSpot, Gap, Operator, OperatorSet
from schemachk.rule import RuleSet
from schemachk.rules.changes.change import Change


class Lost(NamedTuple):
    """An operator of OLD, and the place of NEW that may define it."""

    operator: Operator
    gap: Gap


losses: RuleSet[Lost, Change] = RuleSet("diff")


@losses.rule("operator-unresolved", "warning")
def operator_unresolved(lost: Lost) -> Iterator[Change]:
    """An operator that OLD declares cannot be read in NEW.

    It may be unchanged, changed or gone, so the exit status is 3. Comparing snapshots of the two built libraries
    gives the answer.

    Example:
        - m.def("crop(Tensor x) -> Tensor");
        + m.def(("crop" + signature()).c_str());
    """
    yield Change(
        f"cannot tell whether it changed: {lost.gap.reason}",
        "write the schema so that it can be read, or compare snapshots of the built library",
    )


def hiding_places(old: OperatorSet, new: OperatorSet) -> list[tuple[Gap, BlindSpot]]:
    """The gaps of NEW that an operator of OLD can have moved into, the most telling first.

    A gap that says nothing of the name, and that OLD had as well, is not one. Otherwise a single computed schema
    anywhere would turn every removal into `unresolved`.
    """
    before, after = (Counter(gap.reason for gap in side.gaps) for side in (old, new))
    places = [(gap, new.blind_spots.get(gap, BlindSpot("*"))) for gap in new.gaps]
    chosen = [(gap, spot) for gap, spot in places if spot.is_specific or after[gap.reason] > before[gap.reason]]
    return sorted(chosen, key=lambda place: (place[1].file is None, -len(place[1].pattern)))


def with_bare_names(side: OperatorSet, other: OperatorSet) -> OperatorSet:
    """Adds the operators of which `side` knows only the name, and of which `other` has no trace."""
    traces = {spot.pattern for spot in other.blind_spots.values()}
    gone = {
        name: (Operator(name, f"{name}(...) -> ...", gap.location),)
        for gap, spot in side.blind_spots.items()
        if spot.is_named and (name := spot.pattern) not in side and name not in other and name not in traces
    }
    return replace(side, definitions={**side.definitions, **gone}) if gone else side
