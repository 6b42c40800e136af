"""Finds `def` calls that are outside every known library block, so that they are reported and not lost.

Examples are a block opened by a macro from another project, and a helper that takes the library as `auto&`.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from schemachk.sources.cpp.conditionals import Piece
from schemachk.sources.cpp.lexer import LITERAL, PARENTHESES, breaks, find_words

# A quick test on the bytes: a `def` call whose first string goes on after a name, as a schema does.
MAY_HAVE_STRAY_DEFS = re.compile(rb"""def\s*\(\s*(?:[\w:]+\(\s*)?(?:R"|"[\w:.]*(?:[({$@]|"\s*["+]))""")

_BINDINGS = ("PYBIND11_MODULE", "PYBIND11_EMBEDDED_MODULE", "NB_MODULE")
_WORDS = ("TORCH_LIBRARY", *_BINDINGS, ".def(", ".def (", ">def(", ".op(", " def<")
_LONGEST_ARGUMENT = 20_000
_SCHEMA_START = re.compile(r'\s*(?:[\w:]+\(\s*)?(?:R"\w*\(|")\s*([\w:.]*)(\(?)')


class DefCall(NamedTuple):
    """A call of a method named `def` or `op`, whose arguments start at the offset `start` of `code`."""

    line: int
    code: str
    start: int

    @property
    def argument(self) -> str:
        """The text of the first argument."""
        depth = 0
        end = min(len(self.code), self.start + _LONGEST_ARGUMENT)
        for match in re.compile(rf"{LITERAL}|[(),;]").finditer(self.code, self.start, end):
            if match[0] == ";" or (depth == 0 and match[0] in (",", ")")):
                return self.code[self.start : match.start()]
            depth += PARENTHESES.get(match[0], 0)
        return self.code[self.start : end]

    @property
    def name(self) -> str | None:
        """The operator's name, with `*` for an unknown end. None if the argument does not look like a schema."""
        start = _SCHEMA_START.match(self.argument)
        if start is None or not re.search(r'\)[\s"]*->', self.argument):
            return None
        return start[1] if start[2] else f"{start[1]}*"


def def_calls(pieces: list[Piece]) -> list[DefCall]:
    """All such calls, except those in a pybind11 or nanobind module."""
    calls = []
    is_in_bindings = False
    for piece in pieces:
        line, counted = piece.line, 0
        for start, end in find_words(piece.text, _WORDS) if piece.kind is None else ():
            word = piece.text[start:end]
            if word in _BINDINGS or word == "TORCH_LIBRARY":
                is_in_bindings = word in _BINDINGS
            elif not is_in_bindings:
                line, counted = line + breaks(piece.text[counted:start]), start
                calls.append(DefCall(line, piece.text, end))
    return calls
