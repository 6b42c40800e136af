"""Finds the extensions that a `setup.py` builds. The script is never run: only its paths and lists are followed.

Both branches of an `if` are taken, so a list has what any build puts into it. Whatever else the script computes is
unknown, which is written as None.
"""

from __future__ import annotations

import ast
import os
import posixpath
import re
import warnings
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple

from schemachk.sources.cpp.extensions import EXTENSION_CLASSES, SETUP_FILE
from schemachk.sources.cpp.setup_values import EXTENSION_CLASS, ROOT, Value, call_known, either, items_of
from schemachk.sources.trees import tidy

MAX_STEPS = 100_000
_MAX_CALL_DEPTH = 8
_MAX_LENGTH = 20_000

Names = dict[str, Value]


class ExtensionCall(NamedTuple):
    """A call such as `CppExtension(name, sources)`. If `is_complete` is false, it has more sources than these.

    `optional` are those of the `sources` that an `if` may leave out.
    """

    name: str | None
    sources: frozenset[str]
    optional: frozenset[str]
    is_complete: bool


def extension_calls(script: bytes, folder: str, paths: Collection[str]) -> list[ExtensionCall]:
    """`folder` has the script, and `paths` are the files that its globs can find. Empty if it cannot be followed."""
    reader = _ScriptReader(folder, paths)
    try:
        reader.read(_parsed(script))
    except (SyntaxError, ValueError, RecursionError, MemoryError, _TooLong):
        return []
    return list(dict.fromkeys(reader.calls))


