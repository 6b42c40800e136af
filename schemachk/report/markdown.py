"""Markdown, for a pull request or release notes."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence

from schemachk.location import Location
from schemachk.report.details import Detail
from schemachk.report.lines import tally, visible
from schemachk.report.run import Run, Subject, details, repro_lines, schema_details
from schemachk.results.diff import ChangeFinding
from schemachk.results.finding import SEVERITIES, Finding, Severity
from schemachk.text import count, listing

_HEADINGS = {"error": "Errors", "warning": "Warnings", "info": "Notes"}
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#@$]")


def report(run: Run) -> str:
    summary = run.summary or tally(finding for _, finding in run.findings())
    blocks = [f"## schemachk {run.command}", _prose(summary)]
    for severity in SEVERITIES:
        rows = [row for item in _items(run, severity) for row in _item_rows(item)]
        blocks += _section(_HEADINGS[severity], rows)
    accepted = [
        f"- {_code(finding.operator or finding.rule)}: {_prose(finding.message)}. Reason: {_prose(reason)}"
        for finding, reason in run.allowed
    ]
    accepted += [
        f"- {_code(subject.title)}: {_prose(subject.accepted)}" for subject in run.subjects if subject.accepted
    ]
    blocks += _section("Accepted", accepted)
    blocks += _section("Not checked", list(_unchecked_rows(run)))
    return "\n\n".join(blocks) + "\n"


def _section(heading: str, rows: Sequence[str]) -> list[str]:
    return [f"### {heading}", "\n".join(rows)] if rows else []


def _items(run: Run, severity: Severity) -> list[list[tuple[Subject, Finding]]]:
    """The findings of each list item: all changes of one operator, or one finding of a model on several runtimes."""
    items: dict[Hashable, list[tuple[Subject, Finding]]] = {}
    for index, (subject, finding) in enumerate(run.findings()):
        key: Hashable = index
        if isinstance(finding, ChangeFinding) and finding.operator:
            key = finding.operator, finding.old_schema, finding.new_schema, finding.location
        elif subject.runtime:
            key = subject.file, finding
        if finding.severity == severity:
            items.setdefault(key, []).append((subject, finding))
    return list(items.values())


def _item_rows(item: list[tuple[Subject, Finding]]) -> Iterator[str]:
    subject, first = item[0]
    if subject.runtime:
        subject = subject._replace(title=f"{subject.file} on {listing(each.runtime for each, _ in item)}")
    names = "".join(f"{_code(name)}: " for name in subject.names_of(first))
    if len(item) == 1 or not isinstance(first, ChangeFinding):
        yield from _finding_rows(first, names, with_schemas=True)
        return
    yield f"- {names}{count(len(item), 'change')}"
    yield from map(_detail_row, schema_details(first))
    for _, finding in item:
        yield from (f"  {row}" for row in _finding_rows(finding, "", with_schemas=False))


def _detail_row(detail: Detail) -> str:
    parts = [_code(detail.code)] if detail.code else []
    if detail.text:
        parts.append(_prose(detail.text))
    return f"  - {detail.label}: {' '.join(parts)}"


def _finding_rows(finding: Finding, names: str, with_schemas: bool) -> Iterator[str]:
    location = f", {_code(str(finding.location))}" if finding.location and finding.location.line else ""
    yield f"- {names}{_prose(finding.message)} ({finding.rule}{location})"
    yield from map(_detail_row, details(finding, with_schemas))
    if repro := repro_lines(finding):
        fence = "``" + _fence("".join(repro))
        yield from (f"  {row}" for row in (f"{fence}python", *repro, fence))


def _unchecked_rows(run: Run) -> Iterator[str]:
    for subject in run.subjects:
        if subject.title and subject.is_unknown:
            yield f"- {_code(subject.title)}: the verdict is unknown"
    yield from (_located_row(gap.location, gap.reason) for gap in run.gaps)
    yield from (_located_row(error.location, error.message) for error in run.errors)


def _located_row(location: Location | None, text: str) -> str:
    prefix = f"{_code(str(location))}: " if location else ""
    return f"- {prefix}{_prose(text)}"


def _prose(text: str) -> str:
    """Keep what is between backticks as code, and escape all other markup."""
    pieces = re.split(r"(?<!`)`([^`]+)`(?!`)", visible(text))  # text and code, in turn
    return "".join(_code(piece) if index % 2 else _MARKUP.sub(r"\\\g<0>", piece) for index, piece in enumerate(pieces))


def _code(text: str) -> str:
    fence = _fence(text)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{visible(text)}{padding}{fence}"


def _fence(text: str) -> str:
    """One more backtick than the longest run of them in `text`."""
    return "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
