"""The styled lines that text reports are made of. Their text is never interpreted as markup."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from schemachk.results.finding import SEVERITIES, Finding
from schemachk.text import count

if TYPE_CHECKING:
    from schemachk.domain.operators import Gap

# The Rich style of each severity and verdict.
STYLES = {
    **dict.fromkeys(("error", "incompatible", "failed"), "bold red"),
    **dict.fromkeys(("warning", "unknown", "links"), "bold yellow"),
    **dict.fromkeys(("compatible", "passed"), "bold green"),
    "info": "bold cyan",
}

# Control characters and changes of writing direction are escaped, so that users' text cannot control a terminal.
_ESCAPES = {
    code: chr(code).encode("unicode_escape").decode()
    for code in (*range(32), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A), 0xFFFE, 0xFFFF)
}

Span = tuple[str, str]  # text, style


class Line(NamedTuple):
    """One line of a text report.

    `hang` is its hanging indent: on a terminal, a long line wraps to column `indent + hang`. With None it never wraps.
    """

    spans: tuple[Span, ...]
    indent: int = 0
    hang: int | None = 0

    def __str__(self) -> str:
        return " " * self.indent + "".join(text for text, _ in self.spans)


BLANK = Line(())


def visible(text: str) -> str:
    """`text` with its control characters written as escapes."""
    return text.translate(_ESCAPES)


def line(*spans: str | Span, indent: int = 0, hang: int | None = 0) -> Line:
    styled = ((span, "") if isinstance(span, str) else span for span in spans)
    return Line(tuple((visible(text), style) for text, style in styled), indent, hang)


def badge(word: str) -> Span:
    """A severity or a verdict, in its colour."""
    return word, STYLES[word]


def detail(label: str, *spans: str | Span, indent: int = 2) -> Line:
    """`label: text`, wrapped so that the text stays in one column."""
    prefix = f"{label}: "
    return line((prefix, "dim"), *spans, indent=indent, hang=len(prefix))


def code(text: str, indent: int) -> Iterator[Line]:
    """Lines that the user may copy, so they never wrap."""
    return (line(row, indent=indent if row else 0, hang=None) for row in text.splitlines())


def headline(finding: Finding, indent: int = 0) -> Line:
    """`file:line:column: severity rule operator: message`."""
    subject = f" {finding.operator}" if finding.operator else ""
    spans = (
        location_prefix(finding),
        badge(finding.severity),
        f" {finding.rule}",
        (subject, "bold"),
        f": {finding.message}",
    )
    return line(*spans, indent=indent, hang=4)


def location_prefix(finding: Finding) -> str:
    """`file:line: `, or nothing if the finding has no line."""
    return f"{finding.location}: " if finding.location and finding.location.line else ""


def gap_lines(gaps: Iterable[Gap]) -> Iterator[Line]:
    for gap in gaps:
        where = f"{gap.location}: " if gap.location else ""
        yield line(where, ("unresolved", STYLES["unknown"]), f": {gap.reason}", hang=4)


def tally(findings: Iterable[Finding], unresolved: int = 0) -> str:
    """`2 errors, 1 warning, 3 notes`, or `no findings`."""
    totals = Counter(finding.severity for finding in findings)
    nouns = {"error": "error", "warning": "warning", "info": "note"}
    counts = [count(totals[level], nouns[level]) for level in SEVERITIES if totals[level]] or ["no findings"]
    if unresolved:
        counts.append(f"{unresolved:,} unresolved")
    return ", ".join(counts)
