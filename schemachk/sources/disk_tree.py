"""The source files under some files and folders on disk."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence

from schemachk.files import errors_naming
from schemachk.sources.git.checkout import FolderStatus, find_top, folder_status
from schemachk.sources.trees import (
    CODE,
    MAX_SOURCE_BYTES,
    ProjectTree,
    UnreadPath,
    is_searched,
    is_within,
    outside_link,
    read_source,
    tidy,
    unread_submodule,
)

# A folder that has one of these is another repository, or a Python environment.
_OTHER_PROJECT_MARKERS = {".git", "pyvenv.cfg", "conda-meta"}
# Keeps the refusal of a huge file quick.
_MAX_HASHED_BYTES = 32 * MAX_SOURCE_BYTES


class DiskTree(ProjectTree):
    """Lists the files that git could track: not ignored ones, nested repositories or Python environments.

    `sparse` are the files that a sparse checkout leaves out.
    """

    def __init__(self, roots: Sequence[str]) -> None:
        self._roots = roots
        self._files: dict[str, None] = {}
        self._unread_roots: dict[str, UnreadPath] = {}
        self.paths = self._files
        self.links = []
        self.sparse: list[str] = []
        for root in roots:
            with errors_naming(root):
                os.stat(root)
            if not os.path.isdir(root):
                self._files[root] = None
                continue
            status = folder_status(root)
            if status.submodule_commit:
                self._unread_roots[root] = unread_submodule(root, status.submodule_commit)
            self._add_folder(root, status)

    def read(self, path: str) -> bytes | None:
        if not os.path.isfile(path):
            return None
        with errors_naming(path), open(path, "rb") as file:
            return read_source(file, min(os.fstat(file.fileno()).st_size, _MAX_HASHED_BYTES))

    def real_path(self, path: str) -> str | None:
        real = os.path.realpath(path)
        if path in self._roots:  # the user named it, so it is part of the project wherever it leads
            return tidy(real)
        top = find_top(os.path.dirname(path) or os.curdir)
        if top is not None and os.path.islink(path) and os.path.isabs(os.readlink(path)):
            return None  # as in a revision, where nothing says what such a link leads to
        projects = [top] if top else [os.path.realpath(folder) for folder in (os.curdir, *self._roots)]
        return tidy(real) if any(is_within(tidy(real), tidy(project)) for project in projects) else None

    def is_in_submodule(self, path: str) -> bool:
        return all(find_top(path) != find_top(root) for root in self._roots)

    def follow(self, path: str) -> UnreadPath | None:
        if path in self._roots:
            return self._unread_roots.get(path)
        if self.real_path(path) is None:
            is_in_git = find_top(os.path.dirname(path) or os.curdir) is not None
            return outside_link(path, os.readlink(path) if is_in_git else os.path.realpath(path))
        if os.path.isdir(path):
            status = folder_status(path)
            if not any(is_within(path, ignored) for ignored in status.ignored):
                self._add_folder(path, status)
        elif os.path.isfile(path) and path.endswith(CODE):
            self._files[path] = None
        return None

    def _add_folder(self, root: str, status: FolderStatus) -> None:
        self.sparse += status.sparse
        pending = [root]
        while pending:
            folder = pending.pop()
            with errors_naming(folder):
                entries = list(os.scandir(folder))
            if folder != root and not _OTHER_PROJECT_MARKERS.isdisjoint(entry.name for entry in entries):
                continue
            for entry in entries:
                path = entry.name if folder == os.curdir else posixpath.join(folder, entry.name)
                if path in status.ignored:
                    continue
                if entry.is_symlink():
                    self.links.append(path)
                elif entry.is_dir():
                    if is_searched(entry.name):
                        pending.append(path)
                elif entry.name.endswith(CODE):
                    self._files[path] = None
