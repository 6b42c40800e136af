"""The part of a finding that all commands share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, NamedTuple

from schemachk.location import Location

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")

# The metadata of a dataclass field that the JSON report leaves out.
NOT_IN_JSON = {"in_json": False}


class Proof(Enum):
    """What a finding proves. The user can change a finding's severity, but not this."""

    FAILURE = auto()
    UNDECIDED = auto()
    NOTE = auto()

    @classmethod
    def of(cls, severity: Severity) -> Proof:
        """What a finding proves when its rule, and not the user, chose this severity."""
        return {"error": cls.FAILURE, "warning": cls.UNDECIDED, "info": cls.NOTE}[severity]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that a rule found. Each command has a subclass with more fields.

    `message` and `fix` are for people, and no logic reads them. `detail` is for programs: it tells apart the findings
    of one rule on one operator, such as the dispatch key of a removed kernel, and does not change between releases.
    """

    rule: str
    severity: Severity
    operator: str | None
    message: str
    fix: str
    location: Location | None = None
    detail: str | None = field(default=None, repr=False, metadata=NOT_IN_JSON)
    # Set only when the configuration changed `severity`.
    original_severity: Severity | None = field(default=None, repr=False, compare=False, metadata=NOT_IN_JSON)

    @property
    def proves(self) -> Proof:
        return Proof.of(self.original_severity or self.severity)

    @property
    def present_schema(self) -> str | None:
        """The schema that the operator has now, if the finding knows it."""
        return None


class Allowed(NamedTuple):
    """A finding that an `allow` entry covers, with that entry's reason."""

    finding: Finding
    reason: str


def reaches(findings: Iterable[Finding], level: Severity) -> bool:
    """Whether any finding is at `level` or above."""
    levels = SEVERITIES[: SEVERITIES.index(level) + 1]
    return any(finding.severity in levels for finding in findings)


def most_severe_first(finding: Finding) -> tuple[int, str, str]:
    return SEVERITIES.index(finding.severity), finding.operator or "", finding.rule
