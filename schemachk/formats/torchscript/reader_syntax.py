"""Parses saved TorchScript as Python, a part at a time: a syntax tree takes 250 times the size of its text."""

from __future__ import annotations

import ast
import re
import string
from collections.abc import Iterator, Mapping

from schemachk.containers import OverLimit, require_within

MAX_DECLARATION_PUNCTUATION = 1_500_000
MAX_STATEMENT_BYTES = 2 << 20
MAX_STATEMENT_PUNCTUATION = 400_000
_PART_BYTES = 32 << 10

# TorchScript allows some names that are keywords in Python. This is added to them, so that the code parses.
KEYWORD_SUFFIX = "__keyword"

_KEYWORD = re.compile(r"\b(?:async|await|except|finally|from|lambda|nonlocal|try|yield)\b")
_ESCAPE = re.compile(r"\\.")
_PUNCTUATION = (string.punctuation.replace("_", "") + "\n").encode()


def count_punctuation(text: str) -> int:
    """Line ends count too. Each makes about one node of a syntax tree, so this predicts its cost better than size."""
    data = text.encode()
    return len(data) - len(data.translate(None, _PUNCTUATION))


class Code:
    """The parsed code of one model.

    `declarations` holds the classes and functions of each module, without the bodies of functions, which `statements`
    parses on demand. `unreadable` names the modules in which something could not be parsed.
    """

    def __init__(self, sources: Mapping[str, str]) -> None:
        self.unreadable: set[str] = set()
        self.declarations: dict[str, list[ast.stmt]] = {}
        self._bodies: dict[ast.stmt, tuple[str, list[str]]] = {}
        outlines = {module: _outline(source) for module, source in sources.items()}
        size = sum(count_punctuation(outline) for outline, _ in outlines.values())
        require_within(size, MAX_DECLARATION_PUNCTUATION, "punctuation marks in the declarations of its code")
        for module, (outline, bodies) in outlines.items():
            self.declarations[module] = self._parse(module, outline)
            for outer in self.declarations[module]:
                for node in outer.body if isinstance(outer, ast.ClassDef) else [outer]:
                    if isinstance(node, ast.FunctionDef) and node.body[0].lineno in bodies:
                        self._bodies[node] = module, bodies[node.body[0].lineno]

    def statements(self, function: ast.FunctionDef) -> Iterator[ast.stmt]:
        if function not in self._bodies:  # it is within another function, and was parsed with that
            yield from function.body
            return
        module, lines = self._bodies.pop(function)
        for part in _parts(lines):
            text = "\n".join(["if _:", *part])  # the `if` lets the lines keep their indent
            require_within(
                count_punctuation(text), MAX_STATEMENT_PUNCTUATION, "punctuation marks in one statement of its code"
            )
            for block in self._parse(module, text):
                yield from block.body if isinstance(block, ast.If) else [block]

    def _parse(self, module: str, text: str) -> list[ast.stmt]:
        try:
            return ast.parse(text).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self.unreadable.add(module)
            return []


def _outline(source: str) -> tuple[str, dict[int, list[str]]]:
    """The source with `pass` in place of each function's body, and the lines of each body by the line of its `pass`."""
    # The content of strings does not matter, so escapes that Python would refuse are replaced.
    source = _KEYWORD.sub(rf"\g<0>{KEYWORD_SUFFIX}", _ESCAPE.sub("_", source))
    outline: list[str] = []
    bodies: dict[int, list[str]] = {}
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
    return "\n".join(outline), bodies


def _parts(lines: list[str]) -> Iterator[list[str]]:
    """Splits the lines of a function into groups of whole statements, each small enough to parse at once."""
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
