"""Parses the long function bodies of a Python file only when they are needed. They are most of a file, and few matter.

The file is parsed with each such body replaced by `pass`, on the same lines. The bodies are found by their indentation,
so that can go wrong, as in a string that holds code. The tree shows it if so, and then the file is parsed again,
with those bodies left in.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable
from functools import cached_property

_MIN_FILE_LENGTH, _MIN_BODY_LENGTH = 4000, 80
_MAX_TRIES = 2
# A signature, on one line or with its closing parenthesis on a line of its own. Then the lines that are indented more,
# or that follow a backslash.
_FUNCTION = re.compile(r"\n( *)def \w+\((?:.*|.*(?:\n\1 .*)*\n\1\).*):(\n(\1 +)\S.*(?:\n+\1 .*|(?<=\\)\n.*)*)")


class FunctionDef(ast.FunctionDef):
    """A function whose body is parsed on first use. `errors` is the list that a syntax error is added to."""

    source: str
    errors: list[SyntaxError]

    @cached_property
    def body(self) -> list[ast.stmt]:  # type: ignore[override]
        lines_before = (self.end_lineno or 0) - self.source.count("\n") - 1
        try:
            (block,) = _parse("\n" * lines_before + "if 1:" + self.source).body
        except SyntaxError as error:
            self.errors.append(error)
        except (ValueError, RecursionError, MemoryError):
            self.errors.append(SyntaxError("too complex"))
        else:
            assert isinstance(block, ast.If)
            return block.body
        return [ast.copy_location(ast.Return(ast.copy_location(ast.Constant(...), self)), self)]  # an unknown result


def parse_lazily(text: str, errors: list[SyntaxError]) -> ast.Module:
    """Like `ast.parse`. A syntax error in a body that is parsed later is added to `errors`."""
    functions = _long_functions(text) if len(text) >= _MIN_FILE_LENGTH else {}
    for _ in range(_MAX_TRIES if functions else 0):
        try:
            tree = _parse(_without_bodies(text, functions.values()))
        except SyntaxError:
            break
        bodies = {line: function[2] for line, function in functions.items()}
        _attach_bodies(tree, bodies, errors)
        if not bodies:
            return tree
        functions = {line: function for line, function in functions.items() if line not in bodies}
    return _parse(text)


def _long_functions(text: str) -> dict[int, re.Match[str]]:
    """By the line that each ends on."""
    functions = {}
    line, counted = 1, 0
    for function in _FUNCTION.finditer(text):
        if len(function[2]) >= _MIN_BODY_LENGTH and _seems_whole(function[2]):
            line, counted = line + text.count("\n", counted, function.end()), function.end()
            functions[line] = function
    return functions


def _seems_whole(body: str) -> bool:
    """False if it ends inside a string, or has a backslash in a comment, which does not continue the line."""
    has_open_string = body.count('"""') % 2 or body.count("'''") % 2
    return not has_open_string and not ("\\\n" in body and re.search(r"#.*\\\n", body))


def _without_bodies(text: str, functions: Iterable[re.Match[str]]) -> str:
    parts, end = [], 0
    for function in functions:
        parts += [text[end : function.start(2)], "\n" * function[2].count("\n"), function[3], "pass"]
        end = function.end()
    return "".join([*parts, text[end:]])


def _attach_bodies(tree: ast.Module, bodies: dict[int, str], errors: list[SyntaxError]) -> None:
    """Removes from `bodies` each one whose function is found."""
    pending: list[ast.AST] = [tree]
    for node in pending:
        match node:
            case ast.FunctionDef(body=[ast.Pass(lineno=line)]) if line in bodies:
                del node.body
                node.__class__ = FunctionDef
                vars(node).update(source=bodies.pop(line), errors=errors)
            case _:
                for block in ("body", "orelse", "handlers", "finalbody"):
                    pending += getattr(node, block, ())


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)
