"""Guesses from the text of files which global names hold a part of `torch.ops`, and which files use those names.

A wrong guess only causes a file, or more of it, to be parsed.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache

from schemachk.sources.python.file_calls import assigned_name
from schemachk.sources.python.modules import module_name
from schemachk.sources.words import words_in

_RENAMED_TORCH = re.compile(rb"import torch as (\w+)")
_IMPORTS_OPS = re.compile(rb"from torch(?:\._ops)? import (?:\([^)]*|.*)\bops\b")
_FROM_IMPORT = re.compile(rb"import(?<= import)[ \t]+(?:\([^)]*|(?:.*\\\r?\n)*.*)")
_NOT_CALLED = re.compile(r"ops(?<!\wops)((?:\.\w+)*)(?![\w.(])")
_IN_DEFINITION = re.compile(r"(?:def|async|class)\b|[)@]")
_LAST_WORD = re.compile(rb"(?<!\w)\w*\Z")
_LONGEST_OWNER = 60


class GlobalAliases:
    """The global aliases of a project, such as `ops` after `ops = torch.ops.demo`."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._used: dict[str, set[str]] = {}
        self._imports: dict[str, bytes] = {}

    @cached_property
    def names(self) -> set[str]:
        return {alias for alias, _ in aliases_in(self._files.values())}

    def used_in(self, path: str) -> set[str]:
        """Those that this file appears to take from another."""
        if path not in self._used:
            if _has_star_import(self._files[path]):
                self._used[path] = words_in(self._files[path], self.names)
            else:
                self._used[path] = self._imported(path, self.names) | self._used_as_attributes(path)
        return self._used[path]

    def _imported(self, path: str, names: set[str]) -> set[str]:
        if not names:
            return set()
        if path not in self._imports:
            self._imports[path] = b" ".join(_FROM_IMPORT.findall(self._files[path]))
        return words_in(self._imports[path], names)

    def _used_as_attributes(self, path: str) -> set[str]:
        """An alias can have a common name. `node.op` counts only if `node` can be a module that has the alias `op`."""
        data = self._files[path]
        owners: dict[str, set[str]] = {}
        for use in self._attribute.finditer(data) if self.names else ():
            before = data[max(0, use.start() - _LONGEST_OWNER) : use.start()].rpartition(b" ")[2]
            if b"torch.ops" not in before:
                owner = _LAST_WORD.search(before)
                owners.setdefault(use[1].decode(), set()).add(owner[0].decode() if owner else "")
        # Another file can have given a module the name that this one imports, as in `import handles as ops`.
        imported = {"ops", *self._imported(path, set().union(*owners.values()) - {""})}
        return {
            name
            for name, words in owners.items()
            if not words.isdisjoint(imported) or self._may_reach(data, words, self._holders_of(name))
        }

    def _may_reach(self, data: bytes, owners: set[str], holders: set[str]) -> bool:
        # The package at the top of a checkout has no known name.
        if "__init__" in holders or not owners.isdisjoint(holders):
            return True
        return any(_is_renamed(data, holder) for holder in words_in(data, holders))

    @cached_property
    def _attribute(self) -> re.Pattern[bytes]:
        return re.compile(rf"\.({'|'.join(sorted(self.names))})\b".encode())

    def _holders_of(self, name: str) -> set[str]:
        """The names of the modules that can have this alias, because they make it or import it."""
        return self._holders_by_name.get(name, set()) | self._holders_by_name.get("*", set())

    @cached_property
    def _holders_by_name(self) -> dict[str, set[str]]:
        holders: dict[str, set[str]] = {}
        for path, data in self._files.items():
            names = {alias for alias, _ in _global_aliases(data)} | self._imported(path, self.names)
            for name in {"*"} if _has_star_import(data) else names:
                holders.setdefault(name, set()).add(module_name(path))
        return holders


@lru_cache(maxsize=20_000)
def _has_star_import(data: bytes) -> bool:
    return b"import *" in data


def _is_renamed(data: bytes, module: str) -> bool:
    """Whether the module gets another name, with `as` or as the value of an assignment."""
    name = re.escape(module.encode(errors="replace"))
    for use in re.finditer(rb"%b(?<!\w%b)(?: +as |[ \t]*(?=[\r\n#;)]|\Z))" % (name, name), data):
        before = data[max(0, use.start() - 300) : use.start()]
        if use[0].endswith(b" as ") or re.search(rb"=[\s(]*[\w.]*\Z", before):
            return True
    return False


@lru_cache(maxsize=20_000)
def uses_torch_ops(data: bytes) -> bool:
    if b"torch.ops" in data:
        return True
    if b"ops" not in data:
        return False
    renamed = (name + b".ops" for name in _RENAMED_TORCH.findall(data))
    return b"torch._ops.ops" in data or _IMPORTS_OPS.search(data) is not None or any(each in data for each in renamed)


def aliases_in(files: Iterable[bytes]) -> set[tuple[str, str]]:
    return {alias for data in files for alias in _global_aliases(data)}


@lru_cache(maxsize=20_000)
def _global_aliases(data: bytes) -> tuple[tuple[str, str], ...]:
    """Each global name that appears to be assigned a part of `torch.ops`, with the text after `ops`."""
    if not uses_torch_ops(data):
        return ()
    text = data.decode(errors="replace")
    found = []
    for value in _NOT_CALLED.finditer(text):
        name = assigned_name(text, value.start())
        if name and name[1].isidentifier() and _is_global(text, name.start()):
            found.append((name[1], value[1]))
    return tuple(found)


def _is_global(text: str, position: int) -> bool:
    """Whether a statement starts at `position`, outside any function or class."""
    start = text.rfind("\n", 0, position) + 1
    if text[start:position].strip(" \t\ufeff"):
        return False
    while start and text[start] in " \t\r\n#":
        start = text.rfind("\n", 0, start - 1) + 1
    return _IN_DEFINITION.match(text, start) is None
