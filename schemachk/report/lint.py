"""The text report of `lint`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence

from schemachk.location import Location
from schemachk.report.changes import MIN_GROUP_SIZE, hidden_notes
from schemachk.report.lines import BLANK, Line, badge, detail, headline, line, location_prefix
from schemachk.results.finding import Finding
from schemachk.results.lint import LintFinding
from schemachk.text import count


def lint_lines(findings: Sequence[Finding], verbose: bool, source_lines: Mapping[Location, str] = {}) -> Iterator[Line]:
    """Without `verbose`, findings with the same words are grouped, and a rule with many notes gets only a count."""
    notes = Counter(finding.rule for finding in findings if finding.severity == "info" and not verbose)
    hidden = {rule: number for rule, number in notes.items() if number >= MIN_GROUP_SIZE}
    groups: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        if finding.severity != "info" or finding.rule not in hidden:
            groups.setdefault(_words(finding), []).append(finding)
    for finding in findings:
        group = groups.get(_words(finding), [])
        if group and (verbose or len(group) < MIN_GROUP_SIZE or _has_syntax_error(finding)):
            yield from _finding_lines(finding, source_lines)
        elif group and finding is group[0]:
            yield from _group_lines(group)
    yield from hidden_notes(hidden)


def _words(finding: Finding) -> Hashable:
    return finding.severity, finding.rule, finding.message, finding.fix


def _has_syntax_error(finding: Finding) -> bool:
    return isinstance(finding, LintFinding) and finding.syntax_error is not None


def _finding_lines(finding: Finding, source_lines: Mapping[Location, str]) -> Iterator[Line]:
    yield headline(finding)
    if isinstance(finding, LintFinding) and finding.syntax_error is not None:
        from schemachk.report.errors import error_lines

        # Only the schema and the carets: the finding has the message and the help.
        yield from list(error_lines(finding.syntax_error))[1:3]
    elif finding.location and finding.location in source_lines:
        yield line((f"{finding.location.line} | ", "dim"), (source_lines[finding.location], "cyan"), indent=2, hang=4)
    yield from (detail("fix", finding.fix), BLANK)


def _group_lines(group: list[Finding]) -> Iterator[Line]:
    first = group[0]
    is_one_operator = all(finding.operator == first.operator and finding.location for finding in group)
    name = f" {first.operator}" if is_one_operator and first.operator else ""
    summary = f" ({count(len(group), 'finding')}): {first.message}"
    yield line(badge(first.severity), f" {first.rule}", (name, "bold"), summary, hang=4)
    yield from (detail("fix", first.fix), line(("found in:", "dim"), indent=2))
    for finding in group:
        if is_one_operator:
            yield line(str(finding.location), indent=4)
        else:
            yield line(location_prefix(finding), (finding.operator or "", "bold"), indent=4, hang=2)
    yield BLANK
