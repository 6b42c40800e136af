"""Reads the registrations in Python, through `ast`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from schemachk.errors import InputError
from schemachk.location import Location
from schemachk.sources.found import Found
from schemachk.sources.python.imports import Importer
from schemachk.sources.python.interpreter import Interpreter
from schemachk.sources.python.modules import Module
from schemachk.sources.python.torch_library import VLLM_WRAPPER
from schemachk.sources.trees import MAX_SOURCE_BYTES, Tree
from schemachk.sources.words import Mentions

# A file with none of these, and none of the project's wrappers, is not parsed.
_CLUES = ("torch.library", "torch._library", ".define(", ".impl(", ".register_fake", ".register_kernel")


class PythonReader:
    def __init__(self, wrappers: Sequence[Mapping[str, Any]]) -> None:
        self._wrappers = wrappers
        self._names = [wrapper["function"].rpartition(".")[2] for wrapper in (*wrappers, VLLM_WRAPPER)]
        self._parsed: dict[tuple[str, bytes], Module | InputError] = {}
        self._mentions = Mentions()

    def read(self, tree: Tree, files: Mapping[str, bytes]) -> Found:
        found = Interpreter(Importer(tree), self._module, self._wrappers).read(self._choose(files), files)
        for path, data in files.items():
            if isinstance(error := self._parsed.get((path, data)), InputError):
                found.unreadable(error.location or Location(path), error.message, data.decode(errors="replace"))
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
            module = home.name
            for other, data in files.items():
                if other == path or not ((package and other.startswith(package)) or self._mentions(data, module)):
                    continue
                names = {
                    name: depth
                    for name, depth in home.exports.items()
                    if self._mentions(data, name) and _takes(data, name, module)
                    if other.endswith("__init__.py") or _registers_with(data, name)
                }
                if names and (user := self._module(other, data)):
                    user.adopt(names, home.methods)
                    chosen[other] = data
                    pending.append(other)
        return dict(sorted(chosen.items()))

    def _has_clue(self, data: bytes) -> bool:
        if any(self._mentions(data, word) for word in (*_CLUES, *self._names)):
            return True
        return self._mentions(data, "from torch import") and self._mentions(data, "library")

    def _module(self, path: str, data: bytes) -> Module | None:
        """None for a file that is not valid."""
        if (path, data) not in self._parsed and len(data) <= MAX_SOURCE_BYTES:
            try:
                self._parsed[path, data] = Module(path, data, self._names)
            except InputError as error:
                self._parsed[path, data] = error
        module = self._parsed.get((path, data))
        return module if isinstance(module, Module) else None


def _takes(data: bytes, name: str, module: str) -> bool:
    """Whether a file seems to import `name` from that module, or to reach it as an attribute."""
    name, module = re.escape(name), re.escape(module)
    listed = rf"from +\S*(?:{module}|\.) +import +(?:\*|\([^)]*\b{name}\b|(?:.|\\\r?\n)*\b{name}\b)"
    reached = rf"\.{name}\b" if f"{module} as ".encode() in data else rf"{module}\.{name}\b"
    return re.search(f"{listed}|{reached}".encode(), data) is not None


def _registers_with(data: bytes, name: str) -> bool:
    """Whether it uses `name` as a wrapper is used: in a decorator or a statement of its own, or at the top level."""
    name = re.escape(name)
    use = rf"^(?:[ \t]*(?:@|return +)?|\w.*= *)(?:\w+\.)*{name}(?:[(.]|\r?$)|\b{name} as "
    return re.search(use.encode(), data, re.MULTILINE) is not None
