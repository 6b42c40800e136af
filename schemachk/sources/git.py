"""Revisions and the index as trees. Nothing is checked out, fetched or written."""

from __future__ import annotations

import os
import posixpath
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from schemachk.errors import InputError
from schemachk.files import read_text
from schemachk.location import Location
from schemachk.sources.blobs import Blobs
from schemachk.sources.trees import Tree, tidy

_FILE_MODES = ("100644", "100755")


def _environment(is_elsewhere: bool = False) -> dict[str, str]:
    """git's own variables stay: in a hook they name the index of the commit in progress.

    In another folder they must go, since git would take that folder for the top of the hook's repository.
    """
    dropped = ("GIT_DIR", "GIT_INDEX_FILE") if is_elsewhere and "GIT_WORK_TREE" not in os.environ else ()
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    return {**kept, "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}


def _git(*words: str, folder: str | None = None) -> subprocess.CompletedProcess[bytes]:
    environment = _environment(folder not in (None, os.curdir))
    try:
        return subprocess.run(
            ["git", *words], cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise InputError(f"git cannot be run: {(error.strerror or '').lower()}") from None


def _answer(*words: str) -> str:
    done = _git(*words)
    if done.returncode:
        complaint = os.fsdecode(done.stderr).strip().partition("\n")[0].removeprefix("fatal: ")
        advice = "; if you trust it, add it to git's `safe.directory`" * (b"safe.directory" in done.stderr)
        raise InputError(f"git {words[0]} failed: {complaint}{advice}")
    return os.fsdecode(done.stdout)


def ignored_paths(folder: str) -> set[str]:
    """What git ignores under `folder`, such as build output."""
    names = _listed(folder, "--others", "--ignored", "--exclude-standard", "--directory")
    return {tidy(os.path.join(folder, name)) for name in names}


def sparse_paths(folder: str) -> list[str]:
    """The files under `folder` that git tracks, and a sparse checkout leaves out."""
    skipped = (tidy(os.path.join(folder, entry[2:])) for entry in _listed(folder, "-t") if entry.startswith("S "))
    return [path for path in skipped if not os.path.lexists(path)]


def _listed(folder: str, *options: str) -> list[str]:
    """Nothing, outside a repository."""
    try:
        return os.fsdecode(_git("ls-files", "-z", *options, folder=folder).stdout).split("\0")[:-1]
    except InputError:
        return []


class Repository:
    """That of the current folder. `top` is the path from there to its top."""

    def __init__(self) -> None:
        answer = _answer("rev-parse", "--is-shallow-repository", "--git-path", "MERGE_HEAD", "--show-prefix")
        shallow, self._merge_file, self._prefix, *_ = answer.split("\n")
        self.is_shallow = shallow == "true"
        self.top = tidy("../" * self._prefix.count("/"))
        self.blobs = Blobs(_environment())

    def find_commit(self, revision: str) -> str | None:
        if revision.startswith("-"):
            return None
        found = _git("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}").stdout.decode(errors="replace")
        return found.strip() if found.strip().isalnum() else None  # git also answers `^A` and `A..B`, in their form

    def parents(self) -> list[str]:
        """Those of the commit in progress. As a revision, `MERGE_HEAD` is only the first of the merged commits."""
        merged = read_text(self._merge_file).split() if os.path.isfile(self._merge_file) else []
        return [commit for name in ("HEAD", *merged) if (commit := self.find_commit(name))]

    def commit(self, revision: str, head: str = "HEAD") -> str:
        """`A...B` is the merge base of the two, and `head` stands for one that is left out."""
        left, dots, right = revision.partition("...")
        if dots:
            ends = left or head, right or head
            base = _git("merge-base", *map(self.commit, ends)).stdout.decode().strip()
            if not base:
                raise self._missing(f"`{ends[0]}` and `{ends[1]}` have no merge base")
            return base
        if (found := self.find_commit(revision)) is None:
            raise self._missing(f"`{revision}` is not a revision of this repository")
        return found

    def _missing(self, message: str) -> InputError:
        advice = "; this clone is shallow, so fetch the history (in actions/checkout, set `fetch-depth: 0`)"
        return InputError(message + advice * self.is_shallow)

    def tree(self, commit: str | None) -> GitTree:
        """That of a commit, or the empty one."""
        listing = _answer("ls-tree", "-r", "-z", "--full-tree", commit) if commit else ""
        return GitTree(self, {path: id for path, (_, _, id) in self._entries(listing)})

    def index(self) -> GitTree:
        ids = {}
        for path, (_, id, stage) in self._entries(_answer("ls-files", "--stage", "-z", "--full-name", "--", self.top)):
            if stage != "0":
                raise InputError("has an unresolved merge conflict; resolve it first", Location(path))
            ids[path] = id
        return GitTree(self, ids)

    def _entries(self, listing: str) -> Iterator[tuple[str, list[str]]]:
        for entry in listing.split("\0"):
            if entry.startswith(_FILE_MODES):
                fields, _, path = entry.partition("\t")
                yield self.from_top(path), fields.split()

    def from_top(self, path: str) -> str:
        """The path from the current folder, given that from the top."""
        if path.startswith(self._prefix):
            return path.removeprefix(self._prefix)
        return posixpath.relpath(f"/{path}", f"/{self._prefix}")


@contextmanager
def open_repository() -> Iterator[Repository]:
    repository = Repository()
    try:
        yield repository
    finally:
        repository.blobs.close()


class GitTree(Tree):
    """`ids` holds the id of each file's blob."""

    def __init__(self, repository: Repository, ids: dict[str, str]) -> None:
        self._repository = repository
        self.paths = self.ids = ids

    def read(self, path: str) -> bytes | None:
        return self._repository.blobs.read([self.ids[path]])[0] if path in self.ids else None

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        present = [path for path in paths if path in self.ids]
        return dict(zip(present, self._repository.blobs.read([self.ids[path] for path in present]), strict=True))

    def version(self, counts: Callable[[str], bool]) -> object:
        return tuple(entry for entry in self.ids.items() if counts(entry[0]))
