"""An index of the statements in a Python file that set or change each name."""

from __future__ import annotations

import ast
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from schemachk.sources.python.modules import MUTATING_METHODS

Enclosing = tuple[ast.AST, ...]  # the functions and classes around a node, outermost first
Position = tuple[int, int]  # line and column

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class NameBinding(NamedTuple):
    """One statement that sets or changes a name.

    `parts` are the nodes that decide the new value. `guards` are the tests and loops that the statement is in.
    `replaces` is False if the old value survives, as with `+=` or `append`.
    """

    parts: tuple[ast.AST, ...]
    guards: tuple[ast.AST, ...]
    enclosing: Enclosing
    position: Position
    replaces: bool
    is_in_loop: bool


class _Context(NamedTuple):
    enclosing: Enclosing = ()
    guards: tuple[ast.AST, ...] = ()
    is_in_loop: bool = False


class BindingIndex:
    """The bindings of one module. An attribute, such as `self.schema`, is indexed as `.schema`.

    The bodies of the functions for which `is_needed` is false are left out.
    """

    def __init__(self, tree: ast.Module, is_needed: Callable[[ast.stmt], bool] = lambda _: True) -> None:
        self._is_needed = is_needed
        self._bindings: dict[str, list[NameBinding]] = {}
        self._by_owner: dict[str, dict[ast.AST | None, list[NameBinding]]] = {}
        self._local_names: set[tuple[ast.AST, str]] = set()
        self._outer_names: set[tuple[ast.AST, str]] = set()  # declared `global` or `nonlocal`
        self._starts: list[Position] = []
        self._statements: list[tuple[ast.stmt, Enclosing]] = []
        self._add_all(tree.body, _Context())

    def statement_at(self, position: Position) -> tuple[ast.stmt, Enclosing]:
        """The innermost statement at this position."""
        return self._statements[max(bisect_right(self._starts, position) - 1, 0)]

    def lookup(self, name: str, enclosing: Enclosing = (), position: Position | None = None) -> list[NameBinding]:
        """The bindings that can give `name` its value at this position."""
        if name.startswith(".") or name == "*":
            return self._bindings.get(name, [])
        if name not in self._by_owner:
            groups = self._by_owner[name] = {}
            for binding in self._bindings.get(name, ()):
                groups.setdefault(self._owner(name, binding.enclosing), []).append(binding)
        found = self._by_owner[name].get(self._owner(name, enclosing), [])
        if position is None:
            return found
        # Within one function, a later statement matters only in a loop, and a plain assignment hides earlier ones.
        reaching: list[NameBinding] = []
        for binding in found:
            is_here = binding.enclosing == enclosing
            if is_here and binding.position < position and binding.replaces and not binding.guards:
                reaching = [each for each in reaching if each.enclosing != enclosing]
            if not is_here or binding.position < position or binding.is_in_loop:
                reaching.append(binding)
        return reaching

    def _owner(self, name: str, enclosing: Enclosing) -> ast.AST | None:
        """The function or class that the name is local to. None for a global."""
        for scope in reversed(enclosing):
            is_visible = scope is enclosing[-1] or not isinstance(scope, ast.ClassDef)
            if is_visible and (scope, name) in self._local_names and (scope, name) not in self._outer_names:
                return scope
        return None

    def _add_all(self, body: Sequence[ast.stmt], context: _Context) -> None:
        for statement in body:
            decorators = getattr(statement, "decorator_list", None)
            start = (decorators[0].lineno, 0) if decorators else (statement.lineno, statement.col_offset)
            self._starts.append(start)
            self._statements.append((statement, context.enclosing))
            self._add(statement, start, context)

    def _add(self, node: ast.stmt, start: Position, context: _Context) -> None:
        match node:
            case ast.Assign(targets):
                for target in targets:
                    self._bind_target(target, (node,), start, context)
            case ast.AnnAssign(target):
                self._bind_target(target, (node,), start, context)
            case ast.AugAssign(target):
                self._bind_target(target, (node,), start, context, replaces=False)
            case ast.Expr(ast.Call(ast.Attribute(container, method))) if method in MUTATING_METHODS:
                self._bind_target(ast.Subscript(container, container), (node,), start, context)
            case ast.Import(aliases) | ast.ImportFrom(names=aliases):
                for alias in aliases:
                    one = ast.Import([alias]) if isinstance(node, ast.Import) else _only(node, alias)
                    self._bind(alias.asname or alias.name.partition(".")[0], (one,), start, context)
            case ast.Global(names) | ast.Nonlocal(names) if context.enclosing:
                self._outer_names.update((context.enclosing[-1], name) for name in names)
            case _ if isinstance(node, _DEFINITIONS):
                self._bind(node.name, (node,), start, context)
                inner = _Context((*context.enclosing, node))
                if not isinstance(node, ast.ClassDef):
                    if not self._is_needed(node):
                        return
                    for name, default in _parameters(node.args):
                        self._bind(name, (default,) if default else (), start, inner)
                self._add_all(node.body, inner)
            case ast.For(target, items) | ast.AsyncFor(target, items):
                inner = _Context(context.enclosing, (*context.guards, items), is_in_loop=True)
                self._bind_target(target, (target,), start, inner._replace(guards=(items,), is_in_loop=False))
                self._add_all([*node.body, *node.orelse], inner)
            case ast.If(test) | ast.While(test):
                is_in_loop = context.is_in_loop or isinstance(node, ast.While)
                self._add_all(node.body, _Context(context.enclosing, (*context.guards, test), is_in_loop))
                self._add_all(node.orelse, _Context(context.enclosing, (*context.guards, test, ast.Not()), is_in_loop))
            case ast.With(managers) | ast.AsyncWith(managers):
                for manager in managers:
                    if manager.optional_vars:
                        self._bind_target(manager.optional_vars, (manager,), start, context)
                self._add_all(node.body, context)
            case ast.Match(subject, cases):
                for case in cases:
                    self._add_all(case.body, context._replace(guards=(*context.guards, subject, case.pattern)))
            case _ if hasattr(node, "handlers"):  # `try`, with `except` or `except*`
                inner = context._replace(guards=(*context.guards, ast.Pass()))
                for child in ast.iter_child_nodes(node):
                    if isinstance(child, ast.stmt | ast.ExceptHandler):
                        self._add_all([child] if isinstance(child, ast.stmt) else child.body, inner)

    def _bind_target(
        self, target: ast.expr, parts: tuple[ast.AST, ...], start: Position, context: _Context, replaces: bool = True
    ) -> None:
        is_item = isinstance(target, ast.Subscript)
        while isinstance(target, ast.Subscript | ast.Starred):
            target = target.value
        if isinstance(target, ast.Tuple | ast.List):
            for element in target.elts:
                self._bind_target(element, parts, start, context)
        elif isinstance(target, ast.Attribute):
            self._record(f".{target.attr}", parts, start, context, replaces=False)
        elif isinstance(target, ast.Name) and is_item:
            self._record(target.id, parts, start, context, replaces=False)
        elif isinstance(target, ast.Name):
            self._bind(target.id, parts, start, context, replaces)

    def _bind(
        self, name: str, parts: tuple[ast.AST, ...], start: Position, context: _Context, replaces: bool = True
    ) -> None:
        self._record(name, parts, start, context, replaces)
        if context.enclosing:
            self._local_names.add((context.enclosing[-1], name))
            if isinstance(context.enclosing[-1], ast.ClassDef):
                self._record(f".{name}", parts, start, context, replaces)

    def _record(
        self, name: str, parts: tuple[ast.AST, ...], start: Position, context: _Context, replaces: bool
    ) -> None:
        binding = NameBinding(parts, context.guards, context.enclosing, start, replaces, context.is_in_loop)
        self._bindings.setdefault(name, []).append(binding)


def _only(node: ast.ImportFrom, alias: ast.alias) -> ast.ImportFrom:
    """The import of one name. The other names in the statement do not affect it."""
    return ast.ImportFrom(node.module, [alias], node.level)


def _parameters(arguments: ast.arguments) -> Iterator[tuple[str, ast.expr | None]]:
    """Each parameter's name and default."""
    positional = [*arguments.posonlyargs, *arguments.args]
    first_default = len(positional) - len(arguments.defaults)
    for index, parameter in enumerate(positional):
        yield parameter.arg, arguments.defaults[index - first_default] if index >= first_default else None
    for parameter, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        yield parameter.arg, default
    for rest in (arguments.vararg, arguments.kwarg):
        if rest is not None:
            yield rest.arg, None
