"""The text report of `diff`. Breaks come first, and similar findings are grouped."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from schemachk.report.details import consequences
from schemachk.report.lines import BLANK, Line, badge, detail, headline, line
from schemachk.results.diff import ChangeFinding
from schemachk.results.finding import SEVERITIES
from schemachk.text import count

# With at least this many findings of one rule, shared advice is printed once, and notes are only counted.
MIN_GROUP_SIZE = 4


def change_lines(findings: Sequence[ChangeFinding], verbose: bool) -> Iterator[Line]:
    """With `verbose`, every finding is shown separately and in full."""
    by_rule: dict[tuple[str, str], list[ChangeFinding]] = {}
    for finding in findings:
        by_rule.setdefault((finding.severity, finding.rule), []).append(finding)
    hidden = {}
    for (severity, rule), same_rule in sorted(by_rule.items(), key=lambda item: _most_urgent_first(item[1])):
        if severity == "info" and len(same_rule) >= MIN_GROUP_SIZE and not verbose:
            hidden[rule] = len(same_rule)
            continue
        for group in _groups(same_rule):
            if len(group) >= MIN_GROUP_SIZE and not verbose:
                yield from _group_lines(group)
            else:
                for finding in group:
                    yield from _finding_lines(finding, with_schemas=verbose or severity != "info")
    yield from hidden_notes(hidden)


def hidden_notes(counts: Mapping[str, int]) -> Iterator[Line]:
    """Says how many notes of each rule were left out."""
    if counts:
        listed = ", ".join(f"{number:,} {rule}" for rule, number in counts.items())
        yield line(badge("info"), f" {listed}: --verbose shows them", hang=4)
        yield BLANK


def _most_urgent_first(findings: list[ChangeFinding]) -> tuple[int, bool, int, str]:
    """Within a severity, silent breaks come first. Short lists come before long ones, which would bury them."""
    is_silent = any(finding.silently.backward for finding in findings)
    return SEVERITIES.index(findings[0].severity), not is_silent, len(findings), findings[0].rule


def _groups(findings: list[ChangeFinding]) -> list[list[ChangeFinding]]:
    """Group the findings that would print the same consequences and fix."""
    groups: dict[object, list[ChangeFinding]] = {}
    for finding in findings:
        groups.setdefault((finding.fix, finding.breaks, finding.silently, finding.may_break), []).append(finding)
    return sorted(groups.values(), key=len)


def _finding_lines(finding: ChangeFinding, with_schemas: bool) -> Iterator[Line]:
    yield headline(finding)
    if finding.location and not finding.location.line:
        yield detail("in", finding.location.file)
    if with_schemas and finding.old_schema != finding.new_schema:
        for sign, schema, style in (("-", finding.old_schema, "red"), ("+", finding.new_schema, "green")):
            if schema:
                yield line((f"{sign} {schema}", style), indent=2, hang=4)
    yield from _consequence_lines(finding, "call")
    yield from _caller_lines(finding, indent=2)
    yield BLANK


def _group_lines(group: list[ChangeFinding]) -> Iterator[Line]:
    first = group[0]
    has_one_message = all(finding.message == first.message for finding in group)
    heading = f" {first.rule} ({count(len(group), 'finding')})"
    if has_one_message:
        heading += f": {first.message}"
    yield line(badge(first.severity), heading, hang=4)
    yield from _consequence_lines(first, "first call")
    if has_one_message and not any(finding.location or finding.callers for finding in group):
        yield line((", ".join(finding.operator or "" for finding in group), "bold"), indent=4)
    else:
        for finding in group:
            message = "" if has_one_message else f": {finding.message}"
            where = f"{finding.location}: " if finding.location else ""
            yield line(where, (finding.operator or "", "bold"), message, indent=4, hang=2)
            yield from _caller_lines(finding, indent=6)
    yield BLANK


def _caller_lines(finding: ChangeFinding, indent: int) -> Iterator[Line]:
    if finding.callers:
        yield detail("callers", ", ".join(map(str, finding.callers)), indent=indent)


def _consequence_lines(finding: ChangeFinding, call_label: str) -> Iterator[Line]:
    for label, code, text in consequences(finding, call_label):
        if code:
            yield detail(label, (code, "cyan"), f" {text}")
        else:
            yield detail(label, text)
