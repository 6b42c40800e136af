"""Chooses the files of a tree to scan, by the same rules on disk and in git."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from schemachk.sources.trees import CODE, ProjectTree, UnreadPath, is_searched, is_within, tidy


class Selection(NamedTuple):
    """The files to scan (`paths`), and the tree that has what they include and import.

    `roots` are the files and folders that were asked for. `unread` is what belongs to them and cannot be read.
    """

    tree: ProjectTree
    roots: Sequence[str]
    paths: list[str]
    unread: Sequence[UnreadPath]

    @property
    def document(self) -> str | None:
        """The path, if this selection is just one list of schemas or one snapshot."""
        if len(self.paths) == len(self.roots) == 1 and not self.paths[0].endswith(CODE):
            return self.paths[0]
        return None


class _Place(NamedTuple):
    """Where a folder is. `relatives` are its paths from the roots and from the project. Each path ends in a slash."""

    absolute: str
    relatives: list[str]
    is_searched: bool


class PathFilter:
    """Tells which paths are under the roots and not excluded.

    A pattern of `exclude` is tried from the `project` folder and from each root, so that it treats two copies of a
    project alike.
    """

    def __init__(self, roots: Sequence[str], exclude: Sequence[str], project: str) -> None:
        self.roots = roots
        self._current = os.getcwd()
        self._root_prefixes = [self._prefix(root) for root in roots]
        self._project_prefix = self._prefix(project)
        self._excluded = [glob for pattern in exclude for glob in _globs(pattern)]
        self._place = cache(self._find_place)

    def admits(self, path: str, may_be_code: bool) -> bool:
        """A root is admitted whatever its name. Any other path must be code, in a folder that is searched."""
        folder, slash, name = path.rpartition("/")
        place = self._place(folder + slash)
        if not (may_be_code and place.is_searched) and f"{place.absolute}{name}/" not in self._root_prefixes:
            return False
        return not any(fnmatchcase(start + name, glob) for glob in self._excluded for start in place.relatives)

    def _find_place(self, folder: str) -> _Place:
        absolute = self._prefix(folder)
        relatives = [absolute.removeprefix(prefix) for prefix in self._root_prefixes if absolute.startswith(prefix)]
        is_found = any(is_searched(relative.removesuffix("/")) for relative in relatives)
        if absolute.startswith(self._project_prefix):
            relatives.append(absolute.removeprefix(self._project_prefix))
        return _Place(absolute, relatives, is_found)

    def _prefix(self, path: str) -> str:
        return tidy(os.path.join(self._current, path)).rstrip("/") + "/"


def _globs(pattern: str) -> set[str]:
    """A pattern covers a folder with all that is in it, and a pattern with no slash matches at any depth."""
    pattern = pattern.removeprefix("./").rstrip("/")
    forms = {pattern, pattern.replace("**/", "")}
    if "/" not in pattern:
        forms.add(f"*/{pattern}")
    return forms | {f"{form}/*" for form in forms}


def select(tree: ProjectTree, wanted: PathFilter) -> Selection:
    unread = [problem for root in wanted.roots if (problem := tree.follow(root))]
    unread += _follow_links(tree, wanted)
    paths = sorted(path for path in tree.paths if wanted.admits(path, path.endswith(CODE)))
    return Selection(tree, wanted.roots, paths, unread)


def _follow_links(tree: ProjectTree, wanted: PathFilter) -> list[UnreadPath]:
    """Follows each link under the roots that leads to more of the project. Returns those that lead out of it."""
    if not tree.links:
        return []
    scanned = [real for root in wanted.roots if (real := tree.real_path(root))]
    unread, seen = [], set(wanted.roots)
    while links := sorted(set(tree.links) - seen):  # a folder behind a link can have more links
        seen.update(links)
        for link in links:
            name = posixpath.basename(link)
            if not is_searched(name) or not wanted.admits(link, may_be_code=True):
                continue
            target = tree.real_path(link)
            if target is None:
                # git does not know whether such a link leads to a folder, so its name has to tell.
                if ("." not in name or name.endswith(CODE)) and (problem := tree.follow(link)):
                    unread.append(problem)
            elif not tree.is_in_submodule(target) and not any(_overlap(target, other) for other in scanned):
                scanned.append(target)
                tree.follow(link)
    return unread


def _overlap(target: str, scanned: str) -> bool:
    """Whether following a link to `target` would read files of `scanned` a second time, or go round in a loop."""
    target, scanned = tidy(os.path.abspath(target)), tidy(os.path.abspath(scanned))
    if is_within(scanned, target):
        return True
    return is_within(target, scanned) and is_searched(posixpath.relpath(target, scanned))
