"""Parses saved TorchScript as Python, a part at a time: a syntax tree takes 250 times the size of its text."""

from __future__ import annotations

import ast
import re
import string
from collections.abc import Iterator

from schemachk.containers import OverLimit, require_within

MAX_STATEMENT_BYTES = 2 << 20
MAX_DECLARATION_BYTES = 3 << 20
MAX_TREE_MARKS = 400_000
_PART_BYTES = 32 << 10

# Appended to each name that TorchScript allows, and that is a keyword in Python.
KEYWORD_MARK = "__keyword"

_KEYWORD = re.compile(r"\b(?:async|await|except|finally|from|lambda|nonlocal|try|yield)\b")
_ESCAPE = re.compile(r"\\.")
_MARKS = (string.punctuation.replace("_", "") + "\n").encode()


def count_marks(text: str) -> int:
    """Punctuation and line ends. Each makes about one node of a syntax tree, so they tell its cost better than size."""
    data = text.encode()
    return len(data) - len(data.translate(None, _MARKS))


class Code:
    """The files of one model. `unreadable` names those of which a part could not be parsed."""

    def __init__(self) -> None:
        self.unreadable: set[str] = set()
        self._bodies: dict[ast.stmt, tuple[str, list[str]]] = {}
        self._declared_bytes = self._declared_marks = 0

    def declarations(self, file: str, source: str) -> list[ast.stmt]:
        """The file's classes and functions. Each function's body is kept as text, for `statements`."""
        # What the strings say does not matter, so their escapes go.
        source = _KEYWORD.sub(rf"\g<0>{KEYWORD_MARK}", _ESCAPE.sub("_", source))
        outline: list[str] = []
        bodies: dict[int, list[str]] = {}  # by the line of the `pass` that stands for it
        header_indent, body, margin = None, None, ""
        for line in filter(str.strip, source.replace("\r", "").split("\n")):
            if body is not None and line.startswith(margin):
                body.append(line)
                continue
            body = None
            outline.append(line)
            if line.lstrip().startswith("def "):
                header_indent = _indent(line)
            if header_indent is not None and line.endswith(":"):
                margin, header_indent = " " * (header_indent + 1), None
                outline.append(f"{margin}pass")
                body = bodies[len(outline)] = []
        self._declared_bytes += sum(map(len, outline))
        if self._declared_bytes > MAX_DECLARATION_BYTES:
            raise OverLimit(f"the declarations in its code are over the limit of {MAX_DECLARATION_BYTES >> 20} MB")
        text = "\n".join(outline)
        self._declared_marks += count_marks(text)
        require_within(self._declared_marks, MAX_TREE_MARKS, "marks in the declarations of its code")
        nodes = self._parse(file, text)
        for node in (
            inner for outer in nodes for inner in (outer.body if isinstance(outer, ast.ClassDef) else [outer])
        ):
            if isinstance(node, ast.FunctionDef) and node.body[0].lineno in bodies:
                self._bodies[node] = file, bodies[node.body[0].lineno]
        return nodes

    def statements(self, function: ast.FunctionDef) -> Iterator[ast.stmt]:
        if function not in self._bodies:  # it is within another function, and was parsed with that
            yield from function.body
            return
        file, lines = self._bodies.pop(function)
        for part in _parts(lines):
            text = "\n".join(["if _:", *part])  # the `if` lets the lines keep their indent
            require_within(count_marks(text), MAX_TREE_MARKS, "marks in one statement of its code")
            for block in self._parse(file, text):
                yield from block.body if isinstance(block, ast.If) else [block]

    def _parse(self, file: str, text: str) -> list[ast.stmt]:
        try:
            return ast.parse(text).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self.unreadable.add(file)
            return []


def _parts(lines: list[str]) -> Iterator[list[str]]:
    """Runs of whole statements."""
    start = size = 0
    for index, line in enumerate(lines):
        if size > _PART_BYTES and _indent(line) == _indent(lines[0]) and line.strip() != "else:":
            yield lines[start:index]
            start, size = index, 0
        size += len(line)
        if size > MAX_STATEMENT_BYTES:
            raise OverLimit(f"a statement in its code is over the limit of {MAX_STATEMENT_BYTES >> 20} MB")
    yield lines[start:]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))
