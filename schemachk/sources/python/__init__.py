"""Reads the registrations in Python, through `ast`."""

from __future__ import annotations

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

_HOT_WORDS = (
    *("define", "impl", "custom_op", "triton_op"),
    *("register_fake", "_register_fake", "impl_abstract", "register_kernel"),
)
# A file with none of these, and none of the project's wrappers, is not parsed.
_CLUES = ("torch.library", "torch._library", ".define(", ".impl(", ".register_fake", ".register_kernel")


class PythonReader:
    def __init__(self, wrappers: Sequence[Mapping[str, Any]]) -> None:
        self._wrappers = wrappers
        self._names = [wrapper["function"].rpartition(".")[2] for wrapper in (*wrappers, VLLM_WRAPPER)]
        self._parsed: dict[tuple[str, bytes], Module | InputError] = {}
        self._mentions = Mentions()

    def read(self, tree: Tree, files: Mapping[str, bytes]) -> Found:
        chosen, words = self._choose(files)

        def parse(path: str, data: bytes) -> Module | None:
            module = self._module(path, data)
            if isinstance(module, InputError):
                return None
            module.heat(words)
            return module

        found = Interpreter(Importer(tree), parse, self._wrappers).read(chosen, files)
        for path, data in files.items():
            if isinstance(error := self._parsed.get((path, data)), InputError):
                found.unreadable(error.location or Location(path), error.message, data.decode(errors="replace"))
        return found

    def _choose(self, files: Mapping[str, bytes]) -> tuple[dict[str, bytes], set[str]]:
        """The files that can register anything, and the words that do so, with the project's wrappers."""
        chosen = {path: data for path, data in files.items() if self._has_clue(data)}
        words = {*_HOT_WORDS, *self._names}
        while True:
            modules = [
                module for path, data in chosen.items() if isinstance(module := self._module(path, data), Module)
            ]
            for module in modules:
                module.heat(words)
            fresh = {name for module in modules for name in module.exports} - words
            if not fresh:
                return dict(sorted(chosen.items())), words
            words |= fresh
            chosen |= {path: data for path, data in files.items() if any(self._mentions(data, name) for name in fresh)}

    def _has_clue(self, data: bytes) -> bool:
        if any(self._mentions(data, word) for word in (*_CLUES, *self._names)):
            return True
        return self._mentions(data, "from torch import") and self._mentions(data, "library")

    def _module(self, path: str, data: bytes) -> Module | InputError:
        if (path, data) not in self._parsed:
            try:
                if len(data) > MAX_SOURCE_BYTES:
                    raise InputError("is too large")
                self._parsed[path, data] = Module(path, data)
            except InputError as error:
                self._parsed[path, data] = error
        return self._parsed[path, data]
