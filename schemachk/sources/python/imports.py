"""Finds the project's modules by their dotted names."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from functools import cache, cached_property

from schemachk.sources.python.values import External, Namespace
from schemachk.sources.trees import Tree, beside

# These are never looked for in the project, even in torch's own.
_OUTSIDE = {"torch", "typing", "typing_extensions", "collections", "functools", "textwrap", "os", "sys", "__future__"}
_MAX_FOLDERS_UP = 8


class Importer:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._read = cache(tree.read)

    def resolve(self, importer: str, name: str, level: int = 0) -> Namespace | External:
        """The module that `importer` means by `name` after `level` dots."""
        relative = name.replace(".", "/")
        if level:
            return Namespace(beside(importer, "../" * (level - 1) + relative))
        if name.partition(".")[0] not in _OUTSIDE:
            for path in self._places(importer, relative):
                if self.exists(path):
                    return Namespace(path)
        return External(name)

    def exists(self, path: str) -> bool:
        return self.file_of(path) is not None or path in self._folders

    def file_of(self, path: str) -> tuple[str, bytes] | None:
        for file in (posixpath.normpath(f"{path}/__init__.py"), f"{path}.py"):
            if (data := self._read(file)) is not None:
                return file, data
        return None

    def _places(self, importer: str, relative: str) -> Iterator[str]:
        """`sys.path` is not known. It is taken to hold a folder above the importer, or any other outside a package."""
        above = (beside(importer, "../" * up) for up in range(min(importer.count("/") + 2, _MAX_FOLDERS_UP)))
        for root in (*above, *self._roots.get(relative.partition("/")[0], ())):
            if self._read(posixpath.normpath(f"{root}/__init__.py")) is None:
                yield posixpath.normpath(f"{root}/{relative}")
        # A checkout can itself be the package, under whatever name it was cloned.
        inner = relative.partition("/")[2]
        if "/" in inner:
            yield from (beside(importer, "../" * up + inner) for up in range(importer.count("/") + 1))

    @cached_property
    def _folders(self) -> set[str]:
        return {path.rpartition("/")[0] for path in self._tree.paths if path.endswith(".py")}

    @cached_property
    def _roots(self) -> dict[str, list[str]]:
        """The folders that hold a package of each name."""
        roots: dict[str, list[str]] = {}
        for path in sorted(self._tree.paths):
            if path.endswith("/__init__.py"):
                root, name = posixpath.split(posixpath.dirname(path))
                roots.setdefault(name, []).append(root or ".")
        return roots
