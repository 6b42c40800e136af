"""Runs statements. If a test cannot be decided, both branches are run."""

from __future__ import annotations

import ast
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from schemachk.domain.declarations import Condition
from schemachk.sources.python.expressions import STAR_IMPORTS, ExpressionEvaluator, unpack
from schemachk.sources.python.folding import items_of
from schemachk.sources.python.guards import expects_failure
from schemachk.sources.python.values import (
    UNBOUND,
    UNKNOWN,
    CallArguments,
    ClassOrInstance,
    External,
    FunctionNode,
    Lazy,
    ProjectFunction,
    ProjectModule,
    PythonScope,
    Value,
    either,
    force,
    is_constant,
    truth,
)

_MAX_COLD_LOOP_LENGTH = 64  # a longer loop is unrolled only if it is hot
_TRIES: tuple[type[ast.Try], ...] = (ast.Try, getattr(ast, "TryStar", ast.Try))  # the second is from Python 3.11
_TRANSPARENT_DECORATORS = ("staticmethod", "no_grad", "inference_mode", "disable", "compile", "wraps")


class Frame:
    """The state of one running module or call. `results` are the values that it may return."""

    def __init__(self, scope: PythonScope) -> None:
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


class StatementRunner(ExpressionEvaluator):
    """The part of the interpreter that runs statements. `conditions` are the undecided branches that it is in.

    `is_tried` is set inside a `try` that would catch the error if torch refused a registration.
    """

    conditions: tuple[Condition, ...] = ()
    is_tried = False

    @abstractmethod
    def find_module(self, scope: PythonScope, name: str, level: int) -> ProjectModule | External: ...

    @abstractmethod
    def note_function(self, function: ProjectFunction) -> None: ...

    @abstractmethod
    def is_mutated_elsewhere(self, scope: PythonScope, name: str) -> bool:
        """Whether another module changes this global list or dictionary."""

    def run(self, body: Iterable[ast.stmt], frame: Frame) -> bool:
        """Runs `body`, and returns whether the code after it can be reached."""
        outer = self.conditions
        try:
            return all(self._run(node, frame) for node in body)
        finally:
            self.conditions = outer

    def _run(self, node: ast.stmt, frame: Frame) -> bool:
        self.step()
        scope = frame.scope
        match node:
            case ast.Expr(value) | ast.Assert(value) if scope.module.hot.includes(node):
                self.evaluate(value, scope)
            case ast.Assign(targets, value):
                self._assign(targets, self.defer(value, scope), frame)
            case ast.AnnAssign(target, _, value) if value is not None:
                self._assign([target], self.defer(value, scope), frame)
            case ast.AugAssign(target, kind, value):
                self._assign(
                    [target], self.defer(ast.copy_location(ast.BinOp(target, kind, value), node), scope), frame
                )
            case ast.Import() | ast.ImportFrom():
                self._import(node, frame)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                frame.bind(node.name, self._decorated(node, self.make_function(node, scope), scope))
            case ast.ClassDef():
                frame.bind(node.name, self._decorated(node, self._class(node, scope), scope))
            case ast.If():
                return self._if(node, frame)
            case _ if isinstance(node, _TRIES):
                return self._try(node, frame)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node, frame)
            case ast.Match(subject, cases):
                self.run_hot([subject], scope)
                for case in cases:
                    self._alternatives((f"case at line {case.pattern.lineno}", True), case.body, [], frame)
            case ast.With(items) if any(expects_failure(item.context_expr) for item in items):
                pass  # a test expects torch to refuse this, so it is neither an operator nor a mistake
            case ast.With(items, body) | ast.AsyncWith(items, body):
                for item in items:
                    self._assign(filter(None, [item.optional_vars]), self.defer(item.context_expr, scope), frame)
                # A context manager may swallow an exception.
                return self.run(body, frame) or isinstance(body[-1], ast.Raise)
            case ast.Global(names):
                frame.globals.update(names)
            case ast.Return(value):
                frame.results.append(value and self.defer(value, scope))
                return False
            case ast.Raise() | ast.Continue() | ast.Break():
                return False
        return True

    def _assign(self, targets: Iterable[ast.expr], value: Value, frame: Frame) -> None:
        scope = frame.scope
        for target in targets:
            for name, part in unpack(target, value):
                bound = Lazy(partial(self._unless_mutated, name, part, scope))
                frame.bind(name, _in_branch(scope.find(name), bound, frame) if name in frame.globals else bound)
            if isinstance(target, ast.Attribute) and isinstance(target.value, ast.Name):
                owner = scope.find(target.value.id)
                if isinstance(owner, ClassOrInstance):
                    bound = Lazy(partial(self._unless_mutated, target.attr, value, scope))
                    owner.attributes[target.attr] = _in_branch(owner.attributes.get(target.attr), bound, frame)

    def _unless_mutated(self, name: str, value: Value, scope: PythonScope) -> Value:
        value, is_global = force(value), scope.parent is None
        if is_global and name in scope.module.rebound and is_constant(value):
            return UNKNOWN
        if not isinstance(value, list | dict):
            return value
        is_mutated = name in scope.module.mutated or (is_global and self.is_mutated_elsewhere(scope, name))
        return UNKNOWN if is_mutated else value

    def _import(self, node: ast.Import | ast.ImportFrom, frame: Frame) -> None:
        scope = frame.scope
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                frame.bind(alias.asname or name, Lazy(partial(self.find_module, scope, name, 0)))
                continue
            module = Lazy(partial(self.find_module, scope, node.module or "", node.level))
            if alias.name == "*":
                scope.names[STAR_IMPORTS] = (module, *scope.find(STAR_IMPORTS, ()))
            else:
                frame.bind(alias.asname or alias.name, Lazy(partial(self._imported, module, alias.name)))

    def _imported(self, module: Lazy, name: str) -> Value:
        return self.attribute(module.get(), name)

    def make_function(self, node: FunctionNode, scope: PythonScope) -> ProjectFunction:
        parameters = node.args
        positional = [*parameters.posonlyargs, *parameters.args]
        given = [
            *zip(positional[::-1], parameters.defaults[::-1], strict=False),
            *zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True),
        ]
        function = ProjectFunction(
            node, scope, {part.arg: self.defer(default, scope) for part, default in given if default}
        )
        self.note_function(function)
        return function

    def _decorated(self, node: FunctionNode | ast.ClassDef, value: Value, scope: PythonScope) -> Value:
        """A decorator that is not hot is assumed to keep the signature, as `functools.wraps` does."""
        for decorator in reversed(node.decorator_list):
            if scope.module.hot.includes(decorator):
                value = self.call(self.evaluate(decorator, scope), CallArguments([value], {}), decorator, scope)
            elif isinstance(value, ProjectFunction) and not _keeps_parameters(decorator):
                value = value.wrapped()
        return value

    def _class(self, node: ast.ClassDef, scope: PythonScope) -> Value:
        def make() -> ClassOrInstance:
            inner = Frame(PythonScope(scope.module, scope))
            self.run(node.body, inner)
            return ClassOrInstance(inner.scope.names, [self.defer(base, scope) for base in node.bases], is_class=True)

        return make() if scope.module.hot.includes(node) else Lazy(make)

    def _if(self, node: ast.If, frame: Frame) -> bool:
        module = frame.scope.module
        # Evaluating a test can load other modules. At module level, that is worth it only around hot code.
        is_irrelevant = frame.scope.parent is None and not module.hot.includes(node)
        holds = None if is_irrelevant else truth(self.evaluate(node.test, frame.scope))
        if holds is not None:
            return self.run(node.body if holds else node.orelse, frame)
        body = [each for each in node.body if not _is_for_type_checkers(each, node.test)]
        return self._alternatives((f"{module.path}:{node.lineno}", True), body, node.orelse, frame)

    def _try(self, node: ast.Try, frame: Frame) -> bool:
        if not node.handlers:
            goes_on = self.run(node.body, frame)
        else:
            # The handlers are run as one branch. One that only raises is skipped, or it would hide the later ones.
            handlers = [each for each in node.handlers if not _only_raises(each, frame)] or node.handlers
            rescue = [statement for handler in handlers for statement in handler.body]
            succeeds = (f"{frame.scope.module.path}:{node.lineno}", True)
            was_tried, self.is_tried = self.is_tried, self.is_tried or any(map(_catches_refusals, node.handlers))
            try:
                goes_on = self._alternatives(succeeds, [*node.body, *node.orelse], rescue, frame)
            finally:
                self.is_tried = was_tried
        return self.run(node.finalbody, frame) and goes_on

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, frame: Frame) -> None:
        scope = frame.scope
        is_relevant = scope.parent is not None or scope.module.hot.includes(node)
        items = items_of(self.evaluate(node.iter, scope)) if isinstance(node, ast.For) and is_relevant else None
        if items and len(items) > _MAX_COLD_LOOP_LENGTH and not scope.module.hot.includes(node):
            items = None
        if isinstance(node, ast.For) and items and not any(isinstance(part, ast.Break) for part in ast.walk(node)):
            for item in items:
                self._assign([node.target], item, frame)
                self.run(node.body, frame)
        else:
            # It may run any number of times, so nothing that it sets is known, before or after.
            stored = [part for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]
            self._assign(stored, UNKNOWN, frame)
            if scope.module.hot.includes(node) or scope.parent is not None:
                self.run_hot([node.test] if isinstance(node, ast.While) else [], scope)
                self.run(node.body, frame)
                self._assign(stored, UNKNOWN, frame)
        self.run(node.orelse, frame)

    def _alternatives(self, condition: Condition, one: list[ast.stmt], other: list[ast.stmt], frame: Frame) -> bool:
        opposite = condition[0], not condition[1]
        reached = []
        for holds, body in ((condition, one), (opposite, other)):
            with self._branch(holds, frame) as bindings:
                if self.run(body, frame):
                    reached.append((holds, bindings))
        for name in {name: None for _, bindings in reached for name in bindings}:
            before = frame.scope.find(name, UNBOUND)
            values = [value for _, bindings in reached if (value := bindings.get(name, before)) is not UNBOUND]
            frame.bind(name, values[0] if len(values) == 1 else Lazy(partial(either, *values)))
        if len(reached) == 1:  # an early exit guards all that follows
            self.conditions += (reached[0][0],)
        return bool(reached)

    @contextmanager
    def _branch(self, condition: Condition, frame: Frame) -> Iterator[dict[str, Value]]:
        """On exit, restores the variables, and fills the yielded dictionary with those that the branch set."""
        bindings: dict[str, Value] = {}
        outer, names = self.conditions, frame.scope.names
        self.conditions += (condition,)
        frame.replaced.append({})
        try:
            yield bindings
        finally:
            self.conditions = outer
            for name, before in frame.replaced.pop().items():
                bindings[name] = names.pop(name)
                if before is not UNBOUND:
                    names[name] = before


