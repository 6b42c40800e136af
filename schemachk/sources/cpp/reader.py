"""Reads the registrations in C++, CUDA, HIP and Objective-C++."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, partial

from schemachk.location import Location
from schemachk.sources.cpp.calls import Call, Library, Region
from schemachk.sources.cpp.files import MAX_DIRECTIVES, CppFile, Project
from schemachk.sources.cpp.macros import Unreadable
from schemachk.sources.cpp.regions import Regions
from schemachk.sources.scan_result import HOLE, IMPLICIT, ScanResult, file_fingerprint
from schemachk.sources.trees import Tree
from schemachk.sources.words import Mentions

MAX_OPENERS = 200
MAX_OPENER_DEPTH = 16
MAX_ROUTES = 64

OPENERS = ("TORCH_LIBRARY", "RegisterOperators", "Library&", "Library &", "Library*", "Library *", "Library::")

Callers = dict[str, dict[str, dict[Library, None]]]  # the libraries that each function is given, by file


class CppReader:
    def __init__(self, defines: Mapping[str, str]) -> None:
        self._defines = defines
        self._parsed: dict[tuple[str, bytes], CppFile] = {}
        self._done: dict[object, tuple[list[Call], str | None]] = {}
        self._mentions = Mentions()

    def read(self, tree: Tree, files: Mapping[str, bytes]) -> ScanResult:
        project = Project(tree, self._defines, self._parsed)
        found = ScanResult()
        chosen, openers = self._choose(project, files, found)
        calls: list[Call] = []
        for file in chosen:
            key = openers, tuple(project.reach(file))
            if key not in self._done:
                self._done[key] = _calls(Regions(file, project, self._defines, openers))
            own, failure = self._done[key]
            calls += own
            if failure:
                found.unreadable(
                    Location(file.path), failure, files[file.path].decode(errors="replace"), file_fingerprint(file.data)
                )
        _record(calls, found)
        return found

    def _choose(
        self, project: Project, files: Mapping[str, bytes], found: ScanResult
    ) -> tuple[list[CppFile], tuple[str, ...]]:
        """The files that can register anything, and the words that start a registration, with the project's macros."""
        chosen: dict[str, CppFile] = {}
        openers: list[str] = []
        marked = {path: data for path, data in files.items() if self._mentions(data, "Library")}
        searched: dict[CppFile, int] = {}  # for how many of the openers
        fresh: dict[str, CppFile] = {}
        for _ in range(MAX_OPENER_DEPTH):
            for word in sorted(fresh) or OPENERS:
                openers.append(word)
                for path, data in (marked if word.startswith("Library") else files).items():
                    if path not in chosen and self._mentions(data, word):
                        chosen[path] = project.file(path, data)
            fresh = {}
            for file in project.reach(*chosen.values()):
                fresh |= dict.fromkeys(self._macros_with(file, openers[searched.get(file, 0) :]), file)
                searched[file] = len(openers)
            fresh = {name: file for name, file in fresh.items() if not any(word in name for word in openers)}
            if not fresh or len(openers) + len(fresh) > MAX_OPENERS:
                break
        for file in dict.fromkeys(fresh.values()):
            limit = f"{MAX_OPENERS} macros that open a library block, nested {MAX_OPENER_DEPTH} deep"
            found.unresolved(
                Location(file.path), f"this file passes the limit of {limit}", "*", file_fingerprint(file.data)
            )
        return [chosen[path] for path in sorted(chosen)], tuple(openers)

    def _macros_with(self, file: CppFile, words: list[str]) -> list[str]:
        if not file.macros or not (words := [word for word in words if self._mentions(file.data, word)]):
            return []
        texts = ((name, piece.text) for name, pieces in file.macros.items() if name for piece in pieces)
        return [name for name, text in texts if any(word in text for word in words)]


def _calls(regions: Regions) -> tuple[list[Call], str | None]:
    """The calls of one file, and why there may be more."""
    calls: dict[Call, Call] = {}
    pieces = regions.file.pieces
    failure = "ends inside a comment" if pieces and pieces[-1].text.endswith("/*") else None
    for file in (regions.file, *regions.headers):
        if file.is_cut:
            subject = "has" if file is regions.file else f"includes {file.path}, which has"
            failure = f"{subject} more than the limit of {MAX_DIRECTIVES:,} directives"
    try:
        for words in regions:
            for call in Region(words, regions.constant).calls():
                # Several builds can meet one call. It keeps the conditions of the first.
                calls.setdefault(call._replace(conditions=frozenset()), call)
    except Unreadable as error:
        failure = failure if regions.file.is_cut else str(error)
    return list(calls.values()), failure


def _record(calls: list[Call], found: ScanResult) -> None:
    helpers = {call.library.helper for call in calls}
    callers: Callers = {}
    for call in calls:
        if call.kind == "pass":
            callers.setdefault(call.text, {}).setdefault(call.location.file, {})[call.library] = None
    origins = cache(partial(_origins, callers))
    for call in calls:
        if call.kind != "pass" or call.text not in helpers:
            for library in origins(call.library, call.location.file):
                _record_call(call, library, found)


def _origins(callers: Callers, library: Library, file: str) -> list[Library]:
    """The library blocks that reach a helper function. Callers in its own file come first, since it may be static."""
    routes = [(library, file)]
    seen = {library}
    for step, place in routes:
        files = callers.get(step.helper, {}) if step.helper is not None else {}
        for other in [place] if place in files else files:
            for caller in files[other]:
                if caller not in seen:
                    seen.add(caller)
                    routes.append((caller, other))
                if len(seen) > MAX_ROUTES:
                    return [Library(HOLE, why=f"more than the limit of {MAX_ROUTES} blocks and functions lead here")]
    blocks = [step for step, _ in routes if step.helper is None]
    return blocks or [Library(HOLE, why="no library block is seen to call this function")]


def _record_call(call: Call, library: Library, found: ScanResult) -> None:
    namespace = library.namespace
    if call.kind == "impl":
        found.kernel(namespace, call.text, call.key or library.key or IMPLICIT, call.location)
    elif call.kind != "def" and library.key is not None:
        found.kernel(namespace, HOLE, library.key, call.location)
    elif call.kind != "def":
        passed = f"the library is passed to `{call.text or 'a variable'}`, which cannot be followed"
        pattern = f"{namespace}::*".replace(HOLE, "*") if namespace else "*"
        found.unresolved(call.location, call.text if call.kind == "gap" else passed, pattern, call.text)
    elif HOLE not in call.text and "(" not in call.text:
        found.define(namespace, f"{call.text}({HOLE}", call.location, "C++", why="it is inferred from a C++ function")
    else:
        why = (library.why if HOLE not in call.text else None) or "it is not made of string literals"
        found.define(namespace, call.text, call.location, "C++", call.conditions, why=why)
