"""Notes what a reader asks of a tree, so that a later run can check that the answers are still the same."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from hashlib import sha256
from typing import NamedTuple

from schemachk.sources.trees import Tree


class Lookups(NamedTuple):
    """`files` has the id of each file's content, or None if it was absent. `tops` has each `is_checkout_top`."""

    files: dict[str, str | None]
    tops: dict[str, bool]


class RecordedTree(Tree):
    """A view of a tree that lists only `paths`. It reads each file once, so an edit during the run is not half seen."""

    def __init__(self, tree: Tree, paths: Collection[str]) -> None:
        self.paths = paths
        self._tree = tree
        self._contents: dict[str, bytes | None] = {}
        self._ids: dict[str, str | None] = {}
        self._tops: dict[str, bool] = {}

    def read(self, path: str) -> bytes | None:
        if path not in self._contents:
            self._contents[path] = self._tree.read(path)
        return self._contents[path]

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted = list(paths)
        unread = [path for path in wanted if path not in self._contents]
        self._contents |= dict.fromkeys(unread) | self._tree.read_all(unread)
        return {path: data for path in wanted if (data := self._contents[path]) is not None}

    def is_checkout_top(self, folder: str) -> bool:
        return self._tops.setdefault(folder, self._tree.is_checkout_top(folder))

    def blob_id(self, path: str) -> str | None:
        return self._tree.blob_id(path)

    def content_id(self, path: str) -> str | None:
        """None if there is no such file. git has hashed its files already, so they are not read for this."""
        if path not in self._ids:
            self._ids[path] = self._tree.blob_id(path) or _hash(self.read(path))
        return self._ids[path]

    def lookups(self, apart_from: Iterable[str]) -> Lookups:
        paths = sorted({*self._contents, *self._ids}.difference(apart_from))
        return Lookups({path: self.content_id(path) for path in paths}, self._tops)

    def answers_the_same(self, lookups: Lookups) -> bool:
        has_same_files = all(self.content_id(path) == id for path, id in lookups.files.items())
        return has_same_files and all(self.is_checkout_top(folder) == top for folder, top in lookups.tops.items())


def _hash(data: bytes | None) -> str | None:
    return None if data is None else sha256(data).hexdigest()
