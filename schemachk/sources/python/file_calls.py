"""Reads the uses of imported names in one Python file. `call_finder.py` decides which of them are operators."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable
from typing import NamedTuple

from schemachk.domain.usage import Call
from schemachk.schema.literals import PassedValue, Unpacking
from schemachk.sources.python.bindings import Enclosing
from schemachk.sources.python.guards import Probes, expects_failure, may_leave, swallows_errors
from schemachk.sources.python.references import RETURN_THEIR_ARGUMENT, Names, Reference, split_attributes

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LEAVES = (ast.Name, ast.Constant)
_WRITES = (ast.Store, ast.Del)
_MAX_ALIAS_ROUNDS = 4
# The end of the text before a value that gets a name: `name = `, or `name: Type = getattr(`.
_OPENING = rf"(?:[\w.]*(?:getattr|{'|'.join(RETURN_THEIR_ARGUMENT)}))?\(\s*"
_ASSIGNED = re.compile(rf"\b(\w+)[ \t]*(?::[^=\n]*)?=[ \t]*((?:{_OPENING}){{0,2}})[\w.]*$")
_END_OF_VALUE = re.compile(r"[\w.]*[ \t]*(?:[\r\n#;\\]|=(?!=)|\Z)")  # `=` as in `a = b = value`
# A name that is neither called nor part of a dotted name, as in the comment "these ops are slow".
_BARE_WORD = re.compile(r"(?<!\.)\w+ \w")
_BARE_OPS = re.compile(r"ops(?<![.\w]ops)(?: *[:=,]|\n)")
_RENAMED = re.compile(r"[\w.]* as (\w+)")


class Use(NamedTuple):
    """One use of an imported name. `call` is None if it is not called there."""

    reference: Reference
    call: Call | None
    line: int
    is_guarded: bool


class FileCalls(NamedTuple):
    """What one file says about operators. It is plain data, and depends only on the text and the words looked for.

    `exports` are the global names that refer to something imported.
    """

    uses: tuple[Use, ...]
    exports: dict[str, Reference]
    star_imports: tuple[Reference, ...]


class _Context(NamedTuple):
    """Where a node is. `guards` are the tests that decide whether it runs. `hidden` are the names of inner scopes."""

    enclosing: Enclosing = ()
    guards: tuple[ast.AST, ...] = ()
    is_tried: bool = False
    hidden: frozenset[str] = frozenset()

    def guarded_by(self, *tests: ast.AST) -> _Context:
        return _Context(self.enclosing, (*self.guards, *tests), self.is_tried, self.hidden)

    def tried_if(self, catches_errors: bool) -> _Context:
        return self._replace(is_tried=True) if catches_errors else self


class RelevantLines(NamedTuple):
    """The `numbers` of the lines that have one of `names`, in order."""

    names: set[str]
    numbers: list[int]

    def has_one(self, first: int, last: int) -> bool:
        index = bisect_left(self.numbers, first)
        return index < len(self.numbers) and self.numbers[index] <= last

    def has_one_in(self, node: ast.stmt | ast.expr) -> bool:
        """The decorators of a definition do not count."""
        return self.has_one(node.lineno, node.end_lineno or 0)


def read_calls(tree: ast.Module, text: str, relevant: RelevantLines) -> FileCalls:
    """Only the relevant lines are looked at."""
    names = relevant.names
    resolver = Names(tree, text, relevant.has_one_in)
    walker = _Walker(resolver, relevant)
    walker.statements(tree.body, _Context())
    exports = {name: target for name in sorted(names - {"ops"}) if (target := resolver.resolve(ast.Name(name)))}
    if _BARE_OPS.search(text) and (target := resolver.resolve(ast.Name("ops"))):
        exports["ops"] = target
    return FileCalls(tuple(walker.uses), exports, tuple(resolver.star_imports()))


def assigned_name(text: str, position: int) -> re.Match[str] | None:
    """The name that gets the dotted name around `position` as its whole value. A keyword argument does not count."""
    start = text.rfind("\n", 0, max(text.rfind("\n", 0, position), 0)) + 1  # the value may be on the next line
    start = max(start, position - 300)
    equals = text.rfind("=", start, position)
    if equals < 0:
        return None
    name = _ASSIGNED.search(text, max(start, text.rfind("\n", start, equals) + 1), position)
    return name if name and (name[2] or _END_OF_VALUE.match(text, position)) else None


def relevant_lines(text: str, words: Collection[str]) -> RelevantLines:
    """The lines that have one of `words`, or a name that is assigned from one."""
    names: set[str] = set()
    positions: list[int] = []
    new = set(words)
    for _ in range(_MAX_ALIAS_ROUNDS):
        names |= new
        pattern = re.compile(rf"({'|'.join(sorted(new))})\b(?:\.\w+)*")
        new = set()
        for match in pattern.finditer(text):
            start, end = match.span()
            if start and f"a{text[start - 1]}".isidentifier():
                continue
            if not _BARE_WORD.match(text, start):
                positions.append(start)
            if not text.startswith("(", end):
                alias = _RENAMED.match(text, end) or assigned_name(text, start)
                new.update([alias[1]] if alias else ())
        if not (new := new - names):
            break
    lines, line, counted = [], 1, 0
    for position in sorted(positions):
        line, counted = line + text.count("\n", counted, position), position
        lines.append(line)
    return RelevantLines(names, lines)


class _Walker:
    """Goes down to each relevant line, and keeps track of what is around it."""

    def __init__(self, resolver: Names, relevant: RelevantLines) -> None:
        self._resolver = resolver
        self._names = relevant.names
        self._is_relevant = relevant.has_one_in
        self._probes = Probes(resolver.definitions)
        self.uses: list[Use] = []

    def statements(self, body: Iterable[ast.stmt], context: _Context) -> None:
        for node in body:
            if isinstance(node, _DEFINITIONS):
                self._definition(node, context)
            elif self._is_relevant(node):
                self._statement(node, context)
            match node:
                case ast.If(test) if may_leave(node):
                    context = context.guarded_by(test)
                case ast.Assert(test) if _asks_for_attribute(test):
                    context = context.guarded_by(test)
                case ast.Assign([ast.Name("pytestmark")], marks):
                    context = context.guarded_by(marks)

    def _definition(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, context: _Context) -> None:
        """Often only a decorator is relevant, and then the body need not be parsed."""
        is_relevant = self._is_relevant(node)
        if is_relevant or any(map(self._is_relevant, node.decorator_list)):
            context = context.guarded_by(*filter(_may_skip, node.decorator_list))
            self._children(node.decorator_list, context)
        if is_relevant:
            self._children(node.bases if isinstance(node, ast.ClassDef) else [node.args], context)
            self.statements(node.body, context._replace(enclosing=(*context.enclosing, node)))

    def _statement(self, node: ast.stmt, context: _Context) -> None:
        match node:
            case ast.If(test, body, orelse) | ast.While(test, body, orelse):
                self._expression(test, context)
                self.statements(body, context.guarded_by(test))
                self.statements(orelse, context.guarded_by(test))
            case ast.Expr(value):
                self._expression(value, context, is_discarded=True)
            case ast.Assign([ast.Tuple(targets) | ast.List(targets)], value):
                stars = sum(isinstance(target, ast.Starred) for target in targets)
                self._expression(value, context, Unpacking(len(targets) - stars, stars > 0))
            case ast.With(items, body) | ast.AsyncWith(items, body):
                self._children(items, context)
                self.statements(body, context.tried_if(any(swallows_errors(item.context_expr) for item in items)))
            case _:
                self._children([node], context.tried_if(bool(getattr(node, "handlers", None))))

    def _children(self, nodes: Iterable[ast.AST], context: _Context) -> None:
        """For nodes that need no treatment of their own."""
        for node in nodes:
            if isinstance(node, ast.expr):
                self._expression(node, context)
                continue
            for _, value in ast.iter_fields(node):
                if isinstance(value, ast.AST):
                    self._children([value], context)
                elif isinstance(value, list) and value:
                    if isinstance(value[0], ast.stmt):
                        self.statements(value, context)
                    else:
                        self._children([part for part in value if isinstance(part, ast.AST)], context)

    def _expression(
        self, node: ast.expr, context: _Context, unpacking: Unpacking | None = None, is_discarded: bool = False
    ) -> None:
        if isinstance(node, _LEAVES) or not self._is_relevant(node):
            return
        root, attributes = split_attributes(node)
        if attributes and not isinstance(getattr(node, "ctx", None), _WRITES):
            self._use(node, None, context)
            self._expression(root, context)
            return
        match node:
            case ast.Call(callee, positional, keywords):
                self._use(callee, Call(_values(node), unpacking, is_discarded), context)
                root, _ = split_attributes(callee)
                self._expression(root, context)
                arguments = [*positional, *(keyword.value for keyword in keywords)]
                self._children(arguments, context.tried_if(expects_failure(node)))
            case ast.IfExp(test, body, orelse):
                self._expression(test, context)
                self._children([body, orelse], context.guarded_by(test))
            case ast.BoolOp(_, operands):
                for index, operand in enumerate(operands):
                    self._expression(operand, context.guarded_by(*operands[:index]))
            case ast.Lambda(parameters, body):
                own = {part.arg for part in ast.walk(parameters) if isinstance(part, ast.arg)}
                self._expression(body, context._replace(hidden=context.hidden | own))
            case _ if isinstance(node, _COMPREHENSIONS):
                targets = (part for loop in node.generators for part in ast.walk(loop.target))
                own = {part.id for part in targets if isinstance(part, ast.Name)}
                inner = context.guarded_by(*(test for loop in node.generators for test in loop.ifs))
                self._children(ast.iter_child_nodes(node), inner._replace(hidden=context.hidden | own))
            case ast.Attribute():  # it is assigned to, so it need not exist
                pass
            case _:
                self._children(ast.iter_child_nodes(node), context)

    def _use(self, node: ast.expr, call: Call | None, context: _Context) -> None:
        root, attributes = split_attributes(node)
        if not isinstance(root, ast.Name) or root.id in context.hidden:
            return
        if root.id not in self._names and self._names.isdisjoint(attributes):
            return
        if reference := self._resolver.resolve(node, context.enclosing, (node.lineno, node.col_offset)):
            tests = (self._probes.includes(test, context.enclosing) for test in context.guards)
            is_guarded = context.is_tried or any(tests)
            self.uses.append(Use(reference, call, node.lineno, is_guarded))


def _may_skip(decorator: ast.expr) -> bool:
    root, attributes = split_attributes(decorator.func if isinstance(decorator, ast.Call) else decorator)
    return re.search("(?i)skip|fail|requires", " ".join([getattr(root, "id", ""), *attributes])) is not None


def _asks_for_attribute(test: ast.expr) -> bool:
    match test:
        case ast.Call(ast.Name("hasattr")):
            return True
    return False


def _values(call: ast.Call) -> tuple[PassedValue, ...] | None:
    if any(isinstance(each, ast.Starred) for each in call.args) or any(each.arg is None for each in call.keywords):
        return None
    keywords = (PassedValue(each.arg or "", _literal_type(each.value)) for each in call.keywords)
    return *(PassedValue("", _literal_type(each)) for each in call.args), *keywords


def _literal_type(node: ast.expr) -> str | None:
    match node:
        case ast.Constant(value) if value is None or isinstance(value, int | float | str):
            return type(value).__name__
        case ast.UnaryOp(ast.USub(), ast.Constant(value)) if type(value) in (int, float):
            return type(value).__name__
        case ast.JoinedStr():
            return "str"
        case ast.List(items) | ast.Tuple(items):
            kinds = {_literal_type(item) for item in items}
            known = "float" if kinds == {"int", "float"} else kinds.pop() if len(kinds) == 1 else None
            return f"{known or '?'}[]"
    return None
