"""Tells whether Python code first makes sure that an operator, or a recent enough torch, is there."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from schemachk.sources.python.bindings import Enclosing

# Tests for an attribute or for a version, as in `hasattr(ops, "crop")` or `torch_version_at_least("2.5")`.
_PROBE = re.compile(r"hasattr|getattr|\bdir\(|_jit_get|_dispatch_has|(?i:version|torch_?\d|torch_(?:ge|gt|le|lt|at)_)")
# A flag or a function from another file, whose name says that it may be such a test.
_PROBE_NAME = re.compile(r"(?i)^_*(?:has|have|supports?)_|_(?:available|supported|exists)$")
_MAX_HOPS = 3
_MAX_FUNCTION_LINES = 40  # a longer function does some real work

# The code that gives a name its value in some scope. It is None for a name from another file.
Definitions = Callable[[str, "Enclosing"], Iterable[ast.AST] | None]


class Probes:
    """Recognises the tests in one file that ask what torch has, directly or through flags and functions."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        # With `functools.cache`, this object would refer to itself, and keep the syntax tree until a collection.
        self._probe_names: dict[tuple[str, Enclosing, int], bool] = {}
        self._outline = cache(_outline)

    def includes(self, test: ast.AST, enclosing: Enclosing, hops: int = _MAX_HOPS) -> bool:
        is_probe, names = self._outline(test)
        return is_probe or any(self._is_probe_name(name, enclosing, hops) for name in names)

    def _is_probe_name(self, name: str, enclosing: Enclosing, hops: int) -> bool:
        if (key := (name, enclosing, hops)) not in self._probe_names:
            self._probe_names[key] = self._follow(*key)
        return self._probe_names[key]

    def _follow(self, name: str, enclosing: Enclosing, hops: int) -> bool:
        code = self._definitions(name, enclosing)
        if code is None:
            return _PROBE_NAME.search(name) is not None
        # From a definition on, only globals are followed. A function's own variables are in its code already.
        return hops > 0 and any(self.includes(part, (), hops - 1) for part in code)


def _outline(code: ast.AST) -> tuple[bool, set[str]]:
    """Whether a probe is written out in the code, and the names that it uses."""
    is_function = isinstance(code, ast.FunctionDef | ast.AsyncFunctionDef)
    if isinstance(code, ast.ClassDef) or (is_function and _length(code) > _MAX_FUNCTION_LINES):
        return False, set()
    nodes = list(ast.walk(code))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    words = "( ".join([*names, *(node.attr for node in nodes if isinstance(node, ast.Attribute)), ""])
    # A `try` is in a function that tries something, and returns whether it worked.
    return mentions_probe(words) or any(isinstance(node, ast.Try) for node in nodes), names


def _length(node: ast.AST) -> int:
    return int(getattr(node, "end_lineno", 0) - getattr(node, "lineno", 0))


def mentions_probe(text: str) -> bool:
    """A quick test of source text, for a probe that is written out in it."""
    return _PROBE.search(text) is not None


def expects_failure(manager: ast.expr) -> bool:
    """Whether it is `pytest.raises(...)` or one of its relatives in `unittest`."""
    match manager:
        case ast.Call(ast.Attribute(_, name) | ast.Name(name)):
            return name == "raises" or name.startswith("assertRaises")
    return False


def swallows_errors(manager: ast.expr) -> bool:
    match manager:
        case ast.Call(ast.Attribute(_, "suppress") | ast.Name("suppress")):
            return True
    return expects_failure(manager)


def may_leave(node: ast.If) -> bool:
    """Whether a branch ends the function or skips the test, so that the `if` guards what follows it."""
    return any(body and _leaves(body[-1]) for body in (node.body, node.orelse))


def _leaves(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(_, name) | ast.Name(name))):
            return name in ("skip", "skipTest", "xfail", "exit")
    return isinstance(node, ast.Return | ast.Raise | ast.Continue | ast.Break)
