"""Writes reports to the standard streams."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TextIO

from schemachk.report.lines import Line


def show(lines: Iterable[Line], stream: TextIO) -> None:
    """In a pipe nothing is folded or coloured, so that each line can be searched for."""
    if stream.isatty() or os.environ.get("FORCE_COLOR"):
        from schemachk.report.screen import draw

        draw(lines, stream)
    else:
        stream.write("".join(f"{line}\n" for line in lines))
