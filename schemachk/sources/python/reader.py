"""Reads the registrations in Python, through `ast`."""

from __future__ import annotations

import re
import sys
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from schemachk.errors import InputError
from schemachk.location import Location
from schemachk.sources.python.imports import Importer
from schemachk.sources.python.interpreter import Interpreter
from schemachk.sources.python.modules import Depths, Module, module_name
from schemachk.sources.python.torch_library import VLLM_WRAPPER
from schemachk.sources.scan_result import ScanResult, file_fingerprint
from schemachk.sources.trees import MAX_SOURCE_BYTES, Tree
from schemachk.sources.words import Mentions, WordIndex

# A file with none of these, and none of the project's wrappers, is not parsed.
_CALLS = (".impl(", ".register_fake", ".register_kernel")
_IMPORTS = ("torch.library", "torch._library", "from torch import")
_LIBRARY = re.compile(rb"library\b(?<![a-z]_library)(?!\.opcheck)")  # not `load_library`, and not a mere test
_DEFINE = re.compile(rb"\.define\b")
_FROM_IMPORT = re.compile(r"from[ \t]+([\w.]+)[ \t]+import\b[ \t]*(\((?:[^()#]+|#.*)*|(?:.*\\\r?\n)*.*)")
_PACKAGE_IMPORT = re.compile(rb"\n(?:\xef\xbb\xbf)?[ \t]*(?:from|import)[ \t]+(\w+)")
_STATEMENT_START = re.compile(r"\n[ \t]*(?:@|(?=[\w.]+\())([\w.]+)")


class PythonReader:
    def __init__(self, wrappers: Sequence[Mapping[str, Any]]) -> None:
        self._wrappers = wrappers
        self._names = [wrapper["function"].rpartition(".")[2] for wrapper in (*wrappers, VLLM_WRAPPER)]
        self._parsed: dict[tuple[str, bytes], Module | InputError] = {}
        self._imports: dict[bytes, _Imports] = {}
        self._mentions = Mentions()

    def read(self, tree: Tree, files: Mapping[str, bytes]) -> ScanResult:
        index = WordIndex(files, map(module_name, files), self._mentions)
        chosen = self._choose(files, index)
        found = Interpreter(Importer(tree), self._module, self._wrappers).read(chosen, files)
        imported = {name.decode() for data in chosen.values() for name in _PACKAGE_IMPORT.findall(b"\n" + data)}
        found.imported_packages = imported - set(map(module_name, files))
        for path, data in files.items():
            if isinstance(error := self._parsed.get((path, data)), InputError):
                # Its wrappers may define the operators that its importers name.
                text = b"".join([data, *(files[other] for other in index.files_with(module_name(path)))])
                found.unreadable(
                    error.location or Location(path),
                    error.message,
                    text.decode(errors="replace"),
                    file_fingerprint(data),
                )
        return found

    def _choose(self, files: Mapping[str, bytes], index: WordIndex) -> dict[str, bytes]:
        """The files that can register anything: directly, or through a wrapper that another of them defines."""
        chosen = {path: data for path, data in files.items() if self._has_clue(data)}
        pending, paths = list(chosen), sorted(files)
        told: dict[str, set[str]] = {}
        while pending:
            path = pending.pop()
            home = self._module(path, files[path])
            if home is None or not home.exports or told.get(path) == {*home.exports, *home.methods}:
                continue
            told[path] = {*home.exports, *home.methods}
            module = module_name(path)
            members = (other for other in _members(path, paths) if self._mentions(files[other], ". import"))
            for other in sorted({*index.files_with(module), *members} - {path}):
                data = files[other]
                if data not in self._imports:
                    self._imports[data] = _Imports(data)
                names = self._imports[data].taken(module, home.exports)
                if not other.endswith("__init__.py"):
                    names = self._imports[data].used_as_wrappers(names)
                if names and (user := self._module(other, data)):
                    user.adopt(names, home.methods)
                    chosen[other] = data
                    pending.append(other)
        return dict(sorted(chosen.items()))

    def _has_clue(self, data: bytes) -> bool:
        if any(self._mentions(data, word) for word in (*_CALLS, *self._names)):
            return True
        if self._mentions(data, ".define") and _DEFINE.search(data):
            return True
        is_imported = self._mentions(data, "library") and any(self._mentions(data, words) for words in _IMPORTS)
        return is_imported and _LIBRARY.search(data) is not None

    def _module(self, path: str, data: bytes) -> Module | None:
        """None for a file that is not valid."""
        if (path, data) not in self._parsed and len(data) <= MAX_SOURCE_BYTES:
            try:
                self._parsed[path, data] = Module(path, data, self._names)
            except InputError as error:
                self._parsed[path, data] = error
        module = self._parsed.get((path, data))
        return module if isinstance(module, Module) else None


def _members(path: str, paths: Sequence[str]) -> Sequence[str]:
    """Where `path` is a package, those of the sorted `paths` that can import from it with dots alone."""
    if path.rpartition("/")[2] != "__init__.py":
        return []
    package = path.removesuffix("__init__.py")
    return paths[bisect_left(paths, package) : bisect_left(paths, package + chr(sys.maxunicode))]


class _Imports:
    """What a file seems to import and to use as a wrapper, told without parsing it."""

    def __init__(self, data: bytes) -> None:
        self._text = data.decode(errors="replace")
        self._listed: dict[str, set[str]] = {}  # by the last part of the module's name, which dots alone leave empty
        for source, names in _FROM_IMPORT.findall(self._text):
            self._listed.setdefault(source.rpartition(".")[2], set()).update(re.findall(r"\w+|\*", names))
        self._reached: dict[str, set[str]] = {}

    def taken(self, module: str, names: Depths) -> Depths:
        """Those of `names` that it imports from that module, or reaches as attributes of it."""
        if module not in self._reached:
            self._reached[module] = self._reach(module)
        return {name: names[name] for name in sorted(self._reached[module].intersection(names))}

    def _reach(self, module: str) -> set[str]:
        words = {*self._listed.get(module, ()), *self._listed.get("", ())}
        name = re.escape(module)
        uses = set(re.findall(rf"{name}(?<!\w{name})(?: as |\.(\w+))", self._text))
        return self._words if "*" in words or "" in uses else words | uses

    @cached_property
    def _words(self) -> set[str]:
        return set(re.findall(r"\w+", self._text))

    def used_as_wrappers(self, names: Depths) -> Depths:
        """Those in a decorator or a statement of their own.

        A direct wrapper may also be called for its result. Further out, that is how operators themselves are called.
        """
        return {
            name: depth
            for name, depth in names.items()
            if depth < 2 or name in self._leading or f"{name} as " in self._text
        }

    @cached_property
    def _leading(self) -> set[str]:
        return {word for dotted in _STATEMENT_START.findall(self._text) for word in dotted.split(".")}
