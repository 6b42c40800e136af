"""One C++ file, with its macros, includes and string constants."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from hashlib import sha256
from itertools import islice

from schemachk.sources.cpp.conditionals import Piece, pieces_of
from schemachk.sources.cpp.jinja import Template, is_template, without_jinja_comments
from schemachk.sources.cpp.lexer import chunks, find_words
from schemachk.sources.cpp.outline import Outline, outline
from schemachk.sources.cpp.stray_defs import DefCall, def_calls

MAX_DIRECTIVES = 25_000
_STRING_CONSTANT = re.compile(
    r"""const(?:expr)?\s[\w\s:*&]{0,80}?\b(\w{1,200})\s{0,80}(?:\[ ?\]\s{0,80})?[={(]\s{0,200}(R?"[^;]*)"""
)
_STRING_FOLLOWS = re.compile(r'\s*(?:\[ ?\]\s*)?[={(]\s*R?"')


class CppFile:
    """A C++ file, split into pieces. `is_truncated` means that it has too many directives to be read to its end."""

    def __init__(self, path: str, data: bytes, defines: Mapping[str, str]) -> None:
        self.path = path
        self.data = data
        self._defines = defines
        text = data.decode("utf-8-sig", errors="replace")
        self.is_template = is_template(text)
        text = without_jinja_comments(text) if self.is_template else text
        parts = list(islice(chunks(text), 2 * MAX_DIRECTIVES + 2))
        self.is_truncated = (
            len(parts) > MAX_DIRECTIVES and sum(part.kind is not None for part in parts) > MAX_DIRECTIVES
        )
        self.pieces = list(pieces_of(parts[:MAX_DIRECTIVES] if self.is_truncated else parts, dict(defines)))
        self._starts: dict[tuple[str, ...], dict[Piece, list[int]]] = {}

    def starts(self, words: tuple[str, ...]) -> dict[Piece, list[int]]:
        """The offsets, in each piece of code, of the statements that contain any of `words`."""
        if words not in self._starts:
            found = ((piece, list(_statements(piece.text, words))) for piece in self.pieces if piece.kind is None)
            self._starts[words] = {piece: offsets for piece, offsets in found if offsets}
        return self._starts[words]

    @cached_property
    def digest(self) -> str:
        """A hash of all that its pieces depend on."""
        return sha256(ascii(self._defines).encode() + self.data).hexdigest()

    @cached_property
    def macros(self) -> dict[str, list[Piece]]:
        found: dict[str, list[Piece]] = {}
        for piece in self.pieces:
            if piece.kind == "define":
                found.setdefault(piece.name, []).append(piece)
        return found

    @cached_property
    def macro_texts(self) -> dict[str, str]:
        """The text of all definitions of each macro."""
        return {name: "\n".join(piece.text for piece in pieces) for name, pieces in self.macros.items()}

    @cached_property
    def all_macro_text(self) -> str:
        return "\n".join(piece.text for piece in self.pieces if piece.kind == "define")

    @cached_property
    def outline(self) -> Outline:
        return outline(self.pieces)

    @cached_property
    def template(self) -> Template:
        return Template(self.data.decode(errors="replace"))

    @cached_property
    def def_calls(self) -> list[DefCall]:
        return def_calls(self.pieces)

    @cached_property
    def includes(self) -> list[str]:
        return [piece.text for piece in self.pieces if piece.kind == "include"]

    def has_constant(self, name: str) -> bool:
        """Finding all constants is slow, so first some use of the name must be followed by a string."""
        if name.encode() not in self.data:
            return False
        rests = (rest for piece in self.pieces for rest in piece.text.split(name)[1:])
        return any(map(_STRING_FOLLOWS.match, rests)) and name in self.constants

    @cached_property
    def constants(self) -> dict[str, str | None]:
        """The initialiser of each string constant, or None for a name that is declared twice."""
        found: dict[str, str | None] = {}
        for piece in self.pieces:
            for name, value in _STRING_CONSTANT.findall(piece.text) if piece.kind is None else ():
                found[name] = None if name in found else value
        return found


def _statements(code: str, words: tuple[str, ...]) -> Iterator[int]:
    searched = 0
    for word_start, word_end in find_words(code, words):
        end = max(code.rfind(symbol, searched, word_start) for symbol in ";{}")
        if end >= 0 or not searched:
            yield end + 1
        searched = word_end
