"""Tells which compiled extensions a C++ file belongs to, from the configuration and from `setup.py`."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from schemachk.domain.extensions import Extension, Extensions
from schemachk.sources.trees import HEADERS, MAX_SOURCE_BYTES, Tree, is_within, tidy

if TYPE_CHECKING:
    from schemachk.sources.cpp.setup_script import ExtensionCall

SETUP_FILE = "setup.py"
# torch's build defines `TORCH_EXTENSION_NAME` for what these make.
EXTENSION_CLASSES = ("CppExtension", "CUDAExtension", "SyclExtension")
_FOLDERS_ABOVE_CURRENT = 3


class ConfiguredExtension(NamedTuple):
    """An `extensions` entry. `patterns` are absolute paths of files or folders, and may be globs."""

    extension: Extension
    patterns: tuple[str, ...]

    def has(self, path: str) -> bool:
        absolute = tidy(os.path.abspath(path))
        return any(
            is_within(absolute, pattern)
            or fnmatchcase(absolute, pattern)
            or fnmatchcase(absolute, pattern.replace("**/", ""))
            for pattern in self.patterns
        )


def configured_extensions(
    entries: Iterable[tuple[str, Sequence[str]]], folders: Sequence[str]
) -> tuple[ConfiguredExtension, ...]:
    """Each entry has a name, and sources that can start at any of `folders`."""
    return tuple(
        ConfiguredExtension(
            Extension(name, None, number),
            tuple(tidy(os.path.abspath(os.path.join(folder, path))) for folder in folders for path in sources),
        )
        for number, (name, sources) in enumerate(entries)
    )


class ExtensionFinder:
    """The extensions of one tree."""

    def __init__(self, tree: Tree, configured: Sequence[ConfiguredExtension]) -> None:
        self._tree = tree
        self._configured = configured
        self._calls: dict[str, list[ExtensionCall] | None] = {}
        self._scripts_above = cache(self._find_scripts_above)

    def extensions_of(self, path: str) -> Extensions:
        """The configuration goes first, and then the nearest `setup.py` that lists the file."""
        if configured := frozenset(each.extension for each in self._configured if each.has(path)):
            return configured
        scripts = self._scripts_above(posixpath.dirname(path))
        for folder, calls in scripts:
            if listing := [(number, call) for number, call in enumerate(calls) if path in call.sources]:
                return frozenset(
                    Extension(call.name, folder, number, path not in call.optional)
                    for number, call in listing
                    if call.name
                )
        return _only_candidate(path, *scripts[0]) if scripts else frozenset()

    def _find_scripts_above(self, start: str) -> list[tuple[str, list[ExtensionCall]]]:
        folders = _folders_from(start, self._tree)
        return [(folder, calls) for folder in folders if (calls := self._calls_in(folder)) is not None]

    def _calls_in(self, folder: str) -> list[ExtensionCall] | None:
        """None if the folder has no `setup.py`."""
        if folder not in self._calls:
            script = self._tree.read(posixpath.normpath(posixpath.join(folder, SETUP_FILE)))
            self._calls[folder] = None if script is None else []
            if (
                script
                and len(script) <= MAX_SOURCE_BYTES
                and any(name.encode() in script for name in EXTENSION_CLASSES)
            ):
                from schemachk.sources.cpp.setup_script import extension_calls

                self._calls[folder] = extension_calls(script, folder, self._tree.paths)
        return self._calls[folder]


def _only_candidate(path: str, folder: str, calls: Sequence[ExtensionCall]) -> Extensions:
    """A file that is not listed can be a header, or be among the sources that could not be worked out."""
    names = {call.name for call in calls if path.endswith(HEADERS) or not call.is_complete}
    if len(names) != 1 or (name := names.pop()) is None:
        return frozenset()
    return frozenset([Extension(name, folder, number=None, is_certain=False)])


def _folders_from(folder: str, tree: Tree) -> Iterator[str]:
    """This folder, and then those above it."""
    while posixpath.basename(folder) not in ("", ".."):
        yield folder
        folder = posixpath.dirname(folder)
    for _ in range(0 if folder.startswith("/") else _FOLDERS_ABOVE_CURRENT + 1):
        yield folder or "."
        if tree.is_checkout_top(folder):
            return
        folder = posixpath.join(folder, "..")
