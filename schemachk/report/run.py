"""The data from which the CI reports (SARIF, GitHub, JUnit and Markdown) are made, for any command."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from schemachk.domain.operators import Gap
from schemachk.errors import Error
from schemachk.location import Location
from schemachk.report.details import Detail, consequences, is_internal, is_only_a_note, urgency
from schemachk.report.lines import visible
from schemachk.report.schema_changes import changed_schemas
from schemachk.results.conform import KernelFinding
from schemachk.results.diff import ChangeFinding
from schemachk.results.finding import SEVERITIES, Allowed, Finding, Severity
from schemachk.rule import Rule


class Subject(NamedTuple):
    """One thing that was checked, such as a model on a runtime. Findings with no location point at `file`.

    `accepted` is a sentence about the failures that the configuration accepted, if there are any. `runtime` is set
    for a model on a runtime.
    """

    title: str
    findings: Sequence[Finding]
    is_unknown: bool = False
    file: str | None = None
    accepted: str = ""
    runtime: str = ""

    def location_of(self, finding: Finding) -> Location | None:
        return finding.location or (Location(self.file) if self.file else None)

    def describe(self, finding: Finding) -> list[str]:
        """The finding as lines of plain text: what is wrong, then the details."""
        heading = ": ".join([*self.names_of(finding), finding.message])
        return [visible(heading), *(visible(str(detail)) for detail in details(finding))]

    def names_of(self, finding: Finding) -> list[str]:
        """What the finding is about: this subject, and the operator if that is another name."""
        return [name for name in dict.fromkeys((self.title, finding.operator)) if name]


class Run(NamedTuple):
    """The results of one command. `gaps` and `errors` are what could not be checked.

    `checked` names what the command checked. It stands in for the file of a finding that has none.
    """

    version: str
    command: str
    checked: str
    subjects: Sequence[Subject]
    gaps: Sequence[Gap]
    errors: Sequence[Error]
    allowed: Sequence[Allowed]
    summary: str
    fail_on: Severity
    find_rule: Callable[[str], Rule]

    def findings(self) -> Iterator[tuple[Subject, Finding]]:
        return ((subject, finding) for subject in self.subjects for finding in in_reading_order(subject.findings))

    def acceptances(self) -> Iterator[tuple[str, Location | None]]:
        """A sentence for each subject on which the configuration accepted something, with the subject's file."""
        for subject in self.subjects:
            if subject.accepted:
                yield f"{subject.title}: {subject.accepted}", Location(subject.file) if subject.file else None


def in_reading_order(findings: Sequence[Finding]) -> Sequence[Finding]:
    """Changes are in the order of the text report, and come before the calls and kernels that they leave behind."""
    changes = [finding for finding in findings if isinstance(finding, ChangeFinding)]
    if not changes:
        return findings
    changes.sort(key=lambda change: (is_internal(change.operator), urgency(change)))
    others = [finding for finding in findings if not isinstance(finding, ChangeFinding)]
    return sorted([*changes, *others], key=lambda finding: SEVERITIES.index(finding.severity))


def schema_details(finding: ChangeFinding) -> list[Detail]:
    return [Detail(label, code="".join(text for text, _ in words)) for label, words in changed_schemas(finding)]


def details(finding: Finding, with_schemas: bool = True) -> Iterator[Detail]:
    if finding.original_severity not in (None, finding.severity):
        yield Detail("severity", text=f"changed from {finding.original_severity} by the configuration")
    if isinstance(finding, ChangeFinding):
        if with_schemas:
            yield from schema_details(finding)
        yield from consequences(finding)
        if finding.callers:
            yield Detail("callers", text=", ".join(map(str, finding.callers)))
        return
    if isinstance(finding, KernelFinding):
        yield Detail("call", code=finding.call)
    yield Detail("fix", text=finding.fix)


def repro_lines(finding: Finding) -> list[str]:
    """The lines of a script that shows the defect, if the finding has one."""
    if not isinstance(finding, KernelFinding) or is_only_a_note(finding):
        return []
    return [visible(row) for row in finding.repro.splitlines()]


def portable_path(file: str) -> str:
    return PurePath(file).as_posix()
