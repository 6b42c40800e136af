"""A git repository: its revisions, its index and the commit in progress."""

from __future__ import annotations

import os
import posixpath
import re
from typing import NamedTuple

from schemachk.errors import InputError
from schemachk.files import read_text
from schemachk.location import Location
from schemachk.sources.git.blobs import Blobs
from schemachk.sources.git.checkout import SUBMODULE_MODE
from schemachk.sources.git.command import Git
from schemachk.sources.trees import tidy

_LINK_MODE = "120000"
# Like any revision, it can have a suffix such as `~1`.
_LATEST_TAG = re.compile(r"@tag(?=[~^]|$)")
_VERSION_TAGS = ("--match=*[0-9].[0-9]*", "--match=v[0-9]*")


class Listing(NamedTuple):
    """The entries of a commit or of the index. Each maps a path from the top of the repository to an object id."""

    files: dict[str, str]
    links: dict[str, str]
    submodules: dict[str, str]

    def add(self, path: str, mode: str, id: str) -> None:
        if mode == SUBMODULE_MODE:
            self.submodules[path] = id
        elif mode == _LINK_MODE:
            self.links[path] = id
        else:
            self.files[path] = id


class Repository:
    """The repository of the current folder, or the submodule at `folder`. Close it after use.

    `top` is the path from the current folder to the top of the repository.
    """

    def __init__(self, folder: str | None = None) -> None:
        self._git = Git(folder)
        answer = self._git.output("rev-parse", "--is-shallow-repository", "--git-path", "MERGE_HEAD", "--show-prefix")
        shallow, self._merge_file, self._prefix, *_ = answer.split("\n")
        self._is_shallow = shallow == "true"
        self._submodules: dict[str, Repository] = {}
        self.top = folder or tidy("../" * self._prefix.count("/"))
        self.blobs = Blobs(self._git)

    def close(self) -> None:
        self.blobs.close()
        for submodule in self._submodules.values():
            submodule.close()

    def find_commit(self, revision: str, head: str = "HEAD") -> str | None:
        if revision.startswith("-") or "\0" in revision:
            return None
        if latest := _LATEST_TAG.match(revision):
            revision = f"refs/tags/{self._latest_tag(head)}{revision[latest.end() :]}"
        found = self._git.output_if_any("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}").strip()
        return found if found.isalnum() else None  # for `^A` and `A..B`, git prints more than one id

    def _latest_tag(self, head: str) -> str:
        """The nearest tag in the history of `head`. One that looks like a version goes before one like `nightly`."""
        if (commit := self.find_commit(head)) is not None:
            for patterns in (_VERSION_TAGS, ()):
                if tag := self._git.output_if_any("describe", "--tags", "--abbrev=0", *patterns, commit).strip():
                    return tag
        raise self._not_found(f"`@tag` means the latest tag in the history of {head}, which has none")

    def commit(self, revision: str, head: str = "HEAD") -> str:
        """The id of a revision. `A...B` is the merge base of A and B, and a side that is left out means `head`."""
        left, dots, right = revision.partition("...")
        if dots:
            ends = left or head, right or head
            base = self._git.output_if_any("merge-base", *(self.commit(end, head) for end in ends)).strip()
            if not base:
                raise self._not_found(f"`{ends[0]}` and `{ends[1]}` have no merge base")
            return base
        if (found := self.find_commit(revision, head)) is None:
            raise self._not_found(f"`{revision}` is not a revision of this repository")
        return found

    def _not_found(self, message: str) -> InputError:
        if self._is_shallow:
            message += "; this clone is shallow, so fetch the history (in actions/checkout, set `fetch-depth: 0`)"
        return InputError(message)

    def parents(self) -> list[str]:
        """The parents of the commit in progress. The revision `MERGE_HEAD` would give only the first merged one."""
        merged = read_text(self._merge_file).split() if os.path.isfile(self._merge_file) else []
        return [commit for name in ("HEAD", *merged) if (commit := self.find_commit(name))]

    def list_commit(self, commit: str | None) -> Listing:
        """With no commit, the listing is empty."""
        listing = Listing({}, {}, {})
        output = self._git.output("ls-tree", "-r", "-z", "--full-tree", commit) if commit else ""
        for entry in output.split("\0")[:-1]:
            fields, _, path = entry.partition("\t")
            mode, _, id = fields.split()
            listing.add(path, mode, id)
        return listing

    def list_index(self) -> Listing:
        listing = Listing({}, {}, {})
        for entry in self._git.output("ls-files", "--stage", "-z", "--full-name", "--", self.top).split("\0")[:-1]:
            fields, _, path = entry.partition("\t")
            mode, id, stage = fields.split()
            if stage != "0":
                raise InputError("has an unresolved merge conflict; resolve it first", Location(self.from_top(path)))
            listing.add(path, mode, id)
        return listing

    def submodule(self, path: str) -> Repository | None:
        """The submodule at this path from the top, or None if it is not checked out."""
        folder = tidy(posixpath.join(self.top, path))
        if path not in self._submodules and os.path.exists(os.path.join(folder, ".git")):
            self._submodules[path] = Repository(folder)
        return self._submodules.get(path)

    def from_top(self, path: str) -> str:
        """Turn a path from the top of the repository into a path from the current folder."""
        if path.startswith(self._prefix):
            return path.removeprefix(self._prefix)
        return posixpath.relpath(f"/{path}", f"/{self._prefix}")

    def to_top(self, path: str) -> str:
        """The reverse of `from_top`. The result starts with `..` if the path is outside the repository."""
        return posixpath.normpath(self._prefix + tidy(os.path.relpath(path)))


def is_revision(name: str) -> bool:
    """Whether `name` is a revision, or a merge base `A...B`, in the repository of the current folder."""
    try:
        repository = Repository()
    except InputError:
        return False
    return bool(name.strip(".")) and all(repository.find_commit(end) for end in name.split("...", 1) if end)
