"""Turns the calls that were found in C++ into declarations, kernels and gaps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from schemachk.domain.declarations import Condition
from schemachk.domain.extensions import Extensions
from schemachk.location import Location
from schemachk.sources.cpp.calls import LibraryCall, LibraryVariable
from schemachk.sources.cpp.files import CppFile
from schemachk.sources.cpp.signatures import RegisteredFunction
from schemachk.sources.cpp.stray_defs import DefCall
from schemachk.sources.cpp.unread_code import CppUnreadCode
from schemachk.sources.scan_result import HOLE, IMPLICIT, ScanResult, qualified, without_spacing

MAX_ROUTES = 64


class FileCalls(NamedTuple):
    """The calls in one file, as it is compiled into `extensions`. `functions` has the kernel of each that has one."""

    file: CppFile
    extensions: Extensions
    calls: list[LibraryCall]
    functions: Mapping[LibraryCall, RegisteredFunction]


class CallRecorder:
    """Records the calls of a whole tree together, because a library can be passed to a function in another file."""

    def __init__(self, files: Sequence[FileCalls], unread: CppUnreadCode, found: ScanResult) -> None:
        self._calls = [(call, source) for source in files for call in source.calls]
        self._unread = unread
        self._found = found
        self._helpers = {call.library.helper for call, _ in self._calls}
        self._passes: dict[str, dict[str, list[LibraryCall]]] = {}  # by the called function, then by file
        self._defs: dict[str, list[LibraryCall]] = {}  # by file
        for call, _ in self._calls:
            if call.kind == "pass":
                self._passes.setdefault(call.text, {}).setdefault(call.location.file, []).append(call)
            elif call.kind == "def":
                self._defs.setdefault(call.location.file, []).append(call)
        self._routes = cache(self._find_routes)
        self._missed_defs = cache(self._find_missed_defs)

    def record_calls(self) -> None:
        for call, source in self._calls:
            if call.kind == "pass" and call.text in self._helpers:
                continue
            if call.kind == "unknown call" and self._unread.is_declared(call.text, source.file):
                continue
            libraries, passes = self._routes(call.library, call.location.file)
            for library in libraries:
                self._record(call, library, source, passes)

    def record_stray_defs(self, file: CppFile) -> None:
        """Reports each `def` in `file` that has a schema but was not found in any library block."""
        missed = self._missed_defs(file)
        # The line of a `def` that is an argument of a macro is that of the macro, so names are compared too.
        read_names = {qualified(None, call.text) for call in self._defs.get(file.path, ())} if missed else set()
        for stray in missed:
            if stray.name is not None and stray.name not in read_names:
                text = stray.name.replace("*", HOLE) + f"({HOLE}"
                code = self._unread.with_definitions(stray.argument, file)
                code += self._unread.template_inputs(stray.argument, file, stray.line)
                location = Location(file.path, stray.line)
                self._found.define(HOLE, text, location, "C++", why="its library is not known", unread_code=code)

    def _find_missed_defs(self, file: CppFile) -> list[DefCall]:
        read_lines = {call.location.line for call in self._defs.get(file.path, ())}
        if read_lines.issuperset(file.def_lines):
            return []  # without reading the file
        return [call for call in file.def_calls if call.line not in read_lines]

    def _find_routes(self, library: LibraryVariable, path: str) -> tuple[list[LibraryVariable], list[LibraryCall]]:
        """The library blocks that reach a helper function, and the calls on the way."""
        reached = {library: path}
        pending = [library]
        passes = []
        for parameter in pending:
            for call in self._callers(parameter, reached[parameter]):
                passes.append(call)
                if call.library not in reached:
                    reached[call.library] = call.location.file
                    pending.append(call.library)
                if len(reached) > MAX_ROUTES:
                    why = f"more than the limit of {MAX_ROUTES} blocks and functions lead here"
                    return [LibraryVariable(HOLE, why=why)], passes
        blocks = [each for each in reached if each.helper is None]
        return blocks or [LibraryVariable(HOLE, why="no library block is seen to call this function")], passes

    def _callers(self, parameter: LibraryVariable, path: str) -> Iterator[LibraryCall]:
        """If the helper is called in its own file, it may be static, so calls in other files are ignored."""
        by_file = self._passes.get(parameter.helper, {}) if parameter.helper is not None else {}
        for caller_path in [path] if path in by_file else by_file:
            yield from by_file[caller_path]

    def _record(
        self, call: LibraryCall, library: LibraryVariable, source: FileCalls, passes: list[LibraryCall]
    ) -> None:
        found, namespace, file = self._found, library.namespace, source.file
        if call.kind == "impl":
            key = call.key or library.key or IMPLICIT
            found.kernel(namespace, call.text, key, call.location, source.functions.get(call), source.extensions)
        elif call.kind == "def":
            if not self._record_inferred(call, library, source):
                self._record_def(call, library, source, passes)
        elif call.kind == "own":
            found.own_namespace(namespace or HOLE, call.location, "C++", call.conditions, source.extensions)
        elif library.key is None:
            pattern = f"{namespace}::*".replace(HOLE, "*") if namespace else "*"
            # Any `def` in this file that was not read may be a call on the library that could not be followed.
            missed = [without_spacing(each.argument) for each in self._missed_defs(file)]
            code = self._unread.with_definitions(call.code, file) + self._template_inputs(call, library, file)
            found.unresolved(call.location, _reason(call), pattern, " ".join([code, *missed]))
        elif call.kind != "unknown call":
            found.kernel(namespace, HOLE, library.key, call.location)

    def _record_inferred(self, call: LibraryCall, library: LibraryVariable, source: FileCalls) -> bool:
        """Records the schemas that torch infers from a `def`'s function. False unless each build's is known."""
        function = source.functions.get(call)
        if function is None or HOLE in qualified(library.namespace, call.text):
            return False
        builds: dict[str, list[frozenset[Condition]]] = {}
        for signature in function.by_build:
            if signature is None or (schema := signature.inferred_schema(call.text.strip())) is None:
                return False
            builds.setdefault(schema, []).append(signature.conditions)
        for schema, each_build in builds.items():
            for conditions in each_build if len(builds) > 1 else [call.conditions]:
                self._found.define(
                    library.namespace, schema, call.location, "C++", conditions, extensions=source.extensions
                )
        return True

    def _record_def(
        self, call: LibraryCall, library: LibraryVariable, source: FileCalls, passes: list[LibraryCall]
    ) -> None:
        text, code, file = call.text, "", source.file
        if HOLE in text:
            why = "it is not made of string literals"
            # In a helper function, the missing parts may be arguments.
            code = self._unread.with_definitions(" ; ".join([call.code, *sorted({each.code for each in passes})]), file)
        elif "(" not in text:
            text, why = f"{text}({HOLE}", "it is inferred from a C++ function whose types cannot all be resolved"
            code = self._unread.with_signatures(call.code, file)
        else:
            why = library.why or "it is not made of string literals"
        if HOLE in text or library.why:
            code += library.spelling + self._template_inputs(call, library, file)
        self._found.define(
            library.namespace,
            text,
            call.location,
            "C++",
            call.conditions,
            why=why,
            unread_code=code,
            extensions=source.extensions,
        )

    def _template_inputs(self, call: LibraryCall, library: LibraryVariable, file: CppFile) -> str:
        return self._unread.template_inputs(f"{library.spelling} {call.code}", file, call.location.line or 0)


def _reason(call: LibraryCall) -> str:
    if call.kind == "pass":
        return f"the library is passed to `{call.text or 'a variable'}`, which cannot be followed"
    if call.kind == "unknown call":
        return f"`{call.text}` is not declared in the project, and may be a macro that defines operators"
    return call.text
