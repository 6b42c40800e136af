"""Which trees `hook` compares, from the state of git and what pre-commit passes."""

from __future__ import annotations

import os
from typing import NamedTuple

from schemachk.api.projects import GIT, Selection, Workspace
from schemachk.errors import InputError
from schemachk.location import Location
from schemachk.sources.git import GitTree, Repository
from schemachk.sources.trees import CPP, HEADERS, NOT_CPP, PYTHON, Tree


class Commit(NamedTuple):
    """`new` is what is being committed. A baseline is a selection from git, or the name of another SOURCE.

    There are several baselines while a merge is concluded. `is_empty` says that `new` is its own baseline.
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
    if start and end:
        tree, against = repository.tree(repository.commit(end)), against or f"{GIT}{start}..."
    else:
        tree, end = repository.index(), None
    new = workspace.whole(tree)
    baselines: list[Selection | str]
    if against is None:
        parents = repository.parents()
        baselines = [workspace.whole(repository.tree(parent)) for parent in parents or [""]]
        label = ("nothing (first commit)", "HEAD", "both parents of the merge", "every parent of the merge")[
            min(len(parents), 3)
        ]
        label += f" ({parents[0][:7]})" if len(parents) == 1 else ""
    else:
        label = against = _spelled_out(against, repository)
        old = workspace.in_git(against, end or "HEAD") if against.startswith(GIT) else None
        baselines = [against if old is None or old.document else old]
        if old is not None and not old.document:
            new = workspace.within(tree, old.roots)
    olds = [old for old in baselines if isinstance(old, Selection)]
    _require_sources(workspace, [tree, *(old.tree for old in olds)])
    return Commit(new, end or "the index", baselines, label, [_ids(old) for old in olds] == [tree.ids])


def _spelled_out(against: str, repository: Repository) -> str:
    """A baseline may be a bare revision."""
    is_bare = not against.startswith(GIT) and not os.path.exists(against)
    return GIT + against if is_bare and repository.find_commit(against.removesuffix("...")) else against


def _require_sources(workspace: Workspace, trees: list[Tree]) -> None:
    """A misspelt source would pass every commit. One that the commit deletes is a removal."""
    absent = set.intersection(*(set(workspace.absent_sources(tree)) for tree in trees))
    if absent and all(tree.paths for tree in trees):
        message = f"`sources` names `{min(absent)}`, which git does not track"
        raise InputError(message, Location(workspace.settings.file or ""))


def _ids(selection: Selection) -> dict[str, str]:
    assert isinstance(selection.tree, GitTree)
    return selection.tree.ids


def _differs(old: Selection, new: Selection) -> bool:
    """A file counts even if it is not scanned, since one that is may include or import it."""
    changed = {path for path, _ in _ids(old).items() ^ _ids(new).items()}
    scanned = changed.intersection([*old.paths, *new.paths])
    if any(path.endswith((*HEADERS, *PYTHON)) or (path in scanned and not path.endswith(CPP)) for path in changed):
        return True
    return not all(_is_inert(path, old, new) for path in changed if not path.endswith(NOT_CPP))


def _is_inert(path: str, old: Selection, new: Selection) -> bool:
    from schemachk.sources.cpp.fingerprint import is_inert_edit, may_be_included

    versions = [side.tree.read(path) or b"" for side in (old, new)]
    return is_inert_edit(*versions) if path.endswith(CPP) else not any(map(may_be_included, versions))
