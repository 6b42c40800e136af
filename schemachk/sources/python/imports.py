"""Finds the project's modules by their dotted names."""

from __future__ import annotations

import posixpath
import sys
from collections.abc import Iterator
from functools import cache, cached_property

from schemachk.sources.python.values import External, ProjectModule, SearchedModule
from schemachk.sources.trees import Tree, beside

# These are never looked for in the project, even if the project is torch.
_OUTSIDE = {"torch", "typing", "typing_extensions", "collections", "functools", "textwrap", "os", "sys", "__future__"}
_MAX_FOLDERS_UP = 8


class Importer:
    """Resolves imports within one tree. The path of a module is that of its file or folder, without a suffix."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._read = cache(tree.read)

    def resolve(self, importer: str, name: str, level: int = 0) -> ProjectModule | External:
        """The module that the file `importer` imports as `name`, with `level` leading dots."""
        relative = name.replace(".", "/")
        if level:
            return ProjectModule(beside(importer, "../" * (level - 1) + relative))
        if name.partition(".")[0] not in _OUTSIDE:
            for path in self._usual_paths(importer, relative):
                if self.exists(path):
                    return ProjectModule(path)
            if paths := self._modules_named(name, importer):
                return SearchedModule(name, paths)
        return External(name)

    def exists(self, path: str) -> bool:
        return self.file_of(path) is not None or path in self._folders

    def may_have(self, path: str, name: str) -> bool:
        """Whether the module at `path` could have this attribute, judged without parsing it."""
        if self.exists(f"{path}/{name}"):
            return True
        file = self.file_of(path)
        return file is not None and (name.encode() in file[1] or b"import *" in file[1])

    def file_of(self, path: str) -> tuple[str, bytes] | None:
        for file in (posixpath.normpath(f"{path}/__init__.py"), f"{path}.py"):
            if (data := self._read(file)) is not None:
                return file, data
        return None

    def _usual_paths(self, importer: str, relative: str) -> Iterator[str]:
        """The paths to try first. `sys.path` is assumed to have the folders that are not inside a package."""
        above = (beside(importer, "../" * up) for up in range(min(importer.count("/") + 2, _MAX_FOLDERS_UP)))
        for root in (*above, *self._roots.get(relative.partition("/")[0], ())):
            if self._read(posixpath.normpath(f"{root}/__init__.py")) is None:
                yield posixpath.normpath(f"{root}/{relative}")
        # A checkout can itself be the package, under whatever name it was cloned.
        inner = relative.partition("/")[2]
        if "/" in inner:
            yield from (beside(importer, "../" * up + inner) for up in range(importer.count("/") + 1))

    def _modules_named(self, name: str, importer: str) -> list[str]:
        """The modules that `name` could mean if any folder of the project were on `sys.path`."""
        if name.partition(".")[0] in sys.stdlib_module_names:
            return []
        ending = "/" + name.replace(".", "/")
        same_name = self._by_last_name.get(name.rpartition(".")[2], ())
        return [path for path in same_name if f"/{path}".endswith(ending) and f"{path}.py" != importer]

    @cached_property
    def _by_last_name(self) -> dict[str, list[str]]:
        modules = {path.removesuffix(".py") for path in self._tree.paths if path.endswith(".py")}
        found: dict[str, list[str]] = {}
        for path in sorted(modules | self._folders):
            found.setdefault(path.rpartition("/")[2], []).append(path)
        return found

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