def _in_branch(before: Value, value: Value, frame: Frame) -> Value:
    """For a global or an attribute. A flag such as `is_registered` that only one branch sets becomes unknown."""

    def merged() -> Value:
        return UNKNOWN if isinstance(force(value), bool) and force(before) is not force(value) else value

    return Lazy(merged) if frame.replaced else value


def _is_for_type_checkers(statement: ast.stmt, test: ast.expr) -> bool:
    """A constant under `if TYPE_CHECKING` does not exist at run time, where `__getattr__` gives the real value."""
    match test, statement:
        case ast.Name(name) | ast.Attribute(_, name), ast.AnnAssign(value=value) | ast.Assign(value=value):
            return name == "TYPE_CHECKING" and isinstance(value, ast.Constant)
    return False


def _keeps_parameters(decorator: ast.expr) -> bool:
    match decorator.func if isinstance(decorator, ast.Call) else decorator:
        case ast.Name(name) | ast.Attribute(_, name):
            return name in _TRANSPARENT_DECORATORS
    return False


def _catches_refusals(handler: ast.ExceptHandler) -> bool:
    return handler.type is None or re.search("Exception|(Value|Type|Runtime)Error", ast.dump(handler.type)) is not None


def _only_raises(handler: ast.ExceptHandler, frame: Frame) -> bool:
    return isinstance(handler.body[-1], ast.Raise) and not any(map(frame.scope.module.hot.includes, handler.body))
