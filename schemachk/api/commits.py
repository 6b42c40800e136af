"""Which trees `hook` compares, from the state of git and what pre-commit passes."""

from __future__ import annotations

import os
from typing import NamedTuple

from schemachk.api.projects import GIT, Selection, Workspace
from schemachk.errors import InputError
from schemachk.location import Location
from schemachk.sources.git import GitTree
from schemachk.sources.trees import HEADERS, PYTHON


class Commit(NamedTuple):
    """`new` is what is being committed. A baseline is a selection from git, or the name of another SOURCE.

    There are two baselines while a merge is concluded. `is_empty` says that `new` is its own baseline.
    """

    new: Selection
    new_label: str
    baselines: list[Selection | str]
    label: str
    is_empty: bool

    @property
    def can_matter(self) -> bool:
        """Whether any file differs that could change an operator."""
        return self.is_empty or all(isinstance(old, str) or _differs(old, self.new) for old in self.baselines)


def find_commit(workspace: Workspace, against: str | None) -> Commit:
    repository = workspace.repository
    start, end = (os.environ.get(f"PRE_COMMIT_{side}_REF") for side in ("FROM", "TO"))
    if not (start and end):
        start = end = None
    tree = repository.tree(repository.commit(end)) if end else repository.index()
    baselines: list[Selection | str]
    if against is None and start is None:
        parents = [found for name in ("HEAD", "MERGE_HEAD") if (found := repository.find_commit(name))]
        baselines = [workspace.whole(repository.tree(parent)) for parent in parents or [""]]
        label = ("nothing, as this is the first commit", "HEAD", "both parents of the merge")[len(parents)]
        label += f" ({parents[0][:7]})" if len(parents) == 1 else ""
    else:
        against = against or f"{GIT}{start}..."
        if not (against.startswith(GIT) or "@" in against or os.path.exists(against)) and repository.find_commit(
            against.removesuffix("...")
        ):
            against = GIT + against
        label = against
        is_in_git = against.startswith(GIT)
        baselines = [workspace.in_git(against, end or "HEAD") if is_in_git else against]
    new = workspace.whole(tree)
    old = baselines[0]
    if not isinstance(old, str) and against and ":" in against.removeprefix(GIT):
        new = workspace.within(tree, old.roots)
    trees = [tree, *(old.tree for old in baselines if not isinstance(old, str))]
    if any(tree.paths for tree in trees[1:]) or len(trees) == 1:
        for source in set.intersection(*(set(workspace.absent_sources(tree)) for tree in trees)):
            raise InputError(
                f"`sources` names `{source}`, which git does not track", Location(workspace.settings.file or "")
            )
    is_empty = len(baselines) == 1 and not isinstance(old, str) and _ids(old) == tree.ids
    return Commit(new, end or "the index", baselines, label, is_empty)


def _ids(selection: Selection) -> dict[str, str]:
    assert isinstance(selection.tree, GitTree)
    return selection.tree.ids


def _differs(old: Selection, new: Selection) -> bool:
    """A header or a module counts even if it is not scanned, since one that is may use it."""
    changed = {path for path, _ in _ids(old).items() ^ _ids(new).items()}
    return any(path.endswith((*HEADERS, *PYTHON)) for path in changed) or not changed.isdisjoint(
        (*old.paths, *new.paths)
    )
