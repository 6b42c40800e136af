"""Parses the long function bodies of a Python file only when they are needed. They are most of a file, and few matter.

The file is parsed with each such body replaced by `pass`, on the same lines. The bodies are found by their indentation,
so that can go wrong, as in a string that holds code. The tree shows it if so, and then the whole file is parsed.
"""

from __future__ import annotations

import ast
import re
import warnings
from functools import cached_property

_MIN_FILE_LENGTH, _MIN_BODY_LENGTH = 4000, 200
# A signature, on one line or with its closing parenthesis on a line of its own. Then the lines that are indented more.
_FUNCTION = re.compile(r"\n( *)def \w+\((?:.*|.*(?:\n\1 .*)*\n\1\).*):(\n(\1 +)\S.*(?:\n+\1 .*)*)")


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
    bodies: dict[int, str] = {}  # by the line that each ends on
    parts, end, line = [], 0, 1
    for match in _FUNCTION.finditer(text) if len(text) >= _MIN_FILE_LENGTH else ():
        body = match[2]
        if len(body) >= _MIN_BODY_LENGTH and body.count('"""') % 2 == 0 and body.count("'''") % 2 == 0:
            line += text.count("\n", end, match.end())
            parts += [text[end : match.start(2)], "\n" * body.count("\n"), match[3], "pass"]
            bodies[line], end = body, match.end()
    if not bodies:
        return _parse(text)
    try:
        tree = _parse("".join([*parts, text[end:]]))
    except SyntaxError:
        return _parse(text)
    _attach_bodies(tree, bodies, errors)
    return _parse(text) if bodies else tree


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
