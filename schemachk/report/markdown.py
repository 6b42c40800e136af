"""Markdown, for a pull request or release notes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from schemachk.location import Location
from schemachk.report.lines import tally, visible
from schemachk.report.run import Run, Subject, details, script
from schemachk.results.finding import SEVERITIES, Finding

_HEADINGS = {"error": "Errors", "warning": "Warnings", "info": "Notes"}
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#@$]")
_CODE_LABELS = ("old", "new", "call")


def report(run: Run) -> str:
    summary = run.summary or tally(finding for _, finding in run.findings())
    blocks = [f"## schemachk {run.command}", _prose(summary)]
    for severity in SEVERITIES:
        chosen = [(subject, finding) for subject, finding in run.findings() if finding.severity == severity]
        blocks += _section(_HEADINGS[severity], [row for pair in chosen for row in _item(*pair)])
    accepted = [
        f"- {_code(finding.operator or finding.rule)}: {_prose(finding.message)}. Reason: {_prose(reason)}"
        for finding, reason in run.allowed
    ]
    blocks += _section("Accepted", accepted)
    unchecked = [
        *(
            f"- {_code(subject.title)}: the verdict is unknown"
            for subject in run.subjects
            if subject.title and subject.is_unknown
        ),
        *(_placed(gap.location, gap.reason) for gap in run.gaps),
        *(_placed(error.location, error.message) for error in run.errors),
    ]
    return "\n\n".join(blocks + _section("Not checked", unchecked)) + "\n"


def _section(heading: str, rows: Sequence[str]) -> list[str]:
    return [f"### {heading}", "\n".join(rows)] if rows else []


def _item(subject: Subject, finding: Finding) -> Iterator[str]:
    names = "".join(f"{_code(name)}: " for name in dict.fromkeys((subject.title, finding.operator)) if name)
    place = f", {_code(str(finding.location))}" if finding.location and finding.location.line else ""
    yield f"- {names}{_prose(finding.message)} ({finding.rule}{place})"
    for row in details(finding):
        label, _, text = row.partition(": ")
        yield f"  - {label}: {_code(text) if label in _CODE_LABELS else _prose(text)}"
    if rows := script(finding):
        fence = "``" + _fence("".join(rows))
        yield from (f"  {row}" for row in (f"{fence}python", *rows, fence))


def _placed(location: Location | None, text: str) -> str:
    return f"- {f'{_code(str(location))}: ' if location else ''}{_prose(text)}"


def _prose(text: str) -> str:
    """What a message puts between backticks stays code, and nothing else is markup."""
    pieces = re.split(r"(?<!`)`([^`]+)`(?!`)", visible(text))
    return "".join(_code(piece) if odd % 2 else _MARKUP.sub(r"\\\g<0>", piece) for odd, piece in enumerate(pieces))


def _code(text: str) -> str:
    fence = _fence(text)
    pad = " " * ("`" in text)
    return f"{fence}{pad}{visible(text)}{pad}{fence}"


def _fence(text: str) -> str:
    return "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
