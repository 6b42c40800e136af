"""The SOURCEs that are scanned: source files and folders, on disk or in git."""

from __future__ import annotations

import gc
import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from schemachk.config.settings import Settings
from schemachk.errors import InputError
from schemachk.files import errors_naming
from schemachk.location import Location
from schemachk.sources.git import GitTree, Repository, ignored_paths, open_repository, sparse_paths
from schemachk.sources.trees import CODE, DiskTree, Tree, choose, code_files, tidy

if TYPE_CHECKING:
    from schemachk.sources.scan import Scanner
    from schemachk.sources.scan_result import ScanResult

GIT = "git:"


class Selection(NamedTuple):
    """The files to scan, and the tree that holds what they include and import.

    `absent` are those that a sparse checkout leaves out.
    """

    tree: Tree
    roots: Sequence[str]
    paths: list[str]
    absent: Sequence[str] = ()

    @property
    def document(self) -> str | None:
        """The path, where this is just one list of schemas or one snapshot."""
        return self.paths[0] if len(self.paths) == len(self.roots) == 1 and not self.paths[0].endswith(CODE) else None


class Workspace(ExitStack):
    """What the SOURCEs of one run share: the configuration, a git process, and the files already parsed."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings

    @cached_property
    def repository(self) -> Repository:
        return self.enter_context(open_repository())

    @cached_property
    def _scanner(self) -> Scanner:
        from schemachk.sources.scan import Scanner

        self.enter_context(_without_collection())
        return Scanner(self.settings.defines, self.settings.wrappers)

    def scan(self, selection: Selection) -> ScanResult:
        found = self._scanner.scan(selection.tree, selection.paths)
        if absent := selection.absent:
            others = f", like {len(absent) - 1} more" * (len(absent) > 1)
            found.unresolved(Location(absent[0]), f"this file is outside the sparse checkout{others}; `git::` has it")
        return found

    def on_disk(self, paths: Sequence[str]) -> Selection:
        """The folder of the configuration stands for its `sources`."""
        roots = [root for path in map(tidy, paths) for root in (self._configured_roots(path) or [path])]
        files: dict[str, None] = {}
        for root in roots:
            with errors_naming(root):
                os.stat(root)
            files |= dict.fromkeys(code_files(root, ignored_paths(root)) if os.path.isdir(root) else [root])
        sparse = DiskTree([path for root in roots if os.path.isdir(root) for path in sparse_paths(root)])
        return self.within(DiskTree(files), roots)._replace(absent=self.within(sparse, roots).paths)

    def in_git(self, source: str, head: str = "HEAD") -> Selection:
        """`git:REV` or `git:REV:PATH`. As in git, no revision means the index, and PATH starts at the top."""
        revision, _, path = source.removeprefix(GIT).partition(":")
        if not revision and not source.startswith(f"{GIT}:"):
            raise InputError(f"`{source}` names no revision; write git:REV, git:REV:PATH, or git:: for the index")
        repository = self.repository
        tree = repository.tree(repository.commit(revision, head)) if revision else repository.index()
        if not path:
            return self.whole(tree)
        root = tidy(path) if path.startswith(("./", "../")) or path == "." else repository.from_top(tidy(path))
        if not _holds(tree, root):
            raise InputError(f"is not in {f'the revision `{revision}`' if revision else 'the index'}", Location(path))
        return self.within(tree, self._configured_roots(root) or [root])

    def whole(self, tree: GitTree) -> Selection:
        """The configured `sources`, or else all of the repository."""
        return self.within(tree, self._configured_roots(self.settings.folder) or [self.repository.top])

    def absent_sources(self, tree: Tree) -> list[str]:
        return [root for root in self._configured_roots(self.settings.folder) if not _holds(tree, root)]

    def _configured_roots(self, path: str) -> list[str]:
        folder = self.settings.folder
        if os.path.abspath(path) != os.path.abspath(folder):
            return []
        return [tidy(os.path.relpath(os.path.join(folder, source))) for source in self.settings.sources]

    def within(self, tree: Tree, roots: Sequence[str]) -> Selection:
        return Selection(tree, roots, choose(tree.paths, roots, self.settings.exclude, self.settings.folder))


def _holds(tree: Tree, root: str) -> bool:
    is_above = posixpath.basename(root) in (".", "..")
    return is_above or root in tree.paths or any(path.startswith(f"{root}/") for path in tree.paths)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Syntax trees are many small objects that all stay alive, and the collector doubles the time to make them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