@lru_cache(maxsize=8)
def _parsed(script: bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(script)


class _TooLong(Exception):
    """The script takes more than `MAX_STEPS`."""


class _ScriptReader:
    def __init__(self, folder: str, paths: Collection[str]) -> None:
        self.calls: list[ExtensionCall] = []
        self._folder = folder
        prefix = "" if folder == "." else f"{folder}/"
        if folder.startswith(".."):
            self._files = [tidy(os.path.relpath(path, folder)) for path in paths]
        else:
            self._files = [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]
        self._globals: Names = {"__file__": f"{ROOT}/{SETUP_FILE}", **dict.fromkeys(EXTENSION_CLASSES, EXTENSION_CLASS)}
        self._functions: dict[str, ast.FunctionDef] = {}
        self._called: set[str] = set()
        self._optional: set[Value] = set()
        self._steps = self._depth = 0

    def read(self, module: ast.Module) -> None:
        self._run(module.body, self._globals, [])
        for name, function in list(self._functions.items()):
            if name not in self._called:
                self._call(function, [], {})

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise _TooLong

    def _run(self, statements: Iterable[ast.stmt], names: Names, returned: list[Value]) -> None:
        for statement in statements:
            match statement:
                case ast.Assign(targets, value):
                    result = self._value(value, names)
                    for target in targets:
                        _bind(target, result, names)
                case ast.AnnAssign(target, _, ast.expr() as value):
                    _bind(target, self._value(value, names), names)
                case ast.AugAssign(ast.Name() as target, operator, value):
                    _bind(target, self._value(ast.BinOp(target, operator, value), names), names)
                case ast.Expr(value):
                    self._value(value, names)
                case ast.Return(ast.expr() as value):
                    returned.append(self._value(value, names))
                case ast.FunctionDef(name):
                    self._functions[name] = statement
                case ast.ImportFrom(names=aliases):
                    names |= {
                        each.asname: EXTENSION_CLASS
                        for each in aliases
                        if each.asname and each.name in EXTENSION_CLASSES
                    }
                case ast.If(test, body, orelse):
                    self._branch(self._value(test, names), body, orelse, names, returned)
                case ast.For(target, sequence, body):
                    for item in items_of(self._value(sequence, names)):
                        _bind(target, item, names)
                        self._run(body, names, returned)
                case ast.With(body=body) | ast.Try(body=body) | ast.ClassDef(body=body):
                    self._run(body, names, returned)

    def _branch(
        self, test: Value, body: list[ast.stmt], orelse: list[ast.stmt], names: Names, returned: list[Value]
    ) -> None:
        if isinstance(test, bool):
            self._run(body if test else orelse, names, returned)
            return
        other = dict(names)
        self._spend(len(names) // 16)
        self._run(body, names, returned)
        self._run(orelse, other, returned)
        for name, value in other.items():
            names[name] = self._either(names.get(name, value), value)

    def _either(self, one: Value, other: Value) -> Value:
        if one is not other:
            self._optional |= set(items_of(one)) ^ set(items_of(other))
            self._spend((len(items_of(one)) + len(items_of(other))) // 64)
        return either(one, other)

    def _value(self, node: ast.expr, names: Names) -> Value:
        value = self._evaluate(node, names)
        if not isinstance(node, ast.Name):
            return self._limited(value)
        self._spend(1 + len(items_of(value)) // 256)
        return value

    def _limited(self, value: Value) -> Value:
        size = _size(value)
        self._spend(1 + size // 64)
        return value if size <= _MAX_LENGTH else None

    def _evaluate(self, node: ast.expr, names: Names) -> Value:
        match node:
            case ast.Constant(str() as text):
                return text
            case ast.Constant(None):
                return ()  # scripts start with None where they mean "no sources"
            case ast.Name(name):
                return names[name] if name in names else self._globals.get(name)
            case ast.Attribute(owner, attribute):
                if attribute in EXTENSION_CLASSES:
                    return EXTENSION_CLASS
                return call_known(f".{attribute}", [self._value(owner, names)], {}, self._files)
            case ast.List(elements) | ast.Tuple(elements) | ast.Set(elements):
                return tuple(item for element in elements for item in self._spread(element, names))
            case ast.Dict(keys, values):
                return tuple(
                    (self._value(key, names) if key else None, self._value(value, names))
                    for key, value in zip(keys, values, strict=True)
                )
            case ast.JoinedStr(parts):
                return call_known("join", ["", tuple(self._value(part, names) for part in parts)], {}, self._files)
            case ast.FormattedValue(value, -1, None):
                return self._value(value, names)
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                operands = [self._value(left, names), self._value(right, names)]
                return call_known(type(operator).__name__, operands, {}, self._files)
            case ast.UnaryOp(ast.Not(), operand):
                return not test if isinstance(test := self._value(operand, names), bool) else None
            case ast.IfExp(_, body, orelse):
                return self._either(self._value(body, names), self._value(orelse, names))
            case ast.ListComp(element, generators) | ast.GeneratorExp(element, generators):
                return self._comprehension(element, generators, dict(names))
            case ast.Call():
                return self._evaluate_call(node, names)
        return None

    def _spread(self, node: ast.expr, names: Names) -> tuple[Value, ...]:
        return (
            items_of(self._value(node.value, names)) if isinstance(node, ast.Starred) else (self._value(node, names),)
        )

    def _comprehension(self, element: ast.expr, loops: list[ast.comprehension], names: Names) -> tuple[Value, ...]:
        if not loops:
            return (self._value(element, names),)
        items: list[Value] = []
        for item in items_of(self._value(loops[0].iter, names)):
            _bind(loops[0].target, item, names)
            tests = [self._value(test, names) for test in loops[0].ifs]
            if all(test is True for test in tests):
                items += self._comprehension(element, loops[1:], names)
            elif False not in tests:
                items.append(None)
        return tuple(items)

    def _evaluate_call(self, node: ast.Call, names: Names) -> Value:
        arguments = [item for argument in node.args for item in self._spread(argument, names)]
        keywords = {keyword.arg or "": self._value(keyword.value, names) for keyword in node.keywords}
        match node.func:
            case ast.Name(name) if name in self._functions and name not in EXTENSION_CLASSES:
                return self._call(self._functions[name], arguments, keywords)
            case ast.Name() | ast.Attribute(ast.Name() | ast.Attribute()) if (
                self._value(node.func, names) is EXTENSION_CLASS
            ):
                self._add_extension(dict(zip(("name", "sources"), arguments, strict=False)) | keywords)
            case ast.Name(name) | ast.Attribute(_, name) if name.endswith("Extension") and name != "BuildExtension":
                # Another kind of build, such as CMake. It can have any of the files.
                self._add_extension({})
            case ast.Name(name):
                return call_known(name, arguments, keywords, self._files)
            case ast.Attribute(ast.Name(name), "append" | "extend" | "remove" | "insert" as method) if arguments:
                owner = names if name in names else self._globals
                owner[name] = self._limited(call_known(method, [owner.get(name), arguments[-1]], {}, self._files))
            case ast.Attribute(owner_node, name):
                receiver = self._value(owner_node, names)  # unknown for a module, such as `os.path`
                if "glob" in name:
                    self._spend(len(self._files) // 64)
                if receiver is None:
                    return call_known(f"module.{name}", arguments, keywords, self._files)
                return call_known(name, [receiver, *arguments], keywords, self._files)
        return None

    def _call(self, function: ast.FunctionDef, arguments: list[Value], keywords: Names) -> Value:
        self._called.add(function.name)
        if self._depth >= _MAX_CALL_DEPTH:
            return None
        parameters = [parameter.arg for parameter in (*function.args.args, *function.args.kwonlyargs)]
        names = dict.fromkeys(parameters) | dict(zip(parameters, arguments, strict=False)) | keywords
        returned: list[Value] = []
        self._depth += 1
        self._run(function.body, names, returned)
        self._depth -= 1
        return returned[0] if len(set(returned)) == 1 else None

    def _add_extension(self, arguments: Names) -> None:
        name, sources = arguments.get("name"), items_of(arguments.get("sources"))
        paths = {source: self._from_current(source) for source in sources if isinstance(source, str)}
        optional = frozenset(path for source, path in paths.items() if source in self._optional)
        is_named = isinstance(name, str) and re.fullmatch(r"(\w+\.)*[A-Za-z_]\w*", name) is not None
        self.calls.append(
            ExtensionCall(
                str(name) if is_named else None, frozenset(paths.values()), optional, paths.keys() == set(sources)
            )
        )

    def _from_current(self, path: str) -> str:
        joined = posixpath.normpath(posixpath.join(self._folder, path.removeprefix(f"{ROOT}/")))
        return tidy(os.path.relpath(joined)) if joined.startswith("..") else joined


def _size(value: Value) -> int:
    if isinstance(value, tuple):
        return len(value) + sum(_size(item) for item in value if isinstance(item, tuple))
    return len(value) if isinstance(value, str) else 0


def _bind(target: ast.expr, value: Value, names: Names) -> None:
    if isinstance(target, ast.Name):
        names[target.id] = value
    elif isinstance(target, ast.Tuple | ast.List):
        items = value if isinstance(value, tuple) and len(value) == len(target.elts) else [None] * len(target.elts)
        for element, item in zip(target.elts, items, strict=True):
            _bind(element, item, names)
