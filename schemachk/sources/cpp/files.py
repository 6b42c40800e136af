"""A C++ file as pieces, each with the `#if` branches that it stands in; and the headers that it includes."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from schemachk.domain.declarations import Condition
from schemachk.sources.cpp.lexer import Chunk, chunks, find_words
from schemachk.sources.trees import Tree, beside

Branch = tuple[Condition, ...]

MAX_DIRECTIVES = 25_000
_KEPT_CONDITIONS = 64  # of those around a piece, so that memory stays linear
_WORD = re.compile(r"\w*")
_STRING_CONSTANT = re.compile(
    r"""const(?:expr)?\s[\w\s:*&]{0,80}?\b(\w{1,200})\s{0,80}(?:\[ ?\]\s{0,80})?[={(]\s{0,200}(R?"[^;]*)"""
)


class Piece(NamedTuple):
    """Code, or a `define`, `undef` or `include`. `branch` holds the conditions that it needs, outermost first."""

    kind: str | None
    text: str
    line: int
    branch: Branch

    @property
    def name(self) -> str:
        """That of the macro that it defines."""
        return _leading_word(self.text)

    def within(self, outer: Branch) -> Piece:
        return self._replace(branch=(*outer, *self.branch))


def _leading_word(text: str) -> str:
    match = _WORD.match(text)
    return match[0] if match else ""


class CppFile:
    """Branches that no build takes, such as `#if 0`, are left out. `is_cut` says that it has too many directives."""

    def __init__(self, path: str, data: bytes, defines: Mapping[str, str]) -> None:
        self.path = path
        self.data = data
        parts = list(islice(chunks(data.decode("utf-8-sig", errors="replace")), 2 * MAX_DIRECTIVES + 2))
        self.is_cut = len(parts) > MAX_DIRECTIVES and sum(part.kind is not None for part in parts) > MAX_DIRECTIVES
        self.pieces = list(_pieces(parts[:MAX_DIRECTIVES] if self.is_cut else parts, dict(defines)))
        self._starts: dict[tuple[str, ...], dict[Piece, list[int]]] = {}

    def starts(self, words: tuple[str, ...]) -> dict[Piece, list[int]]:
        """For each piece of code that has any of these words, where the statements with them start."""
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
    def includes(self) -> list[str]:
        return [piece.text for piece in self.pieces if piece.kind == "include"]

    def has_constant(self, name: str) -> bool:
        return name.encode() in self.data and name in self.constants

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
    for match in find_words(code, words):
        end = max(code.rfind(mark, searched, match.start()) for mark in ";{}")
        if end >= 0 or not searched:
            yield end + 1
        searched = match.end()


class _Conditional(NamedTuple):
    """An open `#if`: what holds in its present branch and in any later one. None where no build gets there."""

    here: Branch | None
    later: Branch | None


def _pieces(parts: list[Chunk], known: dict[str, str | None]) -> Iterator[Piece]:
    """`known` holds the value of each macro so far, or None where that depends on the build."""
    stack = [_Conditional((), None)]
    for (kind, text, line), following in zip(parts, [*parts[1:], parts[-1]], strict=True):
        branch = stack[-1].here
        if kind in ("if", "ifdef", "ifndef"):
            # An include guard, or a default that the build may replace.
            is_guard = kind == "ifndef" and following.kind == "define" and _leading_word(following.text) == text
            stack.append(_enter(branch, True if is_guard and text not in known else _test(kind, text, known)))
        elif kind in ("elif", "elifdef", "elifndef", "else") and len(stack) > 1:
            stack[-1] = _enter(stack[-1].later, kind == "else" or _test(kind.removeprefix("el"), text, known))
        elif kind == "endif" and len(stack) > 1:
            stack.pop()
        elif branch is not None and kind in (None, "define", "undef", "include", "import"):
            if kind in ("define", "undef"):
                name = _leading_word(text)
                known[name] = text.removeprefix(name).strip() if kind == "define" and not branch else None
            yield Piece("include" if kind == "import" else kind, text, line, branch)


def _enter(outer: Branch | None, test: Condition | bool) -> _Conditional:
    if outer is None:
        return _Conditional(None, None)
    if isinstance(test, bool):
        return _Conditional(outer, None) if test else _Conditional(None, outer)
    outer = outer[-_KEPT_CONDITIONS:]
    return _Conditional((*outer, test), (*outer, (test[0], not test[1])))


def _test(kind: str, text: str, known: Mapping[str, str | None]) -> Condition | bool:
    """Its outcome where the file and the configuration decide it, and else the test in one spelling."""
    text = "".join(re.sub(r"defined\s+(\w+)", r"defined(\1)", text).split())
    text = {"ifdef": f"defined({text})", "ifndef": f"!defined({text})"}.get(kind, text)
    if re.fullmatch(r"(0|false)&&[^|]*|[^|]*&&(0|false)", text):
        return False
    simple = re.fullmatch(r"(!?)\(?(defined\()?(\w+)\)*", text)
    if simple is None:
        return text, True
    holds, asks_defined, name = not simple[1], simple[2], simple[3]
    value = known.get(name) or name
    if asks_defined:
        return holds if known.get(name) is not None else (f"defined({name})", holds)
    if value.isdigit() or value in ("true", "false"):
        return holds == (value.strip("0") not in ("", "false"))
    return name, holds


class Project:
    """The C++ files of one tree. `parsed` is shared between trees."""

    def __init__(self, tree: Tree, defines: Mapping[str, str], parsed: dict[tuple[str, bytes], CppFile]) -> None:
        self._tree = tree
        self._defines = defines
        self._parsed = parsed
        self._headers: dict[CppFile, list[CppFile]] = {}
        self._included: dict[tuple[str, str], CppFile | None] = {}

    def file(self, path: str, data: bytes) -> CppFile:
        if (path, data) not in self._parsed:
            self._parsed[path, data] = CppFile(path, data, self._defines)
        return self._parsed[path, data]

    def reach(self, *files: CppFile) -> list[CppFile]:
        """These files, then the headers of the project that they include, at any depth, nearest first."""
        reached = list(files)
        seen = set(files)
        for file in reached:
            if file not in self._headers:
                self._headers[file] = [header for name in file.includes if (header := self.included(file, name))]
            for header in self._headers[file]:
                if header not in seen:
                    seen.add(header)
                    reached.append(header)
        return reached

    def included(self, file: CppFile, written: str) -> CppFile | None:
        key = file.path.rpartition("/")[0], written
        if key not in self._included:
            found = ((path, self._tree.read(path)) for path in self._places(file.path, written))
            self._included[key] = next((self.file(path, data) for path, data in found if data is not None), None)
        return self._included[key]

    def _places(self, path: str, written: str) -> Iterator[str]:
        """The build's include path is not known, so the nearest file whose path ends in that name is taken."""
        name = written[1:-1]
        if written.startswith('"'):
            yield beside(path, name)
        namesakes = self._by_name.get(posixpath.basename(name), ())
        matching = [other for other in namesakes if f"/{other}".endswith(f"/{name}")]
        yield from sorted(matching, key=lambda other: -len(posixpath.commonprefix([path, other])))
        if written.startswith('"'):
            yield from (beside(path, f"{'../' * up}{sub}{name}") for up in range(4) for sub in ("", "include/"))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in sorted(self._tree.paths):
            paths.setdefault(path.rpartition("/")[2], []).append(path)
        return paths
