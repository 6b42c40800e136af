"""Evaluates expressions as far as their values can be known without running the project."""

from __future__ import annotations

import ast
import builtins
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial

from schemachk.sources.python import folding
from schemachk.sources.python.values import (
    UNBOUND,
    UNKNOWN,
    CallArguments,
    ClassOrInstance,
    External,
    FunctionNode,
    Lazy,
    Modelled,
    ProjectFunction,
    ProjectModule,
    PythonScope,
    SearchedModule,
    Unfollowed,
    Value,
    as_text,
    either,
    force,
    truth,
)
from schemachk.sources.scan_result import HOLE

MAX_STEPS = 200_000
_KERNEL_METHODS = ("impl", "register_fake", "_register_fake", "register_kernel")  # these never define an operator
STAR_IMPORTS = "*"  # a scope keeps the modules of its `from module import *` statements under this name


class TooManySteps(Exception):
    """A module took more than `MAX_STEPS` to evaluate."""


class ExpressionEvaluator(ABC):
    """The part of the interpreter that evaluates expressions. Its subclasses add statements, calls and imports."""

    steps = 0

    @abstractmethod
    def call(self, callee: Value, arguments: CallArguments, site: ast.expr, scope: PythonScope) -> Value: ...

    @abstractmethod
    def member(self, module: ProjectModule | SearchedModule, name: str) -> Value:
        """An attribute of a module. `UNKNOWN` if a module of the project has no such name."""

    @abstractmethod
    def make_function(self, node: FunctionNode, scope: PythonScope) -> ProjectFunction: ...

    @abstractmethod
    def track_define(self, method: Value, site: ast.expr, scope: PythonScope) -> Value:
        """Wraps a `define` method that is used as a value, to see whether it is ever called."""

    def step(self) -> None:
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise TooManySteps

    def defer(self, node: ast.expr, scope: PythonScope) -> Value:
        """Evaluates hot code now. Other code becomes a `Lazy`, which keeps the current values of its names."""
        if isinstance(node, ast.Constant):
            return self.evaluate(node, scope)
        if isinstance(node, ast.Name) and (binding := scope.find(node.id, UNBOUND)) is not UNBOUND:
            return binding
        is_a_name = isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and node.attr != "define")
        if scope.module.hot.includes(node) and not is_a_name:
            return self.evaluate(node, scope)
        used = {name: scope.find(name, UNBOUND) for name in scope.module.names_in(node)}
        frozen = PythonScope(scope.module, scope, {name: value for name, value in used.items() if value is not UNBOUND})
        return Lazy(lambda: self.evaluate(node, frozen))

    def evaluate(self, node: ast.expr, scope: PythonScope) -> Value:
        self.step()
        match node:
            case ast.Constant(value):
                if isinstance(value, int):
                    return folding.bounded(value)
                return value if value is None or isinstance(value, str | float) else UNKNOWN
            case ast.Name(name):
                return self._name(name, scope)
            case ast.Attribute(owner, name):
                member = self.attribute(self.evaluate(owner, scope), name)
                return self.track_define(member, node, scope) if name == "define" else member
            case ast.Call():
                return self.call(self._callee(node.func, scope), self._arguments(node, scope), node, scope)
            case ast.JoinedStr(parts):
                return folding.bounded("".join(as_text(self.evaluate(part, scope)) for part in parts))
            case ast.FormattedValue(inner, conversion, None) if conversion in (-1, ord("s")):
                return self.evaluate(inner, scope)
            case ast.BinOp(left, kind, right):
                return folding.binary(kind, self.evaluate(left, scope), self.evaluate(right, scope))
            case ast.UnaryOp(ast.Not(), operand):
                holds = truth(self.evaluate(operand, scope))
                return UNKNOWN if holds is None else not holds
            case ast.UnaryOp(ast.USub(), operand):
                number = self.evaluate(operand, scope)
                return -number if isinstance(number, int | float) else UNKNOWN
            case ast.Compare(left, [kind], [right]):
                return folding.compare(kind, self.evaluate(left, scope), self.evaluate(right, scope))
            case ast.BoolOp():
                return self._boolean(node, scope)
            case ast.IfExp(test, body, orelse):
                holds = truth(self.evaluate(test, scope))
                if holds is None:
                    return either(self.evaluate(body, scope), self.evaluate(orelse, scope))
                return self.evaluate(body if holds else orelse, scope)
            case ast.Subscript(container, index):
                return folding.subscript(self.evaluate(container, scope), self.evaluate(index, scope))
            case ast.Slice(lower, upper, step):
                return slice(*(part and self.evaluate(part, scope) for part in (lower, upper, step)))
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                values, is_whole = self._spread(items, scope)
                return UNKNOWN if not is_whole else tuple(values) if isinstance(node, ast.Tuple) else values
            case ast.Dict(keys, entries):
                names = [self.evaluate(key, scope) if key else UNKNOWN for key in keys]
                contents = [self.defer(entry, scope) for entry in entries]
                return (
                    dict(zip(names, contents, strict=True))
                    if all(isinstance(name, str | int) for name in names)
                    else UNKNOWN
                )
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return self._comprehension(item, loops, scope)
            case ast.DictComp(_, item, loops) | ast.SetComp(item, loops):
                self._comprehension(item, loops, scope)
            case ast.Lambda(parameters, body):
                written = ast.FunctionDef("<lambda>", parameters, [ast.copy_location(ast.Return(body), body)], [], None)
                return self.make_function(ast.copy_location(written, node), scope)
            case _:
                self.run_hot(ast.iter_child_nodes(node), scope)
        return UNKNOWN

    def run_hot(self, nodes: Iterable[ast.AST], scope: PythonScope) -> None:
        """Evaluates the hot ones among `nodes`, only for what they register."""
        for node in nodes:
            if isinstance(node, ast.expr) and scope.module.hot.includes(node):
                self.evaluate(node, scope)

    def _name(self, name: str, scope: PythonScope) -> Value:
        value = scope.find(name, UNBOUND)
        if value is not UNBOUND:
            return force(value)
        if hasattr(builtins, name):
            return External(f"builtins.{name}")
        return self.from_star_imports(name, scope)

    def from_star_imports(self, name: str, scope: PythonScope) -> Value:
        modules = [force(module) for module in scope.find(STAR_IMPORTS, ())]
        for module in modules:
            value = self.member(module, name) if isinstance(module, ProjectModule | SearchedModule) else UNKNOWN
            is_not_found = isinstance(module, SearchedModule) and isinstance(value, External)
            if value is not UNKNOWN and not is_not_found:
                return value
        outside = [module for module in modules if isinstance(module, External)]
        return self.attribute(outside[0], name) if len(outside) == 1 else UNKNOWN

    def _callee(self, node: ast.expr, scope: PythonScope) -> Value:
        """An unknown method keeps its name, because a `define` on an unknown object must be reported."""
        if not isinstance(node, ast.Attribute):
            return self.evaluate(node, scope)
        callee = self.attribute(self.evaluate(node.value, scope), node.attr)
        return External(f"{HOLE}.{node.attr}") if callee is UNKNOWN else callee

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, ProjectModule | SearchedModule):
            return self.member(owner, name)
        if isinstance(owner, External):
            return External(f"{owner.name}.{name}".replace("typing_extensions.", "typing."))
        if isinstance(owner, Unfollowed):
            return Unfollowed(name, owner.why) if name not in _KERNEL_METHODS else UNKNOWN
        if isinstance(owner, Modelled):
            return owner.attributes.get(name, UNKNOWN)
        if isinstance(owner, ProjectFunction):
            return owner.node.name if name == "__name__" else UNKNOWN
        if not isinstance(owner, ClassOrInstance):
            return folding.method(owner, name)
        if name in owner.attributes:
            return force(owner.attributes[name])
        inherited = (
            self.attribute(parent, name) for parent in map(force, owner.parents) if isinstance(parent, ClassOrInstance)
        )
        value = next((value for value in inherited if value is not UNKNOWN), UNKNOWN)
        if isinstance(value, ProjectFunction) and not owner.is_class and not _is_static(value):
            return value.bound_to(owner)
        return value

    def _arguments(self, node: ast.Call, scope: PythonScope) -> CallArguments:
        positional, is_whole = self._spread(node.args, scope)
        keywords = {}
        for keyword in node.keywords:
            if keyword.arg is not None:
                keywords[keyword.arg] = self.defer(keyword.value, scope)
            elif isinstance(more := self.evaluate(keyword.value, scope), dict) and {*map(type, more)} <= {str}:
                keywords.update(more)
            else:
                is_whole = False
        return CallArguments(positional, keywords, not is_whole)

    def _spread(self, nodes: list[ast.expr], scope: PythonScope) -> tuple[list[Value], bool]:
        """The values of `nodes`, with `*items` expanded, and whether all are known. Stops at the first unknown `*`."""
        values: list[Value] = []
        for index, node in enumerate(nodes):
            if not isinstance(node, ast.Starred):
                values.append(self.defer(node, scope))
                continue
            items = folding.items_of(self.evaluate(node.value, scope))
            if items is None or len(values) > folding.MAX_LENGTH:
                self.run_hot(nodes[index + 1 :], scope)
                return values, False
            values += items
        return values, True

    def _boolean(self, node: ast.BoolOp, scope: PythonScope) -> Value:
        stops_at = isinstance(node.op, ast.Or)
        value: Value = UNKNOWN
        for index, operand in enumerate(node.values):
            value = self.evaluate(operand, scope)
            holds = truth(value)
            if holds is None:
                self.run_hot(node.values[index + 1 :], scope)
                return UNKNOWN
            if holds == stops_at:
                break
        return value

    def _comprehension(self, item: ast.expr, loops: list[ast.comprehension], outer: PythonScope) -> Value:
        if not loops:
            return [self.defer(item, outer)]
        items = folding.items_of(self.evaluate(loops[0].iter, outer))
        values, is_known = [], items is not None
        for element in [UNKNOWN] if items is None else items:
            self.step()
            scope = PythonScope(outer.module, outer, dict(unpack(loops[0].target, element)))
            tests = [truth(self.evaluate(test, scope)) for test in loops[0].ifs]
            inner = [] if False in tests else folding.items_of(self._comprehension(item, loops[1:], scope))
            is_known &= None not in tests and inner is not None
            values += inner or []
        return values if is_known else UNKNOWN


def unpack(target: ast.expr, value: Value) -> Iterator[tuple[str, Value]]:
    """The names and values that result from assigning `value` to `target`."""
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Starred):
        yield from unpack(target.value, UNKNOWN)
    elif isinstance(target, ast.Tuple | ast.List):
        for index, part in enumerate(target.elts):
            yield from unpack(part, Lazy(partial(_item, value, index, len(target.elts))))


def _item(value: Value, index: int, length: int) -> Value:
    items = folding.items_of(force(value))
    return items[index] if items is not None and len(items) == length else UNKNOWN


def _is_static(function: ProjectFunction) -> bool:
    return any(isinstance(each, ast.Name) and each.id == "staticmethod" for each in function.node.decorator_list)
