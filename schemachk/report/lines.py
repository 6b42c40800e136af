"""A report for people, as styled lines. Whatever they hold is text: none of it is read as markup."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from schemachk.results.finding import SEVERITIES, Finding
from schemachk.text import count

if TYPE_CHECKING:
    from schemachk.domain.operators import Gap

# The styles are Rich's. Each word is a severity or a verdict.
STYLES = {
    **dict.fromkeys(("error", "incompatible", "failed"), "bold red"),
    **dict.fromkeys(("warning", "unknown", "links"), "bold yellow"),
    **dict.fromkeys(("compatible", "passed"), "bold green"),
    "info": "bold cyan",
}

# Control characters and changes of writing direction in a user's names must not drive the terminal.
_VISIBLE = {
    code: chr(code).encode("unicode_escape").decode()
    for code in (*range(32), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A), 0xFFFE, 0xFFFF)
}

Span = tuple[str, str]  # text, style


class Line(NamedTuple):
    """On a terminal, a line that is too long continues at `indent + hang`. With `hang` None it is never folded."""

    spans: tuple[Span, ...]
    indent: int = 0
    hang: int | None = 0

    def __str__(self) -> str:
        return " " * self.indent + "".join(text for text, _ in self.spans)


BLANK = Line(())


def visible(text: str) -> str:
    return text.translate(_VISIBLE)


def line(*spans: str | Span, indent: int = 0, hang: int | None = 0) -> Line:
    styled = ((span, "") if isinstance(span, str) else span for span in spans)
    return Line(tuple((visible(text), style) for text, style in styled), indent, hang)


def badge(word: str) -> Span:
    return word, STYLES[word]


def detail(label: str, *spans: str | Span, indent: int = 2) -> Line:
    """`label: text`, folded so that the text stays in one column."""
    prefix = f"{label}: "
    return line((prefix, "dim"), *spans, indent=indent, hang=len(prefix))


def code(text: str, indent: int) -> Iterator[Line]:
    """Lines to be copied, so never folded."""
    return (line(row, indent=indent if row else 0, hang=None) for row in text.splitlines())


def headline(finding: Finding, indent: int = 0) -> Line:
    """`file:line:column: severity rule operator: message`."""
    place = f"{finding.location}: " if finding.location and finding.location.line else ""
    subject = f" {finding.operator}" if finding.operator else ""
    spans = (place, badge(finding.severity), f" {finding.rule}", (subject, "bold"), f": {finding.message}")
    return line(*spans, indent=indent, hang=4)


def gap_lines(gaps: Iterable[Gap]) -> Iterator[Line]:
    for gap in gaps:
        yield line(f"{gap.location}: " if gap.location else "", ("unresolved", STYLES["unknown"]), f": {gap.reason}")


def tally(findings: Iterable[Finding], unresolved: int = 0) -> str:
    """`2 errors, 1 warning, 3 notes`, or `no findings`."""
    totals = Counter(finding.severity for finding in findings)
    counts = (count(totals[level], level.replace("info", "note")) for level in SEVERITIES if totals[level])
    return (", ".join(counts) or "no findings") + f", {unresolved:,} unresolved" * bool(unresolved)
