"""What the reports for CI are made from, whichever command ran."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from schemachk.domain.operators import Gap
from schemachk.errors import Error
from schemachk.location import Location
from schemachk.report.changes import consequences
from schemachk.report.lines import visible
from schemachk.results.conform import KernelFinding
from schemachk.results.diff import ChangeFinding
from schemachk.results.finding import Allowed, Finding, Severity
from schemachk.rule import Rule


class Subject(NamedTuple):
    """One thing that was judged, such as a model on a runtime. `file` places findings that have no location."""

    title: str
    findings: Sequence[Finding]
    is_unknown: bool = False
    file: str | None = None

    def place(self, finding: Finding) -> Location | None:
        return finding.location or (Location(self.file) if self.file else None)

    def describe(self, finding: Finding) -> list[str]:
        """The finding as lines of plain text: what is wrong, then the details."""
        names = dict.fromkeys(filter(None, (self.title, finding.operator)))
        return [visible(row) for row in (": ".join([*names, finding.message]), *details(finding))]


class Run(NamedTuple):
    version: str
    command: str
    subjects: Sequence[Subject]
    gaps: Sequence[Gap]
    errors: Sequence[Error]
    allowed: Sequence[Allowed]
    summary: str
    fail_on: Severity
    find_rule: Callable[[str], Rule]

    def findings(self) -> Iterator[tuple[Subject, Finding]]:
        return ((subject, finding) for subject in self.subjects for finding in subject.findings)


def details(finding: Finding) -> Iterator[str]:
    if isinstance(finding, KernelFinding):
        yield f"call: {finding.call}"
    if not isinstance(finding, ChangeFinding):
        yield f"fix: {finding.fix}"
        return
    if finding.old_schema != finding.new_schema:
        sides = (("old", finding.old_schema), ("new", finding.new_schema))
        yield from (f"{label}: {schema}" for label, schema in sides if schema)
    yield from (str(row).strip() for row in consequences(finding))


def script(finding: Finding) -> list[str]:
    """The lines of a program that shows the defect, where the finding has one."""
    if not isinstance(finding, KernelFinding) or finding.severity == "info":
        return []
    return [visible(row) for row in finding.repro.splitlines()]


def portable_path(file: str) -> str:
    return PurePath(file).as_posix()
