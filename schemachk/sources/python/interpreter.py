"""Follows a project's Python far enough to learn what it registers. None of the project's code is executed."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from schemachk.location import Location
from schemachk.sources.python.expressions import MAX_STEPS, TooManySteps
from schemachk.sources.python.folding import call_external, items_of
from schemachk.sources.python.imports import Importer
from schemachk.sources.python.modules import Module, takes_nothing
from schemachk.sources.python.statements import Block, Statements
from schemachk.sources.python.torch_library import TorchLibrary
from schemachk.sources.python.values import (
    UNKNOWN,
    Arguments,
    External,
    Function,
    FunctionNode,
    Lazy,
    Namespace,
    Native,
    Object,
    Scope,
    Value,
    either,
    force,
)
from schemachk.sources.scan_result import HOLE, ScanResult, file_fingerprint

MAX_CALL_DEPTH = 12


class _Site(NamedTuple):
    """A call in progress."""

    node: ast.expr
    module: Module
    callee: Value
    has_arguments: bool


class Interpreter(Statements):
    """`parse` gives the module of a file, or None if it is not valid."""

    def __init__(
        self, importer: Importer, parse: Callable[[str, bytes], Module | None], wrappers: Sequence[Mapping[str, Any]]
    ) -> None:
        self._importer = importer
        self._parse = parse
        self._torch = TorchLibrary(self, wrappers)
        self._scopes: dict[str, Scope | None] = {}
        self._sites: list[_Site] = []
        self._hot_functions: dict[FunctionNode, Function] = {}
        self._called: set[FunctionNode] = set()
        self._handed_on: dict[Location, bool] = {}  # whether the `define` that is taken there is seen to be called
        self._chosen: Mapping[str, bytes] = {}
        self._certain = self.found = ScanResult()

    def read(self, files: Mapping[str, bytes], chosen: Mapping[str, bytes]) -> ScanResult:
        """Runs `files`. What other modules register counts only if they are among the `chosen`."""
        self._chosen = chosen
        for path, data in files.items():
            self._guarded(path, partial(self._load, path, data))
        # A function that nothing is seen to call may still be called, with any arguments.
        supposed: dict[FunctionNode, ScanResult] = {}
        while self._hot_functions:
            waiting, self._hot_functions = self._hot_functions, {}
            for node, function in waiting.items():
                if node not in self._called and node not in supposed and function.scope.module.path in chosen:
                    self.found = supposed[node] = ScanResult()
                    self.conditions = ((f"{function.scope.module.path}:{node.lineno}", True),)
                    self._guarded(function.scope.module.path, partial(self._enter, function, Arguments([], {}, True)))
        text = b"".join(chosen.values()).decode(errors="replace") if supposed else ""
        for node, found in supposed.items():
            if node in self._called and not takes_nothing(node):  # its callers answer for what depends on its arguments
                found.gaps, found.kernels = {}, {kernel: None for kernel in found.kernels if kernel.is_resolved}
            self._certain.add(found if takes_nothing(node) else _as_unused_wrapper(found, text))
        for place, is_called in self._handed_on.items():
            if not is_called and place.file in chosen:
                self._certain.unresolved(
                    place, "`define` is handed on, to a call that cannot be followed", unread_code=""
                )
        return self._certain

    def _guarded(self, path: str, job: Callable[[], object]) -> None:
        self.steps = 0
        try:
            job()
        except (TooManySteps, RecursionError) as error:
            is_long = isinstance(error, TooManySteps)
            reason = (
                f"takes more than the limit of {MAX_STEPS:,} steps to follow" if is_long else "is nested too deeply"
            )
            self._certain.unreadable(
                Location(path),
                reason,
                self._chosen[path].decode(errors="replace"),
                file_fingerprint(self._chosen[path]),
            )

    def _load(self, path: str, data: bytes) -> Scope | None:
        if path not in self._scopes:
            module = self._parse(path, data)
            scope = self._scopes[path] = None if module is None else Scope(module)
            if scope is not None:
                outer = self._sites, self.conditions, self.found
                self._sites, self.conditions, self.found = (
                    [],
                    (),
                    self._certain if path in self._chosen else ScanResult(),
                )
                try:
                    self.run(scope.module.tree.body, Block(scope))
                finally:
                    self._sites, self.conditions, self.found = outer
        return self._scopes[path]

    def find_module(self, scope: Scope, name: str, level: int) -> Namespace | External:
        return self._importer.resolve(scope.module.path, name, level)

    def member(self, namespace: Namespace, name: str) -> Value:
        inner = f"{namespace.path}/{name}".removeprefix("./")
        if self._importer.exists(inner):
            return Namespace(inner)
        file = self._importer.file_of(namespace.path)
        scope = file and self._load(*file)
        if not scope:
            return UNKNOWN
        if name not in scope.names:
            scope.names[name] = Lazy(partial(self.from_star_imports, name, scope))
        return force(scope.names[name])

    def hand_on(self, method: Value, site: ast.expr, scope: Scope) -> Value:
        if not isinstance(method, Native):
            return method
        place = Location(scope.module.path, site.lineno)
        self._handed_on.setdefault(place, False)

        def call(arguments: Arguments) -> Value:
            self._handed_on[place] = True
            return self.apply(method, arguments)

        return Native(call)

    def note_function(self, function: Function) -> None:
        if function.scope.module.has_hot_body(function.node):
            self._hot_functions[function.node] = function

    def call(self, callee: Value, arguments: Arguments, site: ast.expr, scope: Scope) -> Value:
        has_arguments = bool(arguments.positional or arguments.keywords or getattr(callee, "receiver", ()))
        self._sites.append(_Site(site, scope.module, callee, has_arguments))
        try:
            return self.apply(self._torch.configured(callee, site) or callee, arguments)
        finally:
            self._sites.pop()

    def apply(self, callee: Value, arguments: Arguments) -> Value:
        if isinstance(callee, Native):
            return callee.call(arguments) if callee.call else UNKNOWN
        if isinstance(callee, External):
            if callee.name == "functools.partial" and arguments.positional:
                return Native(partial(self._apply_partial, arguments))
            if callee.name == "builtins.map" and len(arguments.positional) == 2:
                items = items_of(arguments.get(1))
                results = [self.apply(arguments.get(0), Arguments([item], {})) for item in items or [UNKNOWN]]
                return results if items else UNKNOWN
            model = self._torch.model(callee.name)
            return model(arguments) if model else call_external(callee.name, arguments)
        if isinstance(callee, Object) and callee.is_class:
            instance = Object({}, [callee], is_class=False)
            self.apply(self.attribute(instance, "__init__"), arguments)
            return instance
        if not isinstance(callee, Function) or len(self._sites) > MAX_CALL_DEPTH:
            return UNKNOWN
        if any(isinstance(site.callee, Function) and site.callee.node is callee.node for site in self._sites[:-1]):
            return UNKNOWN
        self._called.add(callee.node)
        return self._enter(callee, arguments)

    def _apply_partial(self, first: Arguments, rest: Arguments) -> Value:
        whole = Arguments(
            [*first.positional[1:], *rest.positional],
            first.keywords | rest.keywords,
            first.is_partial or rest.is_partial,
        )
        return self.apply(first.get(0), whole)

    def _enter(self, function: Function, arguments: Arguments) -> Value:
        block = Block(Scope(function.scope.module, function.scope, _bind(function, arguments)))
        if self.run(function.node.body, block):
            block.results.append(None)
        return reduce(either, block.results[1:], force(block.results[0])) if block.results else UNKNOWN

    def place(self, name: str) -> Location:
        """Of the calls in progress, the innermost that spells the operator's name; or else the one that passed it."""
        literal = max(re.split(f"[{HOLE}.]", name.partition("(")[0].rpartition("::")[2].strip()), key=len)
        for site in reversed(self._sites):
            if isinstance(site.callee, Function) and not site.has_arguments:
                break
            chosen = site
            source = site.module.source(site.node)
            if literal and any(start + literal in source for start in "\"':"):
                break
        return Location(chosen.module.path, chosen.node.lineno)


def _as_unused_wrapper(found: ScanResult, text: str) -> ScanResult:
    """If it is used after all, the names that it gets stand in `text`, which is all the project's Python."""
    found.kernels = {kernel: None for kernel in found.kernels if kernel.name != "*"}
    found.gaps = {gap: spot if spot.is_specific else spot._replace(text=text) for gap, spot in found.gaps.items()}
    return found


def _bind(function: Function, arguments: Arguments) -> dict[str, Value]:
    parameters = function.node.args
    positional = [part.arg for part in (*parameters.posonlyargs, *parameters.args)]
    names = dict.fromkeys([*positional, *(part.arg for part in parameters.kwonlyargs)], UNKNOWN)
    given = [*function.receiver, *arguments.positional]
    others = {name: value for name, value in arguments.keywords.items() if name not in names}
    if not arguments.is_partial:
        names |= function.defaults
    names |= dict(zip(positional, given, strict=False)) | {n: v for n, v in arguments.keywords.items() if n in names}
    for rest, value in ((parameters.vararg, tuple(given[len(positional) :])), (parameters.kwarg, others)):
        if rest is not None:
            names[rest.arg] = UNKNOWN if arguments.is_partial else value
    return names
