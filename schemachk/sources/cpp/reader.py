"""Reads the registrations in C++, CUDA, HIP and Objective-C++."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from schemachk.location import Location
from schemachk.sources.cpp.calls import Call, Library, Region
from schemachk.sources.cpp.files import CppFile, Project
from schemachk.sources.cpp.macros import Unreadable
from schemachk.sources.cpp.regions import Regions
from schemachk.sources.found import HOLE, IMPLICIT, Found
from schemachk.sources.trees import Tree
from schemachk.sources.words import Mentions

OPENERS = ("TORCH_LIBRARY", "RegisterOperators", "Library&", "Library &", "Library*", "Library *", "Library::")


class CppReader:
    def __init__(self, defines: Mapping[str, str]) -> None:
        self._defines = defines
        self._parsed: dict[tuple[str, bytes], CppFile] = {}
        self._done: dict[object, tuple[list[Call], str | None]] = {}
        self._mentions = Mentions()

    def read(self, tree: Tree, files: Mapping[str, bytes]) -> Found:
        project = Project(tree, self._defines, self._parsed)
        chosen, openers = self._choose(project, files)
        found = Found()
        calls: list[Call] = []
        for file in chosen:
            key = openers, tuple(project.reach(file))
            if key not in self._done:
                self._done[key] = _calls(Regions(file, project, self._defines, openers))
            own, failure = self._done[key]
            calls += own
            if failure:
                found.unreadable(Location(file.path), failure, files[file.path].decode(errors="replace"))
        _record(calls, found)
        return found

    def _choose(self, project: Project, files: Mapping[str, bytes]) -> tuple[list[CppFile], tuple[str, ...]]:
        """The files that can register anything, and the words that start a registration, with the project's macros."""
        chosen: dict[str, CppFile] = {}
        openers = list(OPENERS)
        marked = {path: data for path, data in files.items() if self._mentions(data, "Library")}
        fresh = set(OPENERS)
        while fresh:
            for word in fresh:
                for path, data in (marked if word.startswith("Library") else files).items():
                    if path not in chosen and self._mentions(data, word):
                        chosen[path] = project.file(path, data)
            fresh = {
                name
                for file in project.reach(*chosen.values())
                for name, pieces in file.macros.items()
                if name and not any(word in name for word in openers)
                if any(word in piece.text for piece in pieces for word in openers)
            }
            openers += sorted(fresh)
        return [chosen[path] for path in sorted(chosen)], tuple(openers)


def _calls(regions: Regions) -> tuple[list[Call], str | None]:
    """The calls of one file, and why there may be more."""
    calls: dict[Call, Call] = {}
    pieces = regions.file.pieces
    failure = "ends inside a comment" if pieces and pieces[-1].text.endswith("/*") else None
    try:
        for words in regions:
            for call in Region(words, regions.constant).calls():
                # Several builds can meet one call. It keeps the conditions of the first.
                calls.setdefault(call._replace(conditions=frozenset()), call)
    except Unreadable as error:
        failure = str(error)
    return list(calls.values()), failure


def _record(calls: list[Call], found: Found) -> None:
    helpers = {call.library.helper for call in calls}
    callers: dict[str, list[Call]] = {}
    for call in calls:
        if call.kind == "pass":
            callers.setdefault(call.text, []).append(call)
    for call in calls:
        if call.kind == "pass" and call.text in helpers:
            continue
        unknown = Library(HOLE, why="no library block is seen to call this function")
        for library in dict.fromkeys(_origins(call.library, call.location.file, callers, set())) or [unknown]:
            _record_call(call, library, found)


def _origins(library: Library, file: str, callers: Mapping[str, list[Call]], seen: set[str]) -> Iterator[Library]:
    """The library blocks that reach a helper function. Callers in its own file come first, since it may be static."""
    if library.helper is None:
        yield library
    elif library.helper not in seen:
        seen.add(library.helper)
        every = callers.get(library.helper, [])
        for caller in [call for call in every if call.location.file == file] or every:
            yield from _origins(caller.library, caller.location.file, callers, seen)


def _record_call(call: Call, library: Library, found: Found) -> None:
    namespace = library.namespace
    if call.kind == "impl":
        found.kernel(namespace, call.text, call.key or library.key or IMPLICIT, call.location)
    elif call.kind != "def" and library.key is not None:
        found.kernel(namespace, HOLE, library.key, call.location)
    elif call.kind != "def":
        passed = f"the library is passed to `{call.text or 'a variable'}`, which cannot be followed"
        pattern = f"{namespace}::*".replace(HOLE, "*") if namespace else "*"
        found.unresolved(call.location, call.text if call.kind == "gap" else passed, pattern)
    elif HOLE not in call.text and "(" not in call.text:
        found.define(namespace, f"{call.text}({HOLE}", call.location, "C++", why="it is inferred from a C++ function")
    else:
        why = (library.why if HOLE not in call.text else None) or "it is not made of string literals"
        found.define(namespace, call.text, call.location, "C++", call.conditions, why=why)
