"""Finds `def` calls that are outside every known library block, so that they are reported and not lost.

Examples are a block opened by a macro from another project, and a helper that takes the library as `auto&`.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from schemachk.sources.cpp.conditionals import Piece
from schemachk.sources.cpp.lexer import LITERAL, breaks

# A quick test on the bytes: a `def` call whose first string goes on after a name, as a schema does.
MAY_HAVE_STRAY_DEFS = re.compile(rb"""def\s*\(\s*(?:[\w:]+\(\s*)?(?:R"|"[\w:.]*(?:[({$@]|"\s*["+]))""")

_CALL_OR_BLOCK = re.compile(
    rf"{LITERAL}|(?:PYBIND11_\w*|NB_)MODULE\b|TORCH_LIBRARY|[.>]\s*(?:template\s+)?(?:def|op)\s*[(<]"
)
_METHOD_NAME = re.compile(r"\.\s*(?:def|op|template)\b|->def\b")
_BRACKET_OR_COMMA = re.compile(rf"{LITERAL}|[(),;]")
_SCHEMA_START = re.compile(r'\s*(?:[\w:]+\(\s*)?(?:R"\w*\(|")\s*([\w:.]*)(\(?)')


class DefCall(NamedTuple):
    """A call of a method named `def` or `op`, with the text of its first argument."""

    line: int
    argument: str

    @property
    def name(self) -> str | None:
        """The operator's name, with `*` for an unknown end. None if the argument does not look like a schema."""
        start = _SCHEMA_START.match(self.argument)
        if start is None or not re.search(r'\)[\s"]*->', self.argument):
            return None
        return start[1] if start[2] else f"{start[1]}*"


def def_calls(pieces: list[Piece], read_lines: Container[int | None]) -> Iterator[DefCall]:
    """All such calls that are not on `read_lines`, and not in a pybind11 or nanobind module."""
    if all(line in read_lines for line in _possible_lines(pieces)):
        return
    is_in_bindings = False
    for piece in pieces:
        if piece.kind is not None:
            continue
        line, counted = piece.line, 0
        for match in _CALL_OR_BLOCK.finditer(piece.text):
            if match[0].endswith("MODULE") or match[0] == "TORCH_LIBRARY":
                is_in_bindings = match[0] != "TORCH_LIBRARY"
            elif match[0][0] in ".>" and not is_in_bindings:
                line, counted = line + breaks(piece.text[counted : match.start()]), match.start()
                if line not in read_lines:
                    yield DefCall(line, _first_argument(piece.text, match.end()))


def _possible_lines(pieces: list[Piece]) -> Iterator[int]:
    """A quick search that may find too much. In most files, every line that it finds was read."""
    for piece in pieces:
        if piece.kind is None and ("def" in piece.text or ".op(" in piece.text):
            line, counted = piece.line, 0
            for match in _METHOD_NAME.finditer(piece.text):
                line, counted = line + breaks(piece.text[counted : match.start()]), match.start()
                yield line


def _first_argument(code: str, start: int) -> str:
    depth = 0
    end = min(len(code), start + 20_000)
    for match in _BRACKET_OR_COMMA.finditer(code, start, end):
        if match[0] == ";" or (depth == 0 and match[0] in (",", ")")):
            return code[start : match.start()]
        if match[0] == "(":
            depth += 1
        elif match[0] == ")":
            depth -= 1
    return code[start:end]
