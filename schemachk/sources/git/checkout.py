"""What git knows about a folder on disk: which files it ignores, and which it tracks but has not checked out."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from schemachk.sources.git.command import Git
from schemachk.sources.trees import tidy

SUBMODULE_MODE = "160000"


class FolderStatus(NamedTuple):
    """What git says about one folder.

    `sparse` are the files that a sparse checkout leaves out. `submodule_commit` is set if the folder itself is a
    submodule that is not checked out.
    """

    ignored: frozenset[str] = frozenset()
    sparse: tuple[str, ...] = ()
    submodule_commit: str | None = None


def checkouts_around(path: str) -> Iterator[str]:
    """The real path of the top of each git checkout that contains `path`, nearest first."""
    folder = os.path.realpath(path)
    while True:
        if os.path.lexists(os.path.join(folder, ".git")):
            yield folder
        folder, name = os.path.split(folder)
        if not name:
            return


def find_top(path: str) -> str | None:
    return next(checkouts_around(path), None)


def folder_status(folder: str) -> FolderStatus:
    """git starts at the top of the checkout, since a folder below it may only pretend to be a repository."""
    top = find_top(folder)
    if top is not None:
        git, start = Git(top), top
    elif "GIT_WORK_TREE" in os.environ:
        git, start = Git(), os.getcwd()
    else:
        return FolderStatus()
    within = os.path.relpath(os.path.realpath(folder), start)

    def listed(*options: str) -> list[str]:
        return git.output_if_any("ls-files", "-z", *options, "--", within).split("\0")[:-1]

    def as_typed(path: str) -> str:
        return tidy(os.path.join(folder, os.path.relpath(path, within)))

    ignored = frozenset(map(as_typed, listed("--others", "--ignored", "--exclude-standard", "--directory")))
    sparse, submodule_commit = [], None
    for entry in listed("-t", "--stage"):
        fields, _, path = entry.partition("\t")
        tag, mode, id, _ = fields.split()
        if mode == SUBMODULE_MODE and path == tidy(within):
            submodule_commit = id
        elif tag == "S" and not os.path.lexists(as_typed(path)):
            sparse.append(as_typed(path))
    return FolderStatus(ignored, tuple(sparse), submodule_commit)


def tracks_anything_in(top: str, folder: str) -> bool:
    """Whether the checkout at `top` tracks a file below `folder`, or a submodule that contains `folder`.

    Both are real paths. Files are compared and not names, since a file system may ignore case.
    """
    parts = os.path.relpath(folder, top).split(os.sep)
    if parts == [os.curdir]:
        return True
    leading_to_folder = [os.lstat(os.path.join(top, *parts[: depth + 1])) for depth in range(len(parts))]
    tracked = Git(top).output("ls-files", "-z").split("\0")[:-1]
    for start in {tuple(path.split("/")[: len(parts)]) for path in tracked}:
        path = os.path.join(top, *start)
        if os.path.lexists(path) and os.path.samestat(os.lstat(path), leading_to_folder[len(start) - 1]):
            return True
    return False
