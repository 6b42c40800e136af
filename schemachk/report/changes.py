"""The text report of `diff`. Each operator appears once, breaks come first, and similar findings are grouped."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from schemachk.location import Location
from schemachk.report.details import Detail, calls, consequences, is_internal, urgency, who_breaks
from schemachk.report.lines import BLANK, Line, badge, detail, headline, line, location_prefix
from schemachk.results.diff import ChangeFinding
from schemachk.text import count, listing

# With at least this many findings of one rule, shared advice is printed once, and notes are only counted.
MIN_GROUP_SIZE = 4

_INTERNAL_HEADING = "Internal operators (outside `aten`, private, or for a backward pass):"
_SIDES = {"old": ("- ", "red"), "new": ("+ ", "green")}

_Findings = list[ChangeFinding]


def change_lines(
    findings: Sequence[ChangeFinding],
    verbose: bool,
    public_first: bool = False,
    reported_calls: Container[tuple[str | None, Location | None]] = (),
) -> Iterator[Line]:
    """With `verbose`, nothing is grouped, hidden or shortened.

    `reported_calls` are the callers that have their own finding, each with its operator. They are not listed twice.
    """
    by_operator: dict[Hashable, _Findings] = {}
    for index, finding in enumerate(sorted(findings, key=urgency)):
        if finding.callers:
            callers = tuple(place for place in finding.callers if (finding.operator, place) not in reported_calls)
            finding = replace(finding, callers=callers)
        key = (finding.operator, finding.old_schema, finding.new_schema) if finding.operator else index
        by_operator.setdefault(key, []).append(finding)
    broken = [own for own in by_operator.values() if own[0].severity != "info"]
    internal = [own for own in broken if public_first and is_internal(own[0].operator)]
    public = [own for own in broken if not (public_first and is_internal(own[0].operator))]
    hidden: Counter[str] = Counter()
    yield from _break_lines(public, verbose, hidden)
    if internal:
        yield from (line((_INTERNAL_HEADING, "bold")), BLANK)
        yield from _break_lines(internal, verbose, hidden)
    yield from _note_lines([own for own in by_operator.values() if own[0].severity == "info"], verbose, hidden)
    yield from hidden_notes(dict(sorted(hidden.items())))


def hidden_notes(counts: Mapping[str, int]) -> Iterator[Line]:
    """Says how many notes of each rule were left out."""
    if counts:
        rules = [rule if len(counts) == 1 else f"{number:,} {rule}" for rule, number in counts.items()]
        total = sum(counts.values())
        yield line(f"{total:,} notes are hidden ({listing(rules)}); --verbose shows them", hang=4)
        yield BLANK


def _break_lines(operators: list[_Findings], verbose: bool, hidden: Counter[str]) -> Iterator[Line]:
    """Operators with one break each form a group, if those have the same consequences and fix.

    The notes about the operators of a group are only counted, in `hidden`.
    """
    groups: dict[Hashable, list[_Findings]] = {}
    for index, (first, *others) in enumerate(operators):
        is_alone = verbose or any(other.severity != "info" for other in others)
        key = index if is_alone else (first.severity, first.rule, first.fix, *who_breaks(first))
        groups.setdefault(key, []).append([first, *others])
    # Short lists come before long ones, which would bury them.
    for group in sorted(groups.values(), key=lambda group: (urgency(group[0][0]), len(group))):
        if len(group) >= MIN_GROUP_SIZE:
            hidden.update(note.rule for own in group for note in own[1:])
            yield from _group_lines([own[0] for own in group])
        else:
            for own in group:
                yield from _operator_lines(own, verbose, with_schemas=True)


def _note_lines(operators: list[_Findings], verbose: bool, hidden: Counter[str]) -> Iterator[Line]:
    counts = Counter(finding.rule for own in operators for finding in own)
    frequent = {rule: number for rule, number in counts.items() if number >= MIN_GROUP_SIZE and not verbose}
    hidden.update(frequent)
    for own in operators:
        if shown := [finding for finding in own if finding.rule not in frequent]:
            yield from _operator_lines(shown, verbose, with_schemas=verbose)


def _operator_lines(findings: _Findings, verbose: bool, with_schemas: bool) -> Iterator[Line]:
    """All findings of one operator. Under `--used-by`, one change has a finding at each use."""
    changes: dict[Hashable, _Findings] = {}
    for finding in findings:
        key = finding.rule, finding.severity, finding.message, *who_breaks(finding)
        changes.setdefault(key, []).append(finding)
    first = findings[0]
    if len(changes) == 1:
        yield headline(first)
    else:
        name = (f" {first.operator}", "bold")
        yield line(location_prefix(first), badge(first.severity), name, f": {len(findings):,} findings", hang=4)
    if first.location and not first.location.line:
        yield detail("in", first.location.file)
    if with_schemas:
        yield from _schema_lines(first, verbose)
    for finding, *repeats in changes.values():
        indent = 2
        if len(changes) > 1:
            where = f"{finding.location}: " if finding.location not in (None, first.location) else ""
            yield line(where, badge(finding.severity), f" {finding.rule}: {finding.message}", indent=2, hang=4)
            indent = 4
        if verbose or len(changes) == 1 or finding.chosen_faults or finding.severity != "info":
            yield from _detail_lines(consequences(finding, verbose), indent)
        yield from _location_lines("callers", finding.callers, indent)
        yield from _location_lines("also at", [each.location for each in repeats if each.location], indent)
    yield BLANK


def _schema_lines(finding: ChangeFinding, verbose: bool) -> Iterator[Line]:
    from schemachk.report.schema_changes import changed_schemas

    for side, words in changed_schemas(finding, verbose):
        sign, colour = _SIDES[side]
        spans = ((text, f"bold reverse {colour}" if is_changed else colour) for text, is_changed in words)
        yield line((sign, colour), *spans, indent=2, hang=4)


def _group_lines(group: _Findings) -> Iterator[Line]:
    first = group[0]
    has_one_message = all(finding.message == first.message for finding in group)
    heading = f" {first.rule} ({count(len(group), 'finding')})"
    if has_one_message:
        heading += f": {first.message}"
    yield line(badge(first.severity), heading, hang=4)
    examples = (call._replace(label=f"example {call.label}") for call in calls(first))
    yield from _detail_lines([*who_breaks(first), *examples, Detail("fix", text=first.fix)], indent=2)
    yield line(("found in:", "dim"), indent=2)
    if has_one_message and not any(finding.location or finding.callers for finding in group):
        yield line((", ".join(finding.operator or "" for finding in group), "bold"), indent=4)
    else:
        for finding in group:
            message = "" if has_one_message else f": {finding.message}"
            where = f"{finding.location}: " if finding.location else ""
            yield line(where, (finding.operator or "", "bold"), message, indent=4, hang=2)
            yield from _location_lines("callers", finding.callers, indent=6)
    yield BLANK


def _location_lines(label: str, locations: Sequence[Location], indent: int) -> Iterator[Line]:
    if locations:
        yield detail(label, ", ".join(map(str, locations)), indent=indent)


def _detail_lines(details: Iterable[Detail], indent: int) -> Iterator[Line]:
    for label, code, text in details:
        shown = detail(label, (code, "cyan"), f" {text}", indent=indent) if code else detail(label, text, indent=indent)
        yield shown._replace(hang=min(len(label) + 2, 8))
