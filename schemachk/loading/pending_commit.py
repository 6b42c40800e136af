"""Finds the trees that `hook` compares, from the state of git and the variables that pre-commit sets."""

from __future__ import annotations

import os
from typing import NamedTuple

from schemachk.errors import InputError
from schemachk.loading.source import GIT_PREFIX, GitSource, Source
from schemachk.loading.workspace import Workspace
from schemachk.location import Location
from schemachk.sources.git.tree import GitTree
from schemachk.sources.selection import Selection
from schemachk.sources.trees import CPP, HEADERS, NOT_CPP, PYTHON


class PendingCommit(NamedTuple):
    """What is being committed or pushed (`new`), and what it is compared with.

    A baseline is code in git, or any other SOURCE. While a merge is concluded, each parent is a baseline.
    """

    new: Selection
    new_label: str
    baselines: list[Selection | Source]
    baseline_label: str
    is_against_head: bool = False

    @property
    def is_empty(self) -> bool:
        """Whether `new` is identical to its only baseline."""
        old, *others = self.baselines
        return not others and isinstance(old, Selection) and _contents(old) == _contents(self.new)

    @property
    def needs_review(self) -> bool:
        """False if no file differs that could change an operator."""
        if self.is_empty:
            return True
        return all(not isinstance(old, Selection) or _may_change_operators(old, self.new) for old in self.baselines)


def find_pending_commit(workspace: Workspace, against: Source | None) -> PendingCommit:
    start, end = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    if start and end:
        tree, head, new_label = workspace.commit_tree(workspace.repository.commit(end)), end, end
        against = against or GitSource(f"{GIT_PREFIX}{start}...", f"{start}...", "")
    else:
        tree, head, new_label = workspace.index_tree(), "HEAD", "the index"

    baselines: list[Selection | Source]
    if against is None:
        parents = workspace.repository.parents()
        trees = [workspace.commit_tree(parent) for parent in parents] or [workspace.commit_tree(None)]
        baselines = [workspace.project(old) for old in trees]
        commit = PendingCommit(
            workspace.project(tree), new_label, baselines, _parents_label(parents), is_against_head=True
        )
    elif isinstance(against, GitSource) and not (old := workspace.in_git(against, head)).document:
        commit = PendingCommit(workspace.within(tree, old.roots), new_label, [old], against.label)
    else:
        commit = PendingCommit(workspace.project(tree), new_label, [against], against.label)
    _require_sources(workspace, [tree, *(_tree(old) for old in commit.baselines if isinstance(old, Selection))])
    return commit


def _parents_label(parents: list[str]) -> str:
    if not parents:
        return "nothing (first commit)"
    if len(parents) == 1:
        return f"HEAD ({parents[0][:7]})"
    return "both parents of the merge" if len(parents) == 2 else "every parent of the merge"


def _require_sources(workspace: Workspace, trees: list[GitTree]) -> None:
    """A misspelt source would let every commit pass. A source that only some trees lack was added or removed."""
    absent = set.intersection(*(workspace.absent_sources(tree) for tree in trees))
    if absent and all(tree.paths for tree in trees):
        message = f"`sources` names `{min(absent)}`, which git does not track"
        raise InputError(message, Location(workspace.settings.file or ""))


def _tree(selection: Selection) -> GitTree:
    assert isinstance(selection.tree, GitTree)
    return selection.tree


def _contents(selection: Selection) -> object:
    return _tree(selection).ids, selection.unread


def _may_change_operators(old: Selection, new: Selection) -> bool:
    """A changed file counts even if it is not scanned, since a scanned file may include or import it."""
    if old.unread != new.unread:
        return True
    changed = {path for path, _ in _tree(old).ids.items() ^ _tree(new).ids.items()}
    scanned = changed.intersection([*old.paths, *new.paths])
    if any(path.endswith((*HEADERS, *PYTHON)) or (path in scanned and not path.endswith(CPP)) for path in changed):
        return True
    return not all(_is_harmless_edit(path, old, new) for path in changed if not path.endswith(NOT_CPP))


def _is_harmless_edit(path: str, old: Selection, new: Selection) -> bool:
    from schemachk.sources.cpp.inert_edits import is_inert_edit, may_be_included

    versions = [side.tree.read(path) or b"" for side in (old, new)]
    return is_inert_edit(*versions) if path.endswith(CPP) else not any(map(may_be_included, versions))
