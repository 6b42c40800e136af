"""Finds the libraries that an installed or freshly built library loads from its own package."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property

from schemachk.containers import require_within
from schemachk.containers.shared_library import MAX_SYMBOLS, is_shared_library, open_shared_library
from schemachk.errors import InputError
from schemachk.formats.extension.load_order import Chain, LibraryAt, candidate_paths, load_order
from schemachk.formats.extension.package_code import PackageCode


class Neighbours:
    """`loaded` has those that its search paths lead to, and those that the package's Python code loads first."""

    def __init__(self, root: LibraryAt) -> None:
        self._package = _package_folder(root.path)
        self._symbol_count = 0
        self.code = PackageCode.in_folders([self._package] if self._package else [])
        self.loaded = load_order(root, self._find).loaded[1:]

    def _find(self, name: str, chain: Chain) -> LibraryAt | None:
        platform = chain[0].library.platform
        system = platform.system
        if any(kind.match(name) for kind in (system.torch_library, system.system_library, system.common_library)):
            return None  # the runtime must provide it
        paths = [os.path.normpath(path) for path in candidate_paths(name, chain)]
        for path in [*filter(os.path.isfile, paths)] or self._package_files.get(name, []):
            with suppress(InputError):  # a library that cannot be read is reported as not found
                if is_shared_library(path) and (found := self._read(path)).library.platform == platform:
                    require_within(self._symbol_count, MAX_SYMBOLS, "symbols")
                    return found
        return None

    def _read(self, path: str) -> LibraryAt:
        with open_shared_library(path) as library:
            self._symbol_count += len(library.exports) + len(library.imports)
            return LibraryAt(path, library)

    @cached_property
    def _package_files(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for folder, _, names in os.walk(self._package) if self._package else ():
            for name in names:
                files.setdefault(name, []).append(os.path.join(folder, name))
        return files


def _package_folder(path: str) -> str | None:
    """The outermost Python package that the file is in. The file may be in a plain folder of it, such as `lib`."""
    package, folder = None, os.path.dirname(path)
    for depth in range(path.count(os.sep)):
        if os.path.isfile(os.path.join(folder, "__init__.py")):
            package = folder
        elif package or depth > 1:
            break
        folder = os.path.dirname(folder)
    return package
