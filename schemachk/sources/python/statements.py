"""Runs statements. Where a test cannot be decided, both branches run."""

from __future__ import annotations

import ast
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from schemachk.domain.declarations import Condition
from schemachk.sources.python.expressions import STAR_IMPORTS, Expressions, unpack
from schemachk.sources.python.folding import items_of
from schemachk.sources.python.values import (
    UNBOUND,
    UNKNOWN,
    Arguments,
    External,
    Function,
    FunctionNode,
    Lazy,
    Namespace,
    Object,
    Scope,
    Value,
    either,
    force,
    is_constant,
    truth,
)

_IDLE_LOOP_LENGTH = 64  # a longer loop is unrolled only if it registers
_TRIES: tuple[type[ast.Try], ...] = (ast.Try, getattr(ast, "TryStar", ast.Try))  # the second is from Python 3.11


class Block:
    """The body of one module or call, as it runs. `results` are what it may return."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.results: list[Value] = []
        self.globals: set[str] = set()
        self.replaced: list[dict[str, Value]] = []  # for each open branch, the bindings that it has overwritten

    def bind(self, name: str, value: Value) -> None:
        scope = self.scope
        while name in self.globals and scope.parent is not None:
            scope = scope.parent
        if self.replaced and scope is self.scope:
            self.replaced[-1].setdefault(name, scope.names.get(name, UNBOUND))
        scope.names[name] = value


class Statements(Expressions):
    conditions: tuple[Condition, ...] = ()

    @abstractmethod
    def find_module(self, scope: Scope, name: str, level: int) -> Namespace | External: ...

    @abstractmethod
    def note_function(self, function: Function) -> None: ...

    def run(self, body: Iterable[ast.stmt], block: Block) -> bool:
        """Whether the code after it can be reached."""
        outer = self.conditions
        try:
            return all(self._run(node, block) for node in body)
        finally:
            self.conditions = outer

    def _run(self, node: ast.stmt, block: Block) -> bool:
        self.step()
        scope = block.scope
        match node:
            case ast.Expr(value) | ast.Assert(value) if scope.module.is_hot(node):
                self.evaluate(value, scope)
            case ast.Assign(targets, value):
                self._assign(targets, self.defer(value, scope), block)
            case ast.AnnAssign(target, _, value) if value is not None:
                self._assign([target], self.defer(value, scope), block)
            case ast.AugAssign(target, kind, value):
                self._assign(
                    [target], self.defer(ast.copy_location(ast.BinOp(target, kind, value), node), scope), block
                )
            case ast.Import() | ast.ImportFrom():
                self._import(node, block)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                block.bind(node.name, self._decorated(node, self.make_function(node, scope), scope))
            case ast.ClassDef():
                block.bind(node.name, self._decorated(node, self._class(node, scope), scope))
            case ast.If():
                return self._if(node, block)
            case _ if isinstance(node, _TRIES):
                return self._try(node, block)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node, block)
            case ast.Match(subject, cases):
                self.run_hot([subject], scope)
                for case in cases:
                    self._alternatives((f"case at line {case.pattern.lineno}", True), case.body, [], block)
            case ast.With(items) if any(_expects_failure(item.context_expr) for item in items):
                pass  # what a test expects torch to refuse is no operator, and no mistake
            case ast.With(items, body) | ast.AsyncWith(items, body):
                for item in items:
                    self._assign(filter(None, [item.optional_vars]), self.defer(item.context_expr, scope), block)
                # A context manager may swallow an exception.
                return self.run(body, block) or isinstance(body[-1], ast.Raise)
            case ast.Global(names):
                block.globals.update(names)
            case ast.Return(value):
                block.results.append(value and self.defer(value, scope))
                return False
            case ast.Raise() | ast.Continue() | ast.Break():
                return False
        return True

    def _assign(self, targets: Iterable[ast.expr], value: Value, block: Block) -> None:
        scope = block.scope
        for target in targets:
            for name, part in unpack(target, value):
                bound = Lazy(partial(_unless_mutated, name, part, scope))
                block.bind(name, _in_branch(scope.find(name), bound, block) if name in block.globals else bound)
            if isinstance(target, ast.Attribute) and isinstance(target.value, ast.Name):
                owner = scope.find(target.value.id)
                if isinstance(owner, Object):
                    bound = Lazy(partial(_unless_mutated, target.attr, value, scope))
                    owner.attributes[target.attr] = _in_branch(owner.attributes.get(target.attr), bound, block)

    def _import(self, node: ast.Import | ast.ImportFrom, block: Block) -> None:
        scope = block.scope
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                block.bind(alias.asname or name, Lazy(partial(self.find_module, scope, name, 0)))
                continue
            module = Lazy(partial(self.find_module, scope, node.module or "", node.level))
            if alias.name == "*":
                scope.names[STAR_IMPORTS] = (module, *scope.find(STAR_IMPORTS, ()))
            else:
                block.bind(alias.asname or alias.name, Lazy(partial(self._imported, module, alias.name)))

    def _imported(self, module: Lazy, name: str) -> Value:
        return self.attribute(module.get(), name)

    def make_function(self, node: FunctionNode, scope: Scope) -> Function:
        parameters = node.args
        positional = [*parameters.posonlyargs, *parameters.args]
        given = [
            *zip(positional[::-1], parameters.defaults[::-1], strict=False),
            *zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True),
        ]
        function = Function(node, scope, {part.arg: self.defer(default, scope) for part, default in given if default})
        self.note_function(function)
        return function

    def _decorated(self, node: FunctionNode | ast.ClassDef, value: Value, scope: Scope) -> Value:
        """A decorator that registers nothing is taken to keep the signature, as `functools.wraps` does."""
        for decorator in reversed(node.decorator_list):
            if scope.module.is_hot(decorator):
                value = self.call(self.evaluate(decorator, scope), Arguments([value], {}), decorator, scope)
        return value

    def _class(self, node: ast.ClassDef, scope: Scope) -> Value:
        def make() -> Object:
            inner = Block(Scope(scope.module, scope))
            self.run(node.body, inner)
            return Object(inner.scope.names, [self.defer(base, scope) for base in node.bases], is_class=True)

        return make() if scope.module.is_hot(node) else Lazy(make)

    def _if(self, node: ast.If, block: Block) -> bool:
        module = block.scope.module
        # At the top of a module, a test that guards no registration is not worth reading other modules for.
        is_idle = block.scope.parent is None and not module.is_hot(node)
        holds = None if is_idle else truth(self.evaluate(node.test, block.scope))
        if holds is not None:
            return self.run(node.body if holds else node.orelse, block)
        body = [each for each in node.body if not _is_only_a_hint(each, node.test)]
        return self._alternatives((f"{module.path}:{node.lineno}", True), body, node.orelse, block)

    def _try(self, node: ast.Try, block: Block) -> bool:
        if not node.handlers:
            goes_on = self.run(node.body, block)
        else:
            # The handlers run one after another, less those that only leave, which would hide the rest.
            handlers = [each for each in node.handlers if not _only_leaves(each, block)] or node.handlers
            rescue = [statement for handler in handlers for statement in handler.body]
            succeeds = (f"{block.scope.module.path}:{node.lineno}", True)
            goes_on = self._alternatives(succeeds, [*node.body, *node.orelse], rescue, block)
        return self.run(node.finalbody, block) and goes_on

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, block: Block) -> None:
        scope = block.scope
        is_worth_it = scope.parent is not None or scope.module.is_hot(node)
        items = items_of(self.evaluate(node.iter, scope)) if isinstance(node, ast.For) and is_worth_it else None
        if items and len(items) > _IDLE_LOOP_LENGTH and not scope.module.is_hot(node):
            items = None
        if isinstance(node, ast.For) and items and not any(isinstance(part, ast.Break) for part in ast.walk(node)):
            for item in items:
                self._assign([node.target], item, block)
                self.run(node.body, block)
        else:
            # It may run any number of times, so nothing that it sets is known, before or after.
            stored = [part for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]
            self._assign(stored, UNKNOWN, block)
            if scope.module.is_hot(node) or scope.parent is not None:
                self.run_hot([node.test] if isinstance(node, ast.While) else [], scope)
                self.run(node.body, block)
                self._assign(stored, UNKNOWN, block)
        self.run(node.orelse, block)

    def _alternatives(self, condition: Condition, one: list[ast.stmt], other: list[ast.stmt], block: Block) -> bool:
        opposite = condition[0], not condition[1]
        reached = []
        for holds, body in ((condition, one), (opposite, other)):
            with self._branch(holds, block) as bindings:
                if self.run(body, block):
                    reached.append((holds, bindings))
        for name in {name: None for _, bindings in reached for name in bindings}:
            before = block.scope.find(name, UNBOUND)
            values = [value for _, bindings in reached if (value := bindings.get(name, before)) is not UNBOUND]
            block.bind(name, values[0] if len(values) == 1 else Lazy(partial(either, *values)))
        if len(reached) == 1:  # an early exit guards all that follows
            self.conditions += (reached[0][0],)
        return bool(reached)

    @contextmanager
    def _branch(self, condition: Condition, block: Block) -> Iterator[dict[str, Value]]:
        """Afterwards the names are as before, and the dictionary holds what the branch bound."""
        bindings: dict[str, Value] = {}
        outer, names = self.conditions, block.scope.names
        self.conditions += (condition,)
        block.replaced.append({})
        try:
            yield bindings
        finally:
            self.conditions = outer
            for name, before in block.replaced.pop().items():
                bindings[name] = names.pop(name)
                if before is not UNBOUND:
                    names[name] = before


def _in_branch(before: Value, value: Value, block: Block) -> Value:
    """A global or an attribute outlives the branch that sets it, so a flag such as "is registered" stays undecided."""

    def merged() -> Value:
        return UNKNOWN if isinstance(force(value), bool) and force(before) is not force(value) else value

    return Lazy(merged) if block.replaced else value


def _is_only_a_hint(statement: ast.stmt, test: ast.expr) -> bool:
    """A constant under `if TYPE_CHECKING` does not exist at run time, where `__getattr__` gives the real value."""
    match test, statement:
        case ast.Name(name) | ast.Attribute(_, name), ast.AnnAssign(value=value) | ast.Assign(value=value):
            return name == "TYPE_CHECKING" and isinstance(value, ast.Constant)
    return False


def _expects_failure(manager: ast.expr) -> bool:
    match manager:
        case ast.Call(ast.Attribute(_, name) | ast.Name(name)):
            return name == "raises" or name.startswith("assertRaises")
    return False


def _only_leaves(handler: ast.ExceptHandler, block: Block) -> bool:
    return isinstance(handler.body[-1], ast.Raise) and not any(map(block.scope.module.is_hot, handler.body))


def _unless_mutated(name: str, value: Value, scope: Scope) -> Value:
    value = force(value)
    if scope.parent is None and name in scope.module.rebound and is_constant(value):
        return UNKNOWN
    return UNKNOWN if isinstance(value, list | dict) and name in scope.module.mutated else value
