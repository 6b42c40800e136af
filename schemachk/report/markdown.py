"""Markdown, for a pull request or release notes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from schemachk.location import Location
from schemachk.report.lines import tally, visible
from schemachk.report.run import Run, Subject, details, repro_lines
from schemachk.results.finding import SEVERITIES, Finding

_HEADINGS = {"error": "Errors", "warning": "Warnings", "info": "Notes"}
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#@$]")


def report(run: Run) -> str:
    summary = run.summary or tally(finding for _, finding in run.findings())
    blocks = [f"## schemachk {run.command}", _prose(summary)]
    for severity in SEVERITIES:
        rows: list[str] = []
        for subject, finding in run.findings():
            if finding.severity == severity:
                rows += _finding_rows(subject, finding)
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


def _finding_rows(subject: Subject, finding: Finding) -> Iterator[str]:
    names = "".join(f"{_code(name)}: " for name in subject.names_of(finding))
    location = f", {_code(str(finding.location))}" if finding.location and finding.location.line else ""
    yield f"- {names}{_prose(finding.message)} ({finding.rule}{location})"
    for label, code, text in details(finding):
        parts = [_code(code)] if code else []
        if text:
            parts.append(_prose(text))
        yield f"  - {label}: {' '.join(parts)}"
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
