"""The packages of an environment, each with its shared libraries."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from schemachk.containers import require_within
from schemachk.domain.platforms import Platform
from schemachk.environments.import_paths import Importable, ImportPaths, names_in, text_of
from schemachk.formats.extension.load_order import LIBRARY_SUFFIX
from schemachk.formats.extension.package_code import PackageCode
from schemachk.formats.extension.wheel_metadata import Metadata, header_values, normalised, read_metadata

MAX_FILES = 2_000_000

_METADATA_FOLDERS = (".dist-info", ".egg-info", "EGG-INFO")
_CHECKOUT_MARKERS = ("setup.py", "pyproject.toml", "CMakeLists.txt", ".git")
_RECORDED_LIBRARY = re.compile(r"""(?m)^"?(.+\.(?:so(?:\.[0-9.]+)?|pyd|dll|dylib))"?(?:,[^,\n]*,[^,\n]*)?$""")
_RECORDED_TOP = re.compile(r"""(?m)^"?([^/\\,"\n]+)""")


@dataclass(eq=False)
class Package:
    """An installed distribution. Files that none accounts for get one with their folder's name, and no version."""

    name: str
    version: str | None = None
    description: str = ""
    # Its top-level folders and modules.
    roots: list[str] = field(default_factory=list)
    # The path of each library, by its path from the folder that the package is installed in.
    libraries: dict[str, str] = field(default_factory=dict)
    # Libraries that it installed outside that folder, as `tbb` does in the environment's `lib`.
    outside_libraries: list[str] = field(default_factory=list)

    @cached_property
    def code(self) -> PackageCode:
        return PackageCode.in_folders(self.roots)

    def metadata(self, platform: Platform, python: str | None) -> Metadata:
        return read_metadata(self.description, platform, python)


class Installation:
    """`packages` is by normalised name. `torch` is the folder that `import torch` finds; it is not searched."""

    def __init__(self, paths: ImportPaths) -> None:
        self.packages: dict[str, Package] = {}
        self.torch: str | None = None
        # The package that installed a file or folder, by its path; and the one that claims a top-level name.
        self._owners: dict[str, Package] = {}
        self._claims: dict[str, Package] = {}
        self._visited: set[str] = set()
        self._file_count = 0
        for folder in paths.folders:
            found = (os.path.join(folder, name) for name in names_in(folder) if name.endswith(_METADATA_FOLDERS))
            # An interrupted upgrade leaves the old metadata too. The files then belong to the newer.
            for metadata in sorted(filter(os.path.exists, found), key=os.path.getmtime):
                self._add_distribution(folder, metadata)
        for importable in paths.importables():
            if importable.name == "torch" and os.path.isfile(os.path.join(importable.path, "version.py")):
                self.torch = self.torch or importable.path
            elif not self._is_beside_project(importable):
                self._add_importable(importable)

    def _add_distribution(self, site: str, folder: str) -> None:
        description = text_of(f"{folder}/METADATA") or text_of(f"{folder}/PKG-INFO") or text_of(folder)
        name_in_path, _, rest = os.path.basename(folder).rpartition(".")[0].partition("-")
        name = next(iter(header_values(description, "Name")), name_in_path)
        version = next(iter(header_values(description, "Version")), rest.partition("-")[0] or None)
        package = Package(name, version, description)
        key = normalised(name)
        # An editable install has metadata twice. A copy that another one hides is a package of its own.
        if key in self.packages and self.packages[key].version == version:
            package = self.packages[key]
        self.packages.setdefault(key if key not in self.packages else folder, package)
        record = text_of(f"{folder}/RECORD").replace("\r\n", "\n")
        for top in set(_RECORDED_TOP.findall(record)):
            self._owners.setdefault(os.path.join(site, top), package)
        for library in _RECORDED_LIBRARY.findall(record):
            path = os.path.normpath(os.path.join(site, library))
            self._owners[path] = package
            if library.startswith(".."):
                package.outside_libraries.append(path)
        for top in (*text_of(f"{folder}/top_level.txt").split(), key.replace("-", "_")):
            self._claims.setdefault(top, package)

    def _is_beside_project(self, importable: Importable) -> bool:
        """An editable install can put a whole checkout on the path. Its `build` folder has libraries that are old."""
        folder = os.path.dirname(importable.path)
        if not os.path.isdir(importable.path) or os.path.isfile(os.path.join(importable.path, "__init__.py")):
            return False
        is_checkout = any(os.path.exists(os.path.join(folder, name)) for name in _CHECKOUT_MARKERS)
        is_site = os.path.basename(folder).endswith("-packages")
        return (is_checkout or importable.name == "build") and not is_site and importable.name not in self._claims

    def _add_importable(self, importable: Importable) -> None:
        owner = self._owner_of(importable)
        if owner:
            owner.roots.append(importable.path)
        for path in self._libraries_in(importable.path):
            if owner is None:
                name = importable.name.partition(".")[0]
                owner = self.packages.setdefault(normalised(name), Package(name))
                owner.roots.append(importable.path)
            package = self._owners.get(path, owner)  # several packages can share a folder
            if importable.path not in package.roots:
                package.roots.append(importable.path)
            package.libraries[(importable.name + path[len(importable.path) :]).replace(os.sep, "/")] = path

    def _owner_of(self, importable: Importable) -> Package | None:
        claimant = self._claims.get(importable.name.partition(".")[0])
        editable = self._owners.get(importable.origin or "")
        return self._owners.get(importable.path) or claimant or editable

    def _libraries_in(self, top: str) -> Iterator[str]:
        if LIBRARY_SUFFIX.search(top) and os.path.isfile(top):
            yield top
        for folder, folders, files in os.walk(top, followlinks=True):
            real = os.path.realpath(folder)
            if real in self._visited or "pyvenv.cfg" in files or "conda-meta" in folders:
                folders.clear()
                continue
            self._visited.add(real)
            self._file_count += len(files) + len(folders)
            require_within(self._file_count, MAX_FILES, "files in an environment")
            folders[:] = sorted(name for name in folders if name not in ("__pycache__", ".git", "CMakeFiles"))
            paths = (os.path.join(folder, name) for name in sorted(filter(LIBRARY_SUFFIX.search, files)))
            yield from filter(os.path.isfile, paths)
