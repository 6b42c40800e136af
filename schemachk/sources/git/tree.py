"""A commit or the index, as a tree of files."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Iterable
from typing import NamedTuple

from schemachk.sources.git.blobs import Blobs
from schemachk.sources.git.repository import Listing, Repository
from schemachk.sources.trees import ProjectTree, UnreadPath, is_within, outside_link, unread_submodule

_MAX_LINK_HOPS = 40  # as on Linux


class LinkTarget(NamedTuple):
    """Where a path really leads. `path` is from the top of the repository, and None if it leads out of it."""

    path: str | None
    last_link_text: str = ""


class GitTree(ProjectTree):
    """The files of one commit, or of the index. `ids` maps the path of each to the id of its blob."""

    def __init__(self, repository: Repository, listing: Listing) -> None:
        self._repository = repository
        self._listing = listing
        self._followed: dict[str, UnreadPath | None] = {}
        self._submodule_blobs: dict[str, Blobs] = {}
        self.paths = self.ids = {repository.from_top(path): id for path, id in listing.files.items()}
        self.links = [repository.from_top(path) for path in listing.links]

    def read(self, path: str) -> bytes | None:
        if path not in self.ids:
            return None
        return self._submodule_blobs.get(path, self._repository.blobs).read_one(self.ids[path])

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        present = [path for path in paths if path in self.ids]
        by_store: dict[Blobs, list[str]] = {}
        for path in present:
            by_store.setdefault(self._submodule_blobs.get(path, self._repository.blobs), []).append(path)
        contents: dict[str, bytes] = {}
        for store, stored in by_store.items():
            contents.update(zip(stored, store.read([self.ids[path] for path in stored]), strict=True))
        return {path: contents[path] for path in present}

    def blob_id(self, path: str) -> str | None:
        return self.ids.get(path)

    def version(self, counts: Callable[[str], bool]) -> object:
        return tuple(entry for entry in self.ids.items() if counts(entry[0]))

    def real_path(self, path: str) -> str | None:
        target = self._resolve(path).path
        return None if target is None else self._repository.from_top(target) or os.curdir

    def is_in_submodule(self, path: str) -> bool:
        from_top = self._repository.to_top(path)
        return any(is_within(from_top, submodule) for submodule in self._listing.submodules)

    def follow(self, path: str) -> UnreadPath | None:
        if path not in self._followed:
            self._followed[path] = self._follow(path)
        return self._followed[path]

    def _follow(self, path: str) -> UnreadPath | None:
        target, link_text = self._resolve(path)
        if target is None:
            return outside_link(path, link_text) if link_text else None
        for submodule_path, commit in self._listing.submodules.items():
            if is_within(target, submodule_path):
                submodule = self._repository.submodule(submodule_path)
                if submodule is None or submodule.find_commit(commit) is None:
                    return unread_submodule(path, commit)
                added = self._add(path, submodule.list_commit(commit), posixpath.relpath(target, submodule_path))
                self._submodule_blobs.update(dict.fromkeys(added, submodule.blobs))
                return None
        if link_text:
            self._add(path, self._listing, target)
        return None

    def _add(self, path: str, listing: Listing, target: str) -> list[str]:
        """Add the files of `listing` that are at or below `target`, as if `target` were at `path`."""

        def moved(entry: str) -> str:
            return posixpath.normpath(posixpath.join(path, posixpath.relpath(entry, target)))

        added = {moved(file): id for file, id in listing.files.items() if is_within(file, target)}
        self.ids.update(added)
        if listing is self._listing:
            self.links += [moved(link) for link in listing.links if is_within(link, target)]
        return list(added)

    def _resolve(self, path: str) -> LinkTarget:
        pending = self._repository.to_top(path).split("/")
        resolved: list[str] = []
        link_text, hops = "", 0
        while pending:
            name = pending.pop(0)
            if name == "..":
                if not resolved:
                    return LinkTarget(None, link_text)
                resolved.pop()
            elif link_id := self._listing.links.get("/".join([*resolved, name])):
                link_text, hops = os.fsdecode(self._repository.blobs.read([link_id])[0]), hops + 1
                if hops > _MAX_LINK_HOPS:  # a loop leads nowhere, like a broken link
                    return LinkTarget(self._repository.to_top(path))
                if posixpath.isabs(link_text):
                    return LinkTarget(None, link_text)
                pending[:0] = link_text.split("/")
            elif name not in ("", "."):
                resolved.append(name)
        return LinkTarget("/".join(resolved) or ".", link_text)
