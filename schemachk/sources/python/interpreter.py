"""Follows the calls and imports of a project far enough to learn what it registers. See `__init__.py`."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

from schemachk.location import Location
from schemachk.sources.python.expressions import MAX_STEPS, TooManySteps
from schemachk.sources.python.folding import call_external, items_of
from schemachk.sources.python.hot_lines import REGISTERING_WORDS, has_no_parameters
from schemachk.sources.python.modules import ParsedModule
from schemachk.sources.python.project import PythonProject
from schemachk.sources.python.statements import Frame, StatementRunner
from schemachk.sources.python.torch_library import TorchLibrary
from schemachk.sources.python.values import (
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
    either,
    force,
)
from schemachk.sources.scan_result import HOLE, ScanResult, file_fingerprint, fingerprint_of

if TYPE_CHECKING:
    from schemachk.sources.python.unread_code import PythonUnreadCode

MAX_CALL_DEPTH = 12


class _ActiveCall(NamedTuple):
    """A call in progress. `node` is the call, or a decorator."""

    node: ast.expr
    module: ParsedModule
    callee: Value
    has_arguments: bool


class Interpreter(StatementRunner):
    """Reads one tree. Registrations go to `found`, which is swapped while code runs whose results may not count.

    Unless `is_compared`, no fingerprint is ever used, so the code behind a gap is not collected.
    """

    def __init__(self, project: PythonProject, wrappers: Sequence[Mapping[str, Any]], is_compared: bool) -> None:
        self._project = project
        self._is_compared = is_compared
        self._torch = TorchLibrary(self, wrappers)
        self._scopes: dict[str, PythonScope | None] = {}
        self._stack: list[_ActiveCall] = []
        self._hot_functions: dict[FunctionNode, ProjectFunction] = {}
        self._called: set[FunctionNode] = set()
        self._define_values: dict[Location, ParsedModule] = {}  # where a `define` method is used as a value
        self._called_define_values: set[Location] = set()
        self._result = self.found = ScanResult()

    def read(self, selected: Mapping[str, bytes]) -> ScanResult:
        """Runs the `selected` files, and the modules that they need."""
        for path, data in selected.items():
            self._within_limits(path, partial(self._load, path, data))
        self._run_uncalled_functions()
        for location, module in self._define_values.items():
            if location not in self._called_define_values and location.file in self._project.files:
                self._within_limits(location.file, partial(self._report_define_value, location, module))
        return self._result

    def _report_define_value(self, location: Location, module: ParsedModule) -> None:
        code = " ".join(self._unread.of_statement(module, location.line or 1))
        self._result.unresolved(location, "`define` is handed on, to a call that cannot be followed", unread_code=code)

    def _run_uncalled_functions(self) -> None:
        """A hot function may be called even if no call was seen. So it is run with unknown arguments."""
        files = self._project.files
        results: dict[FunctionNode, tuple[ProjectFunction, ScanResult]] = {}
        while self._hot_functions:
            waiting, self._hot_functions = self._hot_functions, {}
            for node, function in waiting.items():
                path = function.scope.module.path
                if node not in self._called and node not in results and path in files:
                    self.found = ScanResult()
                    results[node] = function, self.found
                    self.conditions = ((f"{path}:{node.lineno}", True),)
                    self._within_limits(path, partial(self._enter, function, CallArguments([], {}, True)))
        for node, (function, found) in results.items():
            found.owners = {}  # nothing shows that its libraries are ever made
            if not has_no_parameters(node):
                self._within_limits(function.scope.module.path, partial(self._discount_arguments, function, found))
            self._result.add(found)

    def _discount_arguments(self, function: ProjectFunction, found: ScanResult) -> None:
        """Corrects what a function registered when it was run with unknown arguments."""
        if function.node in self._called:  # a call was found later, and that run had the real arguments
            found.gaps = {}
            found.python.side_effects.discard("*")
            found.kernels = {kernel: None for kernel in found.kernels if kernel.is_resolved}
            return
        found.kernels = {kernel: None for kernel in found.kernels if kernel.name != "*"}
        needs_callers = self._is_compared and found.gaps
        callers = self._unread.of_callers(function.scope.module, function.node) if needs_callers else []
        for gap, spot in list(found.gaps.items()):
            # If the function is called after all, the names of its operators appear somewhere in the project.
            text = spot.text if spot.is_specific else self._project.words.vocabulary
            found.add_gap(gap, spot._replace(text=text, fingerprint=fingerprint_of(*callers)))

    @cached_property
    def _unread(self) -> PythonUnreadCode:
        from schemachk.sources.python.unread_code import PythonUnreadCode

        return PythonUnreadCode(self._project)

    def _within_limits(self, path: str, job: Callable[[], object]) -> None:
        self.steps = 0
        try:
            job()
            return
        except TooManySteps:
            reason = f"takes more than the limit of {MAX_STEPS:,} steps to follow"
        except RecursionError:
            reason = "is nested too deeply"
        data = self._project.files[path]
        self._result.unreadable(Location(path), reason, data.decode(errors="replace"), file_fingerprint(data))

    def _load(self, path: str, data: bytes) -> PythonScope | None:
        """Runs a module, once. What it registers counts only if it is one of the scanned files."""
        if path not in self._scopes:
            module = self._project.parse(path, data)
            scope = self._scopes[path] = None if module is None else PythonScope(module)
            if scope is not None:
                outer = self._stack, self.conditions, self.found
                self._stack, self.conditions = [], ()
                self.found = self._result if path in self._project.files else ScanResult()
                try:
                    self.run(scope.module.tree.body, Frame(scope))
                finally:
                    self._stack, self.conditions, self.found = outer
        return self._scopes[path]

    def find_module(self, scope: PythonScope, name: str, level: int) -> ProjectModule | External:
        return self._project.importer.resolve(scope.module.path, name, level)

    def is_mutated_elsewhere(self, scope: PythonScope, name: str) -> bool:
        return bool(self._project.files_that_mutate(scope.module.path, name))

    def member(self, module: ProjectModule | SearchedModule, name: str) -> Value:
        if isinstance(module, SearchedModule):
            return self._searched_member(module, name)
        importer = self._project.importer
        inner = f"{module.path}/{name}".removeprefix("./")
        if importer.exists(inner):
            return ProjectModule(inner)
        file = importer.file_of(module.path)
        if file is None:
            return UNKNOWN
        scope = self._load(*file)
        if scope is None:
            self._project.needed.add(file[0])
            return Unfollowed(name, "its module cannot be parsed") if name.encode() in file[1] else UNKNOWN
        if name not in scope.names:
            scope.names[name] = Lazy(partial(self.from_star_imports, name, scope))
        return force(scope.names[name])

    def _searched_member(self, module: SearchedModule, name: str) -> Value:
        """Follows an import through `sys.path` if exactly one module of the project has this name in it."""
        fitting = [path for path in module.paths if self._project.importer.may_have(path, name)]
        values = [value for path in fitting if (value := self.member(ProjectModule(path), name)) is not UNKNOWN]
        if len(values) > 1:
            return Unfollowed(name, f"more than one module of the project is named `{module.name}`")
        return values[0] if values else External(f"{module.name}.{name}")

    def track_define(self, method: Value, site: ast.expr, scope: PythonScope) -> Value:
        if not isinstance(method, Modelled):
            return method
        location = Location(scope.module.path, site.lineno)
        self._define_values[location] = scope.module

        def call(arguments: CallArguments) -> Value:
            self._called_define_values.add(location)
            return self.apply(method, arguments)

        return Modelled(call)

    def note_function(self, function: ProjectFunction) -> None:
        if function.scope.module.hot.includes_body(function.node):
            self._hot_functions[function.node] = function

    def call(self, callee: Value, arguments: CallArguments, site: ast.expr, scope: PythonScope) -> Value:
        has_arguments = bool(arguments.positional or arguments.keywords or getattr(callee, "receiver", ()))
        self._stack.append(_ActiveCall(site, scope.module, callee, has_arguments))
        try:
            return self.apply(self._torch.configured(callee, site) or callee, arguments)
        finally:
            self._stack.pop()

    def apply(self, callee: Value, arguments: CallArguments) -> Value:
        if isinstance(callee, Modelled):
            return callee.call(arguments) if callee.call else UNKNOWN
        if isinstance(callee, External):
            return self._apply_external(callee.name, arguments)
        if isinstance(callee, Unfollowed):
            return self._apply_unfollowed(callee)
        if isinstance(callee, ClassOrInstance) and callee.is_class:
            instance = ClassOrInstance({}, [callee], is_class=False)
            self.apply(self.attribute(instance, "__init__"), arguments)
            return instance
        if not isinstance(callee, ProjectFunction) or len(self._stack) > MAX_CALL_DEPTH:
            return UNKNOWN
        if any(
            isinstance(call.callee, ProjectFunction) and call.callee.node is callee.node for call in self._stack[:-1]
        ):
            return UNKNOWN  # recursion is not followed
        self._called.add(callee.node)
        return self._enter(callee, arguments)

    def _apply_external(self, name: str, arguments: CallArguments) -> Value:
        if name == "functools.partial" and arguments.positional:
            return Modelled(partial(self._apply_partial, arguments))
        if name == "builtins.map" and len(arguments.positional) == 2:
            items = items_of(arguments.get(1))
            results = [self.apply(arguments.get(0), CallArguments([item], {})) for item in items or [UNKNOWN]]
            return results if items else UNKNOWN
        if name == "builtins.getattr":
            return self._getattr(arguments)
        if name == "builtins.exec":
            return self._exec()
        model = self._torch.model(name)
        return model(arguments) if model else call_external(name, arguments)

    def _getattr(self, arguments: CallArguments) -> Value:
        name = arguments.get(1)
        if not isinstance(name, str) or name not in REGISTERING_WORDS:
            return UNKNOWN
        value = self.attribute(arguments.get(0), name)
        if value is UNKNOWN:
            return External(f"{HOLE}.{name}")
        call = self._stack[-1]
        return self.track_define(value, call.node, PythonScope(call.module)) if name == "define" else value

    def _exec(self) -> None:
        """Code in a string is not read. It is a gap if it, or the code that builds it, can define an operator."""
        call = self._stack[-1]
        names = [name for name, depth in call.module.hot.names.items() if depth < 2 and name != "impl"]
        if not any(f"{name}(" in call.module.text for name in names):
            return  # without parsing the whole file
        defining_call = re.compile(rf"(?:\b|\\n)(?:{'|'.join(names)})\(")
        strings = (node.value for node in ast.walk(call.module.tree) if isinstance(node, ast.Constant))
        if not any(isinstance(text, str) and defining_call.search(text) for text in strings):
            return
        # In a description of code, a name is followed by a parenthesis only inside a string.
        if defining_call.search(code := self._code_of_active_calls()):
            reason = "`exec` runs code that may define operators, and that cannot be read"
            self.found.unresolved(Location(call.module.path, call.node.lineno), reason, unread_code=code)

    def _apply_unfollowed(self, callee: Unfollowed) -> Value:
        """Reports the call if the name is a known wrapper. The result may be a decorator, so its calls count too."""
        if callee.name not in self._stack[-1].module.hot.names:
            return UNKNOWN
        reason = f"`{callee.name}` may define operators, but cannot be followed: {callee.why}"
        self.found.unresolved(self.location_of(""), reason, unread_code=self.unread_code())
        return callee

    def _apply_partial(self, first: CallArguments, rest: CallArguments) -> Value:
        whole = CallArguments(
            [*first.positional[1:], *rest.positional],
            first.keywords | rest.keywords,
            first.has_unknown_rest or rest.has_unknown_rest,
        )
        return self.apply(first.get(0), whole)

    def _enter(self, function: ProjectFunction, arguments: CallArguments) -> Value:
        frame = Frame(PythonScope(function.scope.module, function.scope, _bind(function, arguments)))
        if self.run(function.node.body, frame):
            frame.results.append(None)
        return reduce(either, frame.results[1:], force(frame.results[0])) if frame.results else UNKNOWN

    def _calls_that_pass_arguments(self) -> list[_ActiveCall]:
        """The calls in progress, innermost first, up to one without arguments. Calls further out pass nothing in."""
        calls = []
        for call in reversed(self._stack):
            if isinstance(call.callee, ProjectFunction) and not call.has_arguments:
                break
            calls.append(call)
        return calls

    def location_of(self, name: str) -> Location:
        """Where to report an operator: the innermost call that has its name in a string, or else the outermost."""
        literal = max(re.split(f"[{HOLE}.]", name.partition("(")[0].rpartition("::")[2].strip()), key=len)
        for call in self._calls_that_pass_arguments():
            source = call.module.source(call.node)
            if literal and any(start + literal in source for start in "\"':"):
                break
        return Location(call.module.path, call.node.lineno)

    def active_calls(self) -> list[tuple[ast.expr, ParsedModule]]:
        """The calls in progress, outermost first."""
        return [(call.node, call.module) for call in self._stack]

    def unread_code(self) -> str:
        """The code that decides the arguments of the calls in progress, for a fingerprint."""
        return self._code_of_active_calls() if self._is_compared else ""

    def _code_of_active_calls(self) -> str:
        calls = self._calls_that_pass_arguments()
        parts = (
            self._unread.of_call(call.module, call.node, isinstance(call.callee, ProjectFunction)) for call in calls
        )
        return " ".join(text for texts in parts for text in texts)


def _bind(function: ProjectFunction, arguments: CallArguments) -> dict[str, Value]:
    """The value of each parameter in this call."""
    parameters = function.node.args
    positional = [part.arg for part in (*parameters.posonlyargs, *parameters.args)]
    names = dict.fromkeys([*positional, *(part.arg for part in parameters.kwonlyargs)], UNKNOWN)
    given = [*function.receiver, *arguments.positional]
    others = {name: value for name, value in arguments.keywords.items() if name not in names}
    if not arguments.has_unknown_rest:
        names |= function.defaults
    names |= dict(zip(positional, given, strict=False)) | {n: v for n, v in arguments.keywords.items() if n in names}
    for rest, value in ((parameters.vararg, tuple(given[len(positional) :])), (parameters.kwarg, others)):
        if rest is not None:
            names[rest.arg] = UNKNOWN if arguments.has_unknown_rest else value
    return names
