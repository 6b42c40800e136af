"""Reads the registrations in Python, through `ast`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from schemachk.errors import InputError
from schemachk.location import Location
from schemachk.sources.found import Found
from schemachk.sources.python.imports import Importer
from schemachk.sources.python.interpreter import Interpreter
from schemachk.sources.python.modules import Depths, Module, module_name
from schemachk.sources.python.torch_library import VLLM_WRAPPER
from schemachk.sources.trees import MAX_SOURCE_BYTES, Tree
from schemachk.sources.words import Mentions

# A file with none of these, and none of the project's wrappers, is not parsed.
_CALLS = (".define(", ".impl(", ".register_fake", ".register_kernel")
_IMPORTS = ("torch.library", "torch._library", "from torch import")
_FROM_IMPORT = re.compile(r"from +([\w.]+) +import +(\([^()]*\)|(?:.*\\\r?\n)*.*)")
_STATEMENT_START = re.compile(r"\n[ \t]*(?:@|(?=[\w.]+\())([\w.]+)")


class PythonReader:
    def __init__(self, wrappers: Sequence[Mapping[str, Any]]) -> None:
        self._wrappers = wrappers
        self._names = [wrapper["function"].rpartition(".")[2] for wrapper in (*wrappers, VLLM_WRAPPER)]
        self._parsed: dict[tuple[str, bytes], Module | InputError] = {}
        self._imports: dict[bytes, _Imports] = {}
        self._mentions = Mentions()

    def read(self, tree: Tree, files: Mapping[str, bytes]) -> Found:
        found = Interpreter(Importer(tree), self._module, self._wrappers).read(self._choose(files), files)
        for path, data in files.items():
            if isinstance(error := self._parsed.get((path, data)), InputError):
                # Its wrappers may define the operators that its importers name.
                text = b"".join(
                    [data, *(other for other in files.values() if self._mentions(other, module_name(path)))]
                )
                found.unreadable(error.location or Location(path), error.message, text.decode(errors="replace"))
        return found

    def _choose(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """The files that can register anything: directly, or through a wrapper that another of them defines."""
        chosen = {path: data for path, data in files.items() if self._has_clue(data)}
        pending = list(chosen)
        told: dict[str, set[str]] = {}
        while pending:
            path = pending.pop()
            home = self._module(path, files[path])
            if home is None or not home.exports or told.get(path) == {*home.exports, *home.methods}:
                continue
            told[path] = {*home.exports, *home.methods}
            package = path.rpartition("/")[0] if path.endswith("/__init__.py") else None
            module = module_name(path)
            for other, data in files.items():
                if other == path or not ((package and other.startswith(package)) or self._mentions(data, module)):
                    continue
                if not any(self._mentions(data, name) for name in home.exports):
                    continue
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
        return self._mentions(data, "library") and any(self._mentions(data, words) for words in _IMPORTS)

    def _module(self, path: str, data: bytes) -> Module | None:
        """None for a file that is not valid."""
        if (path, data) not in self._parsed and len(data) <= MAX_SOURCE_BYTES:
            try:
                self._parsed[path, data] = Module(path, data, self._names)
            except InputError as error:
                self._parsed[path, data] = error
        module = self._parsed.get((path, data))
        return module if isinstance(module, Module) else None


class _Imports:
    """What a file seems to import and to use as a wrapper, told without parsing it."""

    def __init__(self, data: bytes) -> None:
        self._text = data.decode(errors="replace")
        self._listed = _FROM_IMPORT.findall(self._text)

    def taken(self, module: str, names: Depths) -> Depths:
        """Those of `names` that it imports from that module, or reaches as attributes of it."""
        listed = " ".join(found for source, found in self._listed if source.endswith((module, ".")))
        words = set(re.findall(r"\w+|\*", listed))
        if "*" in words or f"{module} as " in self._text:
            words.update(re.findall(r"\w+", self._text))
        elif f"{module}." in self._text:
            words.update(re.findall(rf"{re.escape(module)}\.(\w+)", self._text))
        return {name: names[name] for name in sorted(words & names.keys())}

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
