"""The findings of `diff`, for people: breaks first, and findings that say the same thing together."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from schemachk.report.lines import BLANK, Line, badge, detail, headline, line
from schemachk.results.diff import DIRECTIONS, ChangeFinding
from schemachk.results.finding import SEVERITIES
from schemachk.text import count

# From this many findings of one rule, shared advice is printed once.
CROWD = 4


def change_lines(findings: Sequence[ChangeFinding], verbose: bool) -> Iterator[Line]:
    """With `verbose`, every finding stands alone and in full."""
    by_rule: dict[tuple[str, str], list[ChangeFinding]] = {}
    for finding in findings:
        by_rule.setdefault((finding.severity, finding.rule), []).append(finding)
    hidden = {}
    for (severity, rule), same_rule in sorted(by_rule.items(), key=lambda item: _urgency(item[1])):
        if severity == "info" and len(same_rule) >= CROWD and not verbose:
            hidden[rule] = len(same_rule)
            continue
        for group in _groups(same_rule):
            if len(group) >= CROWD and not verbose:
                yield from _together(group)
            else:
                yield from (row for finding in group for row in _alone(finding, verbose or severity != "info"))
    yield from hidden_notes(hidden)


def hidden_notes(numbers: Mapping[str, int]) -> Iterator[Line]:
    if numbers:
        listed = ", ".join(f"{number:,} {rule}" for rule, number in numbers.items())
        yield from (line(badge("info"), f" {listed}: --verbose shows them", hang=4), BLANK)


def _urgency(findings: list[ChangeFinding]) -> tuple[int, bool, int, str]:
    """Silent breaks lead, and long lists follow short ones, which they would otherwise bury."""
    is_silent = any(finding.silently.backward for finding in findings)
    return SEVERITIES.index(findings[0].severity), not is_silent, len(findings), findings[0].rule


def _groups(findings: list[ChangeFinding]) -> list[list[ChangeFinding]]:
    groups: dict[object, list[ChangeFinding]] = {}
    for finding in findings:
        groups.setdefault((finding.fix, finding.breaks, finding.silently, finding.may_break), []).append(finding)
    return sorted(groups.values(), key=len)


def _alone(finding: ChangeFinding, with_schemas: bool) -> Iterator[Line]:
    yield headline(finding)
    if with_schemas and finding.old_schema != finding.new_schema:
        for sign, schema, style in (("-", finding.old_schema, "red"), ("+", finding.new_schema, "green")):
            if schema:
                yield line((f"{sign} {schema}", style), indent=2, hang=4)
    yield from consequences(finding)
    yield BLANK


def _together(group: list[ChangeFinding]) -> Iterator[Line]:
    first = group[0]
    is_uniform = all(finding.message == first.message for finding in group)
    heading = f" {first.rule} ({count(len(group), 'finding')}){f': {first.message}' * is_uniform}"
    yield line(badge(first.severity), heading, hang=4)
    yield from consequences(first, "first call")
    if is_uniform and not any(finding.location and finding.location.line for finding in group):
        yield line((", ".join(finding.operator or "" for finding in group), "bold"), indent=4)
    else:
        for finding in group:
            place = f"{finding.location}: " if finding.location and finding.location.line else ""
            yield line(
                place, (finding.operator or "", "bold"), f": {finding.message}" * (not is_uniform), indent=4, hang=2
            )
    yield BLANK


def consequences(finding: ChangeFinding, call_label: str = "call") -> Iterator[Line]:
    for direction, broken, silent, at_risk in zip(
        DIRECTIONS, finding.breaks, finding.silently, finding.may_break, strict=True
    ):
        loud = [consumer for consumer in broken if consumer not in silent]
        for label, consumers in (("silently breaks", silent), ("breaks", loud), ("may break", at_risk)):
            if consumers:
                yield detail(f"{label} {direction}", ", ".join(consumers))
    if finding.witness:
        yield detail(call_label, (finding.witness, "cyan"), f" {finding.effect}")
    if finding.witness or finding.severity != "info":
        yield detail("fix", finding.fix)
