"""Draws lines on a terminal, in colour and folded to its width."""

from __future__ import annotations

from collections.abc import Iterable
from textwrap import TextWrapper
from typing import TextIO

from rich.console import Console
from rich.segment import Segment, Segments

from schemachk.report.lines import Line


def draw(lines: Iterable[Line], stream: TextIO) -> None:
    console = Console(file=stream)
    width = console.width
    segments = [
        Segment(text, console.get_style(style) if style else None)
        for line in lines
        for text, style in _fold(line, width)
    ]
    with console.capture() as capture:
        console.print(Segments(segments), crop=False)
    stream.write(capture.get())


def _fold(line: Line, width: int) -> Iterable[tuple[str, str]]:
    """The line's spans, with a break and an indent in place of the spaces at which it folds."""
    whole = "".join(text for text, _ in line.spans)
    margin = " " * (line.indent + (line.hang or 0))
    rows = [whole]
    if line.hang is not None and line.indent + len(whole) > width:
        wrapper = TextWrapper(width, " " * line.indent, margin, break_long_words=False, break_on_hyphens=False)
        rows = [row.strip(" ") for row in wrapper.wrap(whole)]
    end = 0
    for number, row in enumerate(rows):
        start = whole.index(row, end)
        end = start + len(row)
        yield (margin if number else " " * (line.indent + start)), ""
        offset = 0
        for text, style in line.spans:
            if part := text[max(0, start - offset) : max(0, end - offset)]:
                yield part, style
            offset += len(text)
        yield "\n", ""
