"""Finds the functions, variables and type aliases that a C++ file declares outside any function."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from schemachk.sources.cpp.conditionals import Branch, Piece
from schemachk.sources.cpp.lexer import LITERAL, breaks

# The names of the namespaces and classes around a statement, outermost first.
Scope = tuple[str, ...]

# `using namespace` declares no name, so those statements are listed under this one.
USING_NAMESPACE = "using namespace"

_BRACKET_OR_END = re.compile(rf"{LITERAL}|[;{{}}()]")
_BRACE = re.compile(rf"{LITERAL}|[{{}}]")
_FIRST_COLUMN = re.compile(r"\n\S")
_OPENS_A_SCOPE = re.compile(r'\b(inline\s+namespace|namespace|struct|class|extern\s*"C(?:\+\+)?")([^()=]*)\Z')
_TEMPLATE_HEAD = re.compile(r"\btemplate\s*<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>")
_PARAMETERS = re.compile(r"\([^()]*(?:\([^()]*\)[^()]*)*\)")
_DECLARED_NAME = re.compile(r"\b(\w+)\s*(?:[(\[]|\Z)")
_USING_NAMESPACE = re.compile(r"\busing\s+namespace\b")
_LONGEST_SCOPE_HEAD = 400
_LONGEST_HEAD = 20_000
_MAX_SCOPE_DEPTH = 64


class TopLevelStatement(NamedTuple):
    """One statement. `parts` has its text up to the `body` in braces: several parts if a directive interrupts it."""

    parts: tuple[Piece, ...]
    body: str = ""
    scope: Scope = ()

    @property
    def head(self) -> str:
        return "\n".join(part.text for part in self.parts)

    @property
    def line(self) -> int:
        return self.parts[0].line


class Outline(NamedTuple):
    """The top-level statements of a file, in order and by the names that they declare. Members of classes count too."""

    statements: list[TopLevelStatement]
    by_name: dict[str, list[TopLevelStatement]]
    scopes: set[Scope]


def outline(pieces: Iterable[Piece]) -> Outline:
    reader = _StatementReader()
    for piece in pieces:
        if piece.kind is None:
            reader.read(piece)
    by_name: dict[str, list[TopLevelStatement]] = {}
    for statement in reader.statements:
        for name in _declared_names(statement.head[-_LONGEST_HEAD:]):
            by_name.setdefault(name, []).append(statement)
    return Outline(reader.statements, by_name, reader.scopes)


def _declared_names(head: str) -> Iterable[str]:
    """May have too many names, such as those of macros, but no declared one is missing."""
    if "using" in head and _USING_NAMESPACE.search(head):
        return [USING_NAMESPACE]
    bare = _PARAMETERS.sub("()", _TEMPLATE_HEAD.sub(" ", head) if "template" in head else head)
    return dict.fromkeys(_DECLARED_NAME.findall(bare.partition("=")[0]))


class _Nesting(NamedTuple):
    """What is open at one point: namespaces and classes, the braces of a body, and the parentheses of a head."""

    scopes: tuple[Scope, ...] = ((),)
    braces: int = 0
    parentheses: int = 0


class _OpenIf(NamedTuple):
    """The nesting `before` an `#if`, and the open braces after each of its branches so far."""

    before: _Nesting
    braces_after: tuple[int, ...] = ()


class _StatementReader:
    """Reads every `#if` branch in one pass. Each branch starts with the nesting that its `#if` had."""

    def __init__(self) -> None:
        self.statements: list[TopLevelStatement] = []
        self.scopes: set[Scope] = set()
        self._scopes, self._braces, self._parentheses = _Nesting()
        self._branch: Branch = ()
        self._open_ifs: list[_OpenIf] = []
        self._parts: list[Piece] = []
        self._body: list[str] = []
        self._next_in_first_column = 0

    def read(self, piece: Piece) -> None:
        self._enter(piece.branch)
        text, line = piece.text, piece.line
        start = self._next_in_first_column = 0
        while start < len(text):
            end = self._read_body(text, start) if self._braces else self._read_head(piece._replace(line=line), start)
            line += breaks(text[start:end])
            start = end

    def _enter(self, branch: Branch) -> None:
        pairs = list(zip(branch, self._branch, strict=False))
        shared = next((depth for depth, (new, old) in enumerate(pairs) if new != old), len(pairs))
        is_else = shared < len(pairs) and branch[shared][0] == self._branch[shared][0]
        while len(self._open_ifs) > (shared + 1 if is_else else shared):
            self._end_if(self._open_ifs.pop())
        if is_else:
            before, braces_after = self._open_ifs[-1]
            self._open_ifs[-1] = _OpenIf(before, (*braces_after[-_MAX_SCOPE_DEPTH:], self._braces))
            if self._braces and not before.braces:
                self._finish()
            self._scopes, self._braces, self._parentheses = before
        now = _OpenIf(_Nesting(self._scopes, self._braces, self._parentheses))
        self._open_ifs += [now] * (len(branch) - len(self._open_ifs))
        self._branch = branch

    def _end_if(self, ended: _OpenIf) -> None:
        """If only one branch opens a block within a function, a later `#if` closes it. So that branch counts."""
        after = (self._braces, *ended.braces_after)
        if ended.before.braces and all(after):
            self._braces = max(after, key=lambda braces: abs(braces - ended.before.braces))

    def _read_body(self, text: str, start: int) -> int:
        end = len(text)
        for match in _BRACE.finditer(text, self._skip_indented_body(text, start)):
            if match[0] == "{":
                self._braces += 1
            elif match[0] == "}":
                # Macros can leave braces unbalanced. One in the first column ends the function anyway.
                self._braces = 0 if text[match.start() - 1] == "\n" else self._braces - 1
                if not self._braces:
                    end = match.end()
                    break
        self._body.append(text[start:end])
        if not self._braces:
            self._finish()
        return end

    def _skip_indented_body(self, text: str, start: int) -> int:
        """Most bodies are indented up to their last brace. Returns its offset, so that the others need not be read."""
        if start < self._next_in_first_column:
            return start
        found = _FIRST_COLUMN.search(text, start)
        end = self._next_in_first_column = found.end() - 1 if found else len(text)
        if not text.startswith("}", end):
            return start
        return end if self._braces + text.count("{", start, end) - text.count("}", start, end) == 1 else start

    def _read_head(self, piece: Piece, start: int) -> int:
        """`piece` has the line of the offset `start`. Returns the offset after the symbol that ends the head."""
        for match in _BRACKET_OR_END.finditer(piece.text, start):
            symbol = match[0]
            if symbol == "(":
                self._parentheses += 1
            elif symbol == ")":
                self._parentheses = max(self._parentheses - 1, 0)
            elif symbol == ";" or (symbol in ("{", "}") and not self._parentheses):
                self._add_part(piece, piece.text[start : match.start()])
                self._end_head(symbol)
                return match.end()
        self._add_part(piece, piece.text[start:])
        return len(piece.text)

    def _add_part(self, piece: Piece, text: str) -> None:
        if code := text.lstrip():
            self._parts.append(Piece(None, code, piece.line + breaks(text[: -len(code)]), piece.branch))

    def _end_head(self, symbol: str) -> None:
        self._parentheses = 0
        if symbol == ";":
            self._finish()
        elif symbol == "}":
            self._scopes, self._parts = self._scopes[:-1] or ((),), []
        elif (names := _opened_scope(" ".join(part.text for part in self._parts[-8:]))) is None:
            self._braces, self._body = 1, ["{"]
        else:
            outer = self._scopes[-1]
            scope = (*outer, *names)[:_MAX_SCOPE_DEPTH]
            self.scopes.update(scope[:depth] for depth in range(len(outer) + 1, len(scope) + 1))
            self._scopes, self._parts = (*self._scopes[-_MAX_SCOPE_DEPTH:], scope), []

    def _finish(self) -> None:
        if self._parts:
            self.statements.append(TopLevelStatement(tuple(self._parts), "\n".join(self._body), self._scopes[-1]))
        self._parts, self._body = [], []


def _opened_scope(head: str) -> Scope | None:
    """What a brace after `head` adds to the scope, or None if it opens a body. An unnamed namespace adds nothing."""
    head = head[-_LONGEST_SCOPE_HEAD:].rstrip()
    if head.endswith(")"):
        return None
    opening = _OPENS_A_SCOPE.search(_TEMPLATE_HEAD.sub(" ", head) if "template" in head else head)
    if opening is None:
        return None
    if opening[1] == "namespace":
        return tuple(re.findall(r"\w+", opening[2]))
    if opening[1] in ("struct", "class"):
        names = re.findall(r"\w+", re.split(r"\bfinal\b|<|(?<!:):(?!:)", opening[2])[0])
        return (names[-1] if names else "unnamed class",)
    return ()
