"""Guesses what a Python file imports, from its text. This is much quicker than parsing it."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property

from schemachk.sources.python.hot_lines import Depths
from schemachk.sources.words import words_in

_FROM_IMPORT = re.compile(r"from[ \t]+([\w.]+)[ \t]+import\b[ \t]*(\((?:[^()#]+|#.*)*|(?:.*\\\r?\n)*.*)")
_STATEMENT_START = re.compile(r"\n[ \t]*(?:@|(?=[\w.]+\())([\w.]+)")


class ImportHints:
    """The names that one file appears to import. A wrong guess only causes the file to be parsed."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        # Keyed by the last part of the module's name, which is empty for `from . import name`.
        self._from_imports: dict[str, set[str]] = {}
        for source, names in _FROM_IMPORT.findall(self.text):
            self._from_imports.setdefault(source.rpartition(".")[2], set()).update(re.findall(r"\w+|\*", names))
        self._used: dict[str, set[str] | None] = {}

    @property
    def text(self) -> str:
        """Not kept, since a large project has hints for thousands of files."""
        return self._data.decode(errors="replace")

    def imported(self, module: str, names: Collection[str]) -> list[str]:
        """Those of `names` that the file imports from `module`, or uses as attributes of it."""
        if module not in self._used:
            self._used[module] = self._used_names(module)
        used = self._used[module]
        return sorted(words_in(self._data, names) if used is None else used.intersection(names))

    def _used_names(self, module: str) -> set[str] | None:
        """None if any word of the file can be one."""
        listed = {*self._from_imports.get(module, ()), *self._from_imports.get("", ())}
        name = re.escape(module)
        attributes = set(re.findall(rf"{name}(?<!\w{name})(?: as |\.(\w+))", self.text))
        is_renamed = "" in attributes
        return None if "*" in listed or is_renamed else listed | attributes

    def used_as_wrappers(self, names: Depths) -> Depths:
        """Drops an indirect wrapper unless it is a decorator, or is called as a statement of its own.

        A function that registers an operator on first use and then calls it looks like an indirect wrapper too.
        Its callers use its result, and need not be parsed.
        """
        return {
            name: depth
            for name, depth in names.items()
            if depth < 2 or name in self._statement_starts or f"{name} as ".encode() in self._data
        }

    @cached_property
    def _statement_starts(self) -> set[str]:
        return {word for dotted in _STATEMENT_START.findall(self.text) for word in dotted.split(".")}
