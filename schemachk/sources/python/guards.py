"""Tells whether Python code first makes sure that an operator, or a recent enough torch, is there."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable

# Tests for an attribute or for a version, as in `hasattr(ops, "crop")` or `torch_version_at_least("2.5")`.
_PROBE = re.compile(r"hasattr|getattr|\bdir\(|_jit_get|_dispatch_has|(?i:version|torch_?\d|torch_(?:ge|gt|le|lt|at)_)")
# A flag or a function from another file, whose name says that it may be such a test.
_PROBE_NAME = re.compile(r"(?i)^_*(?:has|have|supports?)_|_(?:available|supported|exists)$")
_MAX_HOPS = 3

# The code that gives a name its value. It is empty for a local variable, and None for a name from another file.
Definitions = Callable[[str], Iterable[ast.AST] | None]


def is_probe(test: ast.AST, definitions: Definitions, hops: int = _MAX_HOPS) -> bool:
    """Whether `test` asks what torch has, itself or through the flags and functions that it uses."""
    names = set()
    for node in ast.walk(test):
        if isinstance(node, ast.Try):  # a function that tries something and returns whether it worked
            return True
        if isinstance(node, ast.Attribute) and _PROBE.search(node.attr):
            return True
        if isinstance(node, ast.Name):
            names.add(node.id)
    for name in names:
        if _PROBE.search(f"{name}("):
            return True
        code = definitions(name)
        if code is None and _PROBE_NAME.search(name):
            return True
        if hops and any(is_probe(part, definitions, hops - 1) for part in code or ()):
            return True
    return False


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


def may_leave(node: ast.stmt) -> bool:
    """Whether a branch of this `if` or `try` ends the function or skips the test, so that it guards what follows."""
    handlers = getattr(node, "handlers", None)
    bodies = (
        [handler.body for handler in handlers] if handlers else [getattr(node, part) for part in ("body", "orelse")]
    )
    return any(body and _leaves(body[-1]) for body in bodies)


def _leaves(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(_, name) | ast.Name(name))):
            return name in ("skip", "skipTest", "xfail", "exit")
    return isinstance(node, ast.Return | ast.Raise | ast.Continue | ast.Break)
