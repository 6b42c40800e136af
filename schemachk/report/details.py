"""The labelled facts under a finding. Each report shows them in its own way."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from schemachk.results.diff import DIRECTIONS, ChangeFinding
from schemachk.results.finding import Finding, Proof


class Detail(NamedTuple):
    """One fact, shown as `label: code text`. `code` is a schema or a call, and `text` is English."""

    label: str
    code: str = ""
    text: str = ""

    def __str__(self) -> str:
        return f"{self.label}: {' '.join(part for part in (self.code, self.text) if part)}"


def is_only_a_note(finding: Finding) -> bool:
    """False for a failure that the user lowered to `info`, and for a note that the user raised."""
    return finding.severity == "info" and finding.proves is Proof.NOTE


def consequences(finding: ChangeFinding, call_label: str = "call") -> Iterator[Detail]:
    """Whom a change breaks, a call that shows it, and the fix."""
    for direction in DIRECTIONS:
        silent = getattr(finding.silently, direction)
        loud = [consumer for consumer in getattr(finding.breaks, direction) if consumer not in silent]
        at_risk = getattr(finding.may_break, direction)
        for label, consumers in (("silently breaks", silent), ("breaks", loud), ("may break", at_risk)):
            if consumers:
                yield Detail(f"{label} {direction}", text=", ".join(consumers))
    if finding.witness:
        yield Detail(call_label, finding.witness, finding.effect or "")
    if finding.witness or not is_only_a_note(finding):
        yield Detail("fix", text=finding.fix)
