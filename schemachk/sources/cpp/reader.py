"""Picks the C++ files that can register operators, and reads them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from schemachk.domain.extensions import Extensions
from schemachk.location import Location
from schemachk.sources.cache.notes import NotedFiles
from schemachk.sources.cache.store import Store
from schemachk.sources.cpp.calls import LibraryCall
from schemachk.sources.cpp.extensions import ConfiguredExtension, ExtensionFinder
from schemachk.sources.cpp.files import CppFile
from schemachk.sources.cpp.includes import CppProject
from schemachk.sources.cpp.recording import CallRecorder, FileCalls
from schemachk.sources.cpp.signatures import RegisteredFunction
from schemachk.sources.cpp.stray_defs import MAY_HAVE_STRAY_DEFS
from schemachk.sources.cpp.unit_calls import Request, UnitReader
from schemachk.sources.cpp.units import TranslationUnit
from schemachk.sources.cpp.unread_code import CppUnreadCode
from schemachk.sources.encodings import UNMARKED_UTF16
from schemachk.sources.scan_result import ScanResult, file_fingerprint, fingerprint_of
from schemachk.sources.words import WordSearch

EXTENSION_NAME = "TORCH_EXTENSION_NAME"
MAX_OPENERS = 200
MAX_OPENER_DEPTH = 16

# An "opener" is text that can start a registration. They are grouped by a common part, which is searched for first.
# Those that end in a bare `LIBRARY` find a `TORCH_LIBRARY` that a macro puts together with `##`.
_OPENERS = {
    "LIBRARY": (
        "TORCH_LIBRARY",
        "(LIBRARY",
        ",LIBRARY",
        ", LIBRARY",
        "#LIBRARY",
        "# LIBRARY",
        "#_LIBRARY",
        "# _LIBRARY",
    ),
    "egisterOperator": ("RegisterOperators", "registerOperator("),
    "Library": ("Library&", "Library &", "Library*", "Library *", "Library::"),
}


class CppReader:
    """Reads one tree after another, and reuses the work on the files that they share. `parsed` has those."""

    def __init__(
        self,
        defines: Mapping[str, str],
        parsed: dict[tuple[str, str], CppFile],
        store: Store | None,
        is_compared: bool,
    ) -> None:
        self._is_compared = is_compared
        self._defines = defines
        self._parsed = parsed
        self._units = UnitReader(store)
        self._search = WordSearch()

    def read(
        self, files: NotedFiles, paths: Sequence[str], configured: Sequence[ConfiguredExtension] = ()
    ) -> ScanResult:
        project = CppProject(files, self._defines, self._parsed)
        found = ScanResult()
        chosen, openers = _choose(project, paths, found)
        finder = ExtensionFinder(files.tree, configured)
        builds = [build for file in chosen for build in self._builds(file, project, finder)]
        requests = [
            Request(unit.inputs, project.include_map(unit.file), openers, unit.file, project) for unit, _ in builds
        ]
        self._units.prepare(requests)
        calls: list[FileCalls] = []
        for (unit, extensions), (own_calls, failure) in zip(builds, map(self._units.get, requests), strict=True):
            calls.append(_with_functions(unit, extensions, own_calls))
            if failure:
                # A failure can come from a header's macros, and what was not read can depend on them.
                file, *headers = project.with_headers(unit.file)
                macros = (piece.text for header in headers for piece in header.pieces if piece.kind == "define")
                fingerprint = fingerprint_of(file_fingerprint(file.data), *macros)
                found.unreadable(Location(file.path), failure, file.data.decode(errors="replace"), fingerprint)
        for header in project.with_headers(*chosen):
            if header.is_unmarked_utf16:
                text = header.data.decode(errors="replace").replace("\0", "")
                found.unreadable(Location(header.path), UNMARKED_UTF16, text, file_fingerprint(header.data))
        recorder = CallRecorder(calls, CppUnreadCode(project, paths, self._search, self._is_compared), found)
        recorder.record_calls()
        may_have_defs = {file.path for file in chosen}.union(files.which(paths, "has stray defs", _may_have_stray_defs))
        for path in filter(may_have_defs.__contains__, paths):
            recorder.record_stray_defs(project.file(path))
        return found

    def _builds(
        self, file: CppFile, project: CppProject, finder: ExtensionFinder
    ) -> Iterator[tuple[TranslationUnit, Extensions]]:
        files = project.with_headers(file)
        for name, extensions in self._by_extension_name(files, finder.extensions_of(file.path)).items():
            defines = {**self._defines, EXTENSION_NAME: name} if name else self._defines
            yield TranslationUnit.of(files, defines), extensions

    def _by_extension_name(self, inputs: Sequence[CppFile], extensions: Extensions) -> dict[str | None, Extensions]:
        """A file is read once for each value that its extensions give to `TORCH_EXTENSION_NAME`, or else under None.

        A value under `defines` goes before one from `setup.py`.
        """
        is_defined = EXTENSION_NAME in self._defines and all(each.project is not None for each in extensions)
        if is_defined or not extensions or not any(file.mentions(EXTENSION_NAME) for file in inputs):
            return {None: extensions}
        names = sorted({extension.macro_value for extension in extensions})
        return {name: frozenset(each for each in extensions if each.macro_value == name) for name in names}


def _choose(project: CppProject, paths: Sequence[str], found: ScanResult) -> tuple[list[CppFile], tuple[str, ...]]:
    """The files that have an opener, and all openers. A macro of the project that contains one is an opener too."""
    chosen: dict[str, CppFile] = {}
    openers: list[str] = []
    searched: dict[CppFile, int] = {}  # how many of the openers each file's macros have been searched for
    groups: Mapping[str, tuple[str, ...]] = _OPENERS
    new_macros: dict[str, CppFile] = {}
    for _ in range(MAX_OPENER_DEPTH):
        openers += (word for words in groups.values() for word in words)
        others = (path for path in paths if path not in chosen)
        for path in project.files.which(others, f"has any of {groups}", partial(_has_opener, groups)):
            chosen[path] = project.file(path)
        new_macros = {}
        for file in project.with_headers(*chosen.values()):
            new_macros |= dict.fromkeys(file.macros_with(openers[searched.get(file, 0) :]), file)
            searched[file] = len(openers)
        new_macros = {name: file for name, file in new_macros.items() if not any(word in name for word in openers)}
        if not new_macros or len(openers) + len(new_macros) > MAX_OPENERS:
            break
        groups = {name: (name,) for name in sorted(new_macros)}
    for file in dict.fromkeys(new_macros.values()):
        limit = f"{MAX_OPENERS} macros that open a library block, nested {MAX_OPENER_DEPTH} deep"
        reason = f"this file passes the limit of {limit}"
        found.unresolved(Location(file.path), reason, unread_code=file_fingerprint(file.data))
    return [chosen[path] for path in sorted(chosen)], tuple(openers)


def _has_opener(groups: Mapping[str, tuple[str, ...]], data: bytes) -> bool:
    return any(word.encode() in data for common, words in groups.items() if common.encode() in data for word in words)


def _may_have_stray_defs(data: bytes) -> bool:
    return b"def(" in data and MAY_HAVE_STRAY_DEFS.search(data) is not None


def _with_functions(unit: TranslationUnit, extensions: Extensions, calls: list[LibraryCall]) -> FileCalls:
    functions = {
        call: RegisteredFunction(unit, call.kernel, call.location, call.conditions)
        for call in calls
        # In a template, the declarations depend on tags that are not evaluated.
        if call.kernel is not None and not unit.file.is_template
    }
    return FileCalls(unit.file, extensions, calls, functions)
