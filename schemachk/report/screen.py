"""Draws lines for a terminal, in colour and wrapped to its width."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable, Iterator
from textwrap import TextWrapper
from typing import TextIO

from rich.console import Console
from rich.segment import Segment, Segments

from schemachk.report.lines import Line, Span

_USUAL_WIDTH = 80
_SENSIBLE_WIDTHS = range(10, 10_000)
_UNBREAKABLE = re.compile(r"`[^`]*`|<\d+ unchanged>")
_MAX_UNBROKEN = 32


def make_console(stream: TextIO) -> Console:
    """Rich would use any number in COLUMNS, and prints nothing at a width of 0."""
    columns, rows = shutil.get_terminal_size()
    return Console(file=stream, width=columns if columns in _SENSIBLE_WIDTHS else _USUAL_WIDTH, height=rows or 25)


def draw(lines: Iterable[Line], stream: TextIO) -> str:
    """The text to write to `stream`, with the escape codes that it supports."""
    console = make_console(stream)
    segments = [
        Segment(text, console.get_style(style) if style else None)
        for line in lines
        for text, style in _wrap(line, console.width)
    ]
    with console.capture() as capture:
        console.print(Segments(segments), crop=False)
    return capture.get()


def _wrap(line: Line, width: int) -> Iterator[Span]:
    """The spans of the line, with a line break and an indent wherever it has to wrap."""
    whole = "".join(text for text, _ in line.spans)
    margin = " " * (line.indent + (line.hang or 0))
    rows = [whole]
    if line.hang is not None and line.indent + len(whole) > width:
        wrapper = TextWrapper(width, " " * line.indent, margin, break_long_words=False, break_on_hyphens=False)
        whole = _UNBREAKABLE.sub(lambda code: _unbroken(code[0], width - len(margin)), whole)
        rows = [row.strip(" ") for row in wrapper.wrap(whole)]
    end = 0
    for number, row in enumerate(rows):
        start = whole.index(row, end)
        end = start + len(row)
        yield (margin if number else " " * (line.indent + start)), ""
        yield from _slice(line.spans, start, end)
        yield "\n", ""


def _unbroken(code: str, room: int) -> str:
    """Keeps short code on one line, and also a command to copy. The result is only measured, and never printed."""
    is_command = code.startswith("`schemachk ") and len(code) < room
    return code.replace(" ", "_") if is_command or len(code) <= _MAX_UNBROKEN else code


def _slice(spans: Iterable[Span], start: int, end: int) -> Iterator[Span]:
    """The characters from `start` to `end` of the joined spans, with their styles."""
    offset = 0
    for text, style in spans:
        if part := text[max(0, start - offset) : max(0, end - offset)]:
            yield part, style
        offset += len(text)
