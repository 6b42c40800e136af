"""Selects and scans source code, on disk or in git, as the configuration says."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from typing import TYPE_CHECKING

from schemachk.config.settings import Settings
from schemachk.errors import InputError
from schemachk.loading.source import CodeOnDisk, GitSource
from schemachk.location import Location
from schemachk.sources.disk_tree import DiskTree
from schemachk.sources.garbage import garbage_collection_paused
from schemachk.sources.git.repository import Repository
from schemachk.sources.git.tree import GitTree
from schemachk.sources.selection import PathFilter, Selection, select
from schemachk.sources.trees import CODE, UnreadPath, is_within, tidy

if TYPE_CHECKING:
    from schemachk.sources.cpp.extensions import ConfiguredExtension
    from schemachk.sources.scan import Scanner
    from schemachk.sources.scan_result import ScanResult


class Workspace(ExitStack):
    """What the SOURCEs of one run share: the configuration, the git processes, and the files already parsed."""

    def __init__(self, settings: Settings, is_for_lint: bool = False) -> None:
        super().__init__()
        self.settings = settings
        self._is_for_lint = is_for_lint

    @cached_property
    def repository(self) -> Repository:
        return self.enter_context(closing(Repository()))

    @cached_property
    def _scanner(self) -> Scanner:
        from schemachk.sources.readers import ScanOptions
        from schemachk.sources.scan import Scanner

        self.enter_context(garbage_collection_paused())
        return Scanner(ScanOptions(self.settings.defines, self.settings.wrappers, self._is_for_lint))

    def scan(self, selection: Selection) -> ScanResult:
        return self.scan_all([selection])[0]

    def scan_all(self, selections: Sequence[Selection]) -> list[ScanResult]:
        """Quicker than one at a time, since the work can be shared among more cores."""
        scans = self._scanner.scan_all([(each.tree, each.paths, self._extensions(each.roots)) for each in selections])
        for scan, selection in zip(scans, selections, strict=True):
            for path, reason, identity in selection.unread:
                scan.unresolved(Location(path), reason, unread_code=identity)
        return scans

    def _extensions(self, roots: Sequence[str]) -> tuple[ConfiguredExtension, ...]:
        """Like `exclude`, their `sources` are tried from each root too, so that two copies of a project are alike."""
        from schemachk.sources.cpp.extensions import configured_extensions

        return configured_extensions(self.settings.extensions, [self.settings.folder, *roots])

    def on_disk(self, sources: Sequence[CodeOnDisk]) -> Selection:
        """The folder of the configuration means its `sources`."""
        roots = [root for source in sources for root in self._roots_for(tidy(source.label))]
        tree, wanted = DiskTree(roots), self._filter(roots)
        selection = select(tree, wanted)
        if sparse := sorted(path for path in tree.sparse if wanted.admits(path, path.endswith(CODE))):
            others = f", like {len(sparse) - 1} more" if len(sparse) > 1 else ""
            reason = f"this file is outside the sparse checkout{others}; `git::` has it"
            return selection._replace(unread=[*selection.unread, UnreadPath(sparse[0], reason, None)])
        return selection

    def in_git(self, source: GitSource, head: str = "HEAD") -> Selection:
        """`head` is the revision that `A...` is merged with."""
        repository, path = self.repository, source.path
        tree = self.commit_tree(repository.commit(source.revision, head)) if source.revision else self.index_tree()
        if not path:
            return self.project(tree)
        # As in git, a path starts at the top of the repository unless it starts with a dot.
        root = tidy(path) if path.startswith(("./", "../")) or path == "." else repository.from_top(tidy(path))
        if not _has(tree, root):
            where = f"the revision `{source.revision}`" if source.revision else "the index"
            raise InputError(f"is not in {where}", Location(path))
        return self.within(tree, self._roots_for(root))

    def commit_tree(self, commit: str | None) -> GitTree:
        """With no commit, an empty tree."""
        return GitTree(self.repository, self.repository.list_commit(commit))

    def index_tree(self) -> GitTree:
        return GitTree(self.repository, self.repository.list_index())

    def project(self, tree: GitTree) -> Selection:
        """The configured `sources`, or else the whole repository."""
        return self.within(tree, self._configured_roots or [self.repository.top])

    def within(self, tree: GitTree, roots: Sequence[str]) -> Selection:
        selection = select(tree, self._filter(roots))
        # What is on disk and never was in git would read as empty here, so each of its operators would look new.
        untracked = [
            UnreadPath(root, "git does not track this source, so its old version cannot be read", root)
            for root in roots
            if os.path.exists(root) and not _has(tree, root) and not _has(self.index_tree(), root)
        ]
        return selection._replace(unread=[*selection.unread, *untracked])

    def absent_sources(self, tree: GitTree) -> set[str]:
        """The configured `sources` that are not in `tree`."""
        return {root for root in self._configured_roots if not _has(tree, root)}

    @cached_property
    def _configured_roots(self) -> list[str]:
        return [tidy(os.path.relpath(os.path.join(self.settings.folder, path))) for path in self.settings.sources]

    def _roots_for(self, path: str) -> list[str]:
        is_project = os.path.abspath(path) == os.path.abspath(self.settings.folder)
        return self._configured_roots if is_project and self._configured_roots else [path]

    def _filter(self, roots: Sequence[str]) -> PathFilter:
        return PathFilter(roots, self.settings.exclude, self.settings.folder)


def _has(tree: GitTree, root: str) -> bool:
    """Whether git has anything at `root`, even a link or a submodule that cannot be read."""
    if posixpath.basename(root) in (".", "..") or tree.follow(root) is not None:
        return True
    return any(is_within(path, root) for path in tree.paths)
