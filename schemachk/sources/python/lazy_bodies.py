"""Parses the long functions of a Python file only when they are needed. They are most of a file, and few matter.

The file is parsed with each such body replaced by `pass`, on the same lines. The bodies are found by their indentation,
so that can go wrong, as in a string that holds code. The tree shows it if so, and then the file is parsed again, with
those bodies left in.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

_MIN_FILE_LENGTH, _MIN_FUNCTION_LENGTH = 4000, 100
_MAX_TRIES = 2
_FUNCTION = re.compile(
    # A signature, on one line or with its closing parenthesis on a line of its own.
    r"\n( *)def \w+(?P<signature>\((?:.*|.*(?:\n\1 .*)*\n\1\).*):)"
    # Then the lines that are indented more, or that follow a backslash.
    r"\n(?P<indent>\1 +)\S.*(?:\n+\1 .*|(?<=\\)\n.*)*"
)

Functions = Mapping[int, re.Match[str]]  # by the line that each ends on
IsNeeded = Callable[[int, int], bool]  # takes the first and the last line of a function


class FunctionDef(ast.FunctionDef):
    """A function whose missing parts are parsed on first use. `errors` is the list that a syntax error is added to."""

    source: str
    errors: list[SyntaxError]

    @cached_property
    def args(self) -> ast.arguments:  # type: ignore[override]
        return self._whole.args

    @cached_property
    def returns(self) -> ast.expr | None:  # type: ignore[override]
        return self._whole.returns

    @cached_property
    def body(self) -> list[ast.stmt]:  # type: ignore[override]
        return self._whole.body

    @cached_property
    def _whole(self) -> ast.FunctionDef:
        lines_before = "\n" * (self.lineno - 2)
        try:
            return _first_function(lines_before + ("if 1:" if self.col_offset else "") + self.source)
        except SyntaxError as error:
            self.errors.append(error)
        except (ValueError, RecursionError, MemoryError):
            self.errors.append(SyntaxError("too complex"))
        return _first_function(lines_before + "\ndef unknown(): return ...")


def parse_lazily(text: str, errors: list[SyntaxError], is_needed: IsNeeded | None = None) -> ast.Module:
    """Like `ast.parse`. A syntax error in a function that is parsed later is added to `errors`.

    A caller that knows which functions it needs gets those at once. Of the others, even the signature is left out.
    """
    functions = _long_functions(text, is_needed) if len(text) >= _MIN_FILE_LENGTH else {}
    keeps_signatures = is_needed is None
    for _ in range(_MAX_TRIES):
        if not functions:
            break
        try:
            tree = _parse(_with_stubs(text, functions.values(), keeps_signatures))
        except SyntaxError:
            break
        stubs = _stubs_in(tree, functions)
        if len(stubs) == len(functions):
            for line, node in stubs.items():
                _make_lazy(node, functions[line][0], errors, keeps_signatures)
            return tree
        functions = {line: function for line, function in functions.items() if line in stubs}
    return _parse(text)


def _long_functions(text: str, is_needed: IsNeeded | None) -> Functions:
    functions = {}
    last, counted = 1, 0
    for function in _FUNCTION.finditer(text):
        start, end = function.span()
        first = last + text.count("\n", counted, start) + 1
        last, counted = first + text.count("\n", start + 1, end), end
        is_left_in = end - start < _MIN_FUNCTION_LENGTH or (is_needed and is_needed(first, last))
        if not is_left_in and _seems_whole(function[0]):
            functions[last] = function
    return functions


def _seems_whole(source: str) -> bool:
    """False if it ends inside a string, or has a backslash in a comment, which does not continue the line."""
    has_open_string = any(quote in source and source.count(quote * 3) % 2 for quote in "\"'")
    return not has_open_string and not ("\\" in source and re.search(r"#.*\\\n", source))


def _with_stubs(text: str, functions: Iterable[re.Match[str]], keeps_signatures: bool) -> str:
    parts, position = [], 0
    for function in functions:
        signature = function["signature"] if keeps_signatures else "():"
        start, end = function.start("signature"), function.end()
        line_breaks = "\n" * (text.count("\n", start, end) - signature.count("\n"))
        parts += [text[position:start], signature, line_breaks, function["indent"], "pass"]
        position = end
    return "".join([*parts, text[position:]])


def _stubs_in(tree: ast.Module, functions: Functions) -> dict[int, ast.FunctionDef]:
    stubs = {}
    pending: list[ast.AST] = [tree]
    for node in pending:
        match node:
            case ast.FunctionDef(body=[ast.Pass(lineno=line)]) if line in functions:
                stubs[line] = node
            case _ if hasattr(node, "body"):
                for block in ("body", "orelse", "handlers", "finalbody"):
                    pending += getattr(node, block, ())
    return stubs


def _make_lazy(stub: ast.FunctionDef, source: str, errors: list[SyntaxError], has_signature: bool) -> None:
    del stub.body
    if not has_signature:
        del stub.args, stub.returns
    stub.__class__ = FunctionDef
    vars(stub).update(source=source, errors=errors)


def _first_function(text: str) -> ast.FunctionDef:
    return next(node for node in ast.walk(_parse(text)) if isinstance(node, ast.FunctionDef))


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)
