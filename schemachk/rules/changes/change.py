"""What a rule yields."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from schemachk.rules.changes.calls import EVERYONE, Audience, Fault
from schemachk.rules.changes.pairing import SchemaPair


class Change(NamedTuple):
    """One difference, and how to learn whom it breaks.

    A rule about how calls bind gives `alone`, the old schema with only this difference, and calls are played against
    it. Any other rule states its `faults`. `risks` are faults that depend on how the operator is used.
    """

    message: str
    fix: str
    alone: SchemaPair | None = None
    faults: Mapping[Audience, Fault] = {}
    risks: Mapping[Audience, Fault] = {}
    operator: str | None = None


def for_all(fault: Fault, audiences: Iterable[Audience] = EVERYONE) -> dict[Audience, Fault]:
    return dict.fromkeys(audiences, fault)


BACKWARD = tuple(audience for audience in EVERYONE if audience[0] == "backward")
