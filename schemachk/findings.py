"""What every command reports: rules, their findings, and verdicts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from textwrap import dedent
from typing import Literal, NamedTuple

from schemachk.location import Location

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")

Verdict = Literal["compatible", "incompatible", "unknown"]


class Rule(NamedTuple):
    """`summary` is one line. `reason` says why it matters, and `example` shows a case."""

    id: str
    command: str
    summary: str
    reason: str
    example: str

    @classmethod
    def documented(cls, id: str, command: str, docstring: str | None) -> Rule:
        """The rule that a docstring describes: a summary, the reason, then `Example:` and an indented block."""
        summary, _, rest = (docstring or "").strip().partition("\n")
        reason, _, example = rest.partition("Example:\n")
        paragraphs = (" ".join(paragraph.split()) for paragraph in reason.split("\n\n"))
        return cls(id, command, summary, "\n\n".join(filter(None, paragraphs)), dedent(example).strip())


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Each command's findings add fields of their own. Every field is a key of the JSON report."""

    rule: str
    severity: Severity
    operator: str | None
    message: str
    fix: str
    location: Location | None = None

    @property
    def present_schema(self) -> str | None:
        """The schema that the operator has now, where the finding knows it."""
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


Consumer = Literal["python", "torchscript", "lite", "export", "executorch", "cpp"]
CONSUMERS: tuple[Consumer, ...] = ("python", "torchscript", "lite", "export", "executorch", "cpp")
DEFAULT_CONSUMERS = CONSUMERS[:4]

Direction = Literal["backward", "forward"]
DIRECTIONS: tuple[Direction, ...] = ("backward", "forward")


class Breaks(NamedTuple):
    """Backward: made for OLD, and run on NEW. Forward: written for OLD, saved under NEW, and run on OLD."""

    backward: tuple[Consumer, ...] = ()
    forward: tuple[Consumer, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ChangeFinding(Finding):
    """A finding of `diff`.

    `silently` is the part of `breaks` where nothing raises and the result differs. `may_break` depends on how the
    operator is used. `witness` is a call that shows the break, and `effect` is what happens to it.
    """

    breaks: Breaks
    silently: Breaks
    may_break: Breaks
    witness: str | None
    effect: str | None
    old_schema: str | None
    new_schema: str | None

    @property
    def present_schema(self) -> str | None:
        return self.new_schema


@dataclass(frozen=True, kw_only=True)
class LintFinding(Finding):
    """A finding of `lint`. `schema` is as written, and None for a kernel."""

    schema: str | None

    @property
    def present_schema(self) -> str | None:
        return self.schema
