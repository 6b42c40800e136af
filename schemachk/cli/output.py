"""Writes to standard output and standard error, either of which may be closed, full or broken."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TextIO

from schemachk.errors import Error, os_reason
from schemachk.report.lines import Line


def show(lines: Iterable[Line], stream: TextIO) -> None:
    stream.write(text_for(stream, lines))


def text_for(stream: TextIO, lines: Iterable[Line]) -> str:
    """In colour and wrapped for a terminal. In a pipe it is neither, so that each line can be searched for."""
    if stream.isatty() or os.environ.get("FORCE_COLOR"):
        from schemachk.report.screen import draw

        return draw(lines, stream)
    return "".join(f"{line}\n" for line in lines)


def write_stdout(text: str) -> None:
    """Write and flush. A reader that stops early, such as `head`, is not an error."""
    try:
        if text:
            sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        # Otherwise Python tries the write again at exit, and prints a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise Error(f"cannot write to standard output: {os_reason(error)}") from error


def prepare_streams() -> None:
    """Make the standard streams of this process safe to use, whatever it was started with."""
    # Fill each closed descriptor, or the next file that is opened would get its number. Each `open` takes the lowest
    # free one. Standard output is filled with a read-only file, so that writing a result still fails.
    if sys.stdin is None:
        os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)
    if sys.stdout is None:
        sys.stdout = _null_stream(os.O_RDONLY)
    if sys.stderr is None:
        sys.stderr = _null_stream(os.O_WRONLY)
    else:
        sys.stderr = _FailureIgnoringStream(sys.stderr.buffer, sys.stderr.encoding, line_buffering=True)


def _null_stream(flags: int) -> TextIO:
    descriptor = os.open(os.devnull, flags)
    os.set_inheritable(descriptor, True)
    return open(descriptor, "w", encoding="utf-8", closefd=False)


class _FailureIgnoringStream(io.TextIOWrapper):
    """Standard error. There is nowhere to report a failure of it, and that must not change the exit status."""

    def write(self, text: str) -> int:
        with suppress(OSError):
            super().write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            super().flush()

    def close(self) -> None:
        """Leave the buffer open: it belongs to `sys.__stderr__`."""
