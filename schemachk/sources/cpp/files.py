"""One C++ file, with its macros, includes and string constants."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from hashlib import sha256
from itertools import islice

from schemachk.sources.cache.notes import Answer, NotedFiles
from schemachk.sources.cpp.conditionals import Piece, pieces_of
from schemachk.sources.cpp.jinja import Template, is_template, without_jinja_comments
from schemachk.sources.cpp.lexer import chunks, find_words
from schemachk.sources.cpp.outline import Outline, outline
from schemachk.sources.cpp.stray_defs import DefCall, def_calls
from schemachk.sources.encodings import is_unmarked_utf16

MAX_DIRECTIVES = 25_000
_STRING_CONSTANT = re.compile(
    r"""const(?:expr)?\s[\w\s:*&]{0,80}?\b(\w{1,200})\s{0,80}(?:\[ ?\]\s{0,80})?[={(]\s{0,200}(R?"[^;]*)"""
)
_STRING_FOLLOWS = re.compile(r'\s*(?:\[ ?\]\s*)?[={(]\s*R?"')


class CppFile:
    """A C++ file. It is read and split into pieces on first use. What is `_noted` is kept in the cache.

    `digest` is a hash of all that its pieces depend on.
    """

    def __init__(self, path: str, files: NotedFiles, defines: Mapping[str, str]) -> None:
        self.path = path
        self._files = files
        self._defines = defines
        self._starts: dict[tuple[str, ...], dict[Piece, list[int]]] = {}
        self.digest = self._noted("digest", lambda: sha256(ascii(defines).encode() + self.data).hexdigest())

    @cached_property
    def data(self) -> bytes:
        return self._files.tree.read(self.path) or b""

    @property
    def pieces(self) -> list[Piece]:
        return self._split[0]

    @property
    def is_truncated(self) -> bool:
        """Whether it has too many directives to be read to its end."""
        return self._split[1]

    @cached_property
    def _split(self) -> tuple[list[Piece], bool]:
        text = self.data.decode("utf-8-sig", errors="replace")
        text = without_jinja_comments(text) if is_template(text) else text
        parts = list(islice(chunks(text), 2 * MAX_DIRECTIVES + 2))
        is_truncated = len(parts) > MAX_DIRECTIVES and sum(part.kind is not None for part in parts) > MAX_DIRECTIVES
        return list(pieces_of(parts[:MAX_DIRECTIVES] if is_truncated else parts, dict(self._defines))), is_truncated

    def _noted(self, question: str, work_out: Callable[[], Answer]) -> Answer:
        return self._files.noted(self.path, question, work_out)

    @property
    def includes(self) -> list[str]:
        return self._noted("includes", lambda: [piece.text for piece in self.pieces if piece.kind == "include"])

    @property
    def is_template(self) -> bool:
        return self._noted("is a template", lambda: is_template(self.data.decode("utf-8-sig", errors="replace")))

    @property
    def is_unmarked_utf16(self) -> bool:
        return self._noted("is unmarked UTF-16", lambda: is_unmarked_utf16(self.data))

    @property
    def def_lines(self) -> list[int]:
        return self._noted("lines of def calls", lambda: [call.line for call in self.def_calls])

    def mentions(self, word: str) -> bool:
        return self._noted(f"mentions {word}", lambda: word.encode() in self.data)

    def macros_with(self, words: Sequence[str]) -> list[str]:
        """The names of its macros whose text has any of `words`."""
        return self._noted("macros with " + "|".join(words), lambda: self._find_macros_with(words))

    def _find_macros_with(self, words: Sequence[str]) -> list[str]:
        all_text = "\n".join(piece.text for piece in self.pieces if piece.kind == "define")
        if not all_text or not (present := [word for word in words if word in all_text]):
            return []
        return [
            name
            for name, pieces in self.macros.items()
            if name and any(word in piece.text for piece in pieces for word in present)
        ]

    def starts(self, words: tuple[str, ...]) -> dict[Piece, list[int]]:
        """The offsets, in each piece of code, of the statements that contain any of `words`."""
        if words not in self._starts:
            found = ((piece, list(_statements(piece.text, words))) for piece in self.pieces if piece.kind is None)
            self._starts[words] = {piece: offsets for piece, offsets in found if offsets}
        return self._starts[words]

    @cached_property
    def macros(self) -> dict[str, list[Piece]]:
        found: dict[str, list[Piece]] = {}
        for piece in self.pieces:
            if piece.kind == "define":
                found.setdefault(piece.name, []).append(piece)
        return found

    @cached_property
    def outline(self) -> Outline:
        return outline(self.pieces)

    @cached_property
    def template(self) -> Template:
        return Template(self.data.decode(errors="replace"))

    @cached_property
    def def_calls(self) -> list[DefCall]:
        return def_calls(self.pieces)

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
