"""Short answers about single files, such as the headers that one includes. They save reading and splitting the file.

A tree has thousands, so they share one entry. Each is found by the id of the file's content, so none can be stale.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeVar

from schemachk.sources.cache.recorded_tree import RecordedTree
from schemachk.sources.cache.store import Store
from schemachk.sources.encodings import Utf8Tree

Answer = TypeVar("Answer", bool, str, list[int], list[str])  # JSON keeps these as they are


class Notes:
    """The answers of one run, and of the last run that had the same `identity`.

    An answer must depend only on the text of its question, on the content of the file, and on `identity`.
    """

    def __init__(self, store: Store | None = None, identity: object = None) -> None:
        self._store = store
        self._key = store.key("notes", identity) if store else ""
        self._answers: dict[str, dict[str, Any]] = {}
        self._ids: set[str] = set()

    def id_of(self, tree: RecordedTree, path: str) -> str | None:
        """None if there is no such file. Within one run, a path is enough to identify a file on disk."""
        if self._store is None and tree.blob_id(path) is None:
            return None if tree.read(path) is None else f"the file {path}"
        if id := tree.content_id(path):
            self._ids.add(id)
        return id

    def answers_to(self, question: str) -> dict[str, Any]:
        """By id. The caller adds those that are missing."""
        if question not in self._answers:
            self._answers[question] = self._stored.get(question, {})
        return self._answers[question]

    def save(self) -> None:
        """Replaces the entry. It keeps only the questions and files of this run, so it does not grow."""
        if self._store and self._ids:
            kept = {
                question: {id: answer for id, answer in answers.items() if id in self._ids}
                for question, answers in self._answers.items()
            }
            self._store.write(self._key, json.dumps(kept, separators=(",", ":")).encode())

    @cached_property
    def _stored(self) -> dict[str, dict[str, Any]]:
        content = self._store.read(self._key) if self._store else None
        return json.loads(content) if content else {}


class NotedFiles:
    """The files of one tree, as UTF-8. Each is read only when the notes have no answer."""

    def __init__(self, tree: RecordedTree, notes: Notes) -> None:
        self.tree = Utf8Tree(tree)
        self._recorded = tree
        self._notes = notes
        self._ids: dict[str, str | None] = {}

    def exists(self, path: str) -> bool:
        return self._id(path) is not None

    def noted(self, path: str, question: str, work_out: Callable[[], Answer]) -> Answer:
        answers, id = self._notes.answers_to(question), self._id(path) or ""
        if id not in answers:
            answers[id] = work_out()
        answer: Answer = answers[id]
        return answer

    def which(self, paths: Iterable[str], question: str, test: Callable[[bytes], object]) -> list[str]:
        """The paths whose content passes the test, in order."""
        answers = self._notes.answers_to(question)
        ids = {path: id for path in paths if (id := self._id(path))}
        for path, data in self.tree.read_all(path for path, id in ids.items() if id not in answers).items():
            answers[ids[path]] = bool(test(data))
        return [path for path, id in ids.items() if answers[id]]

    def _id(self, path: str) -> str | None:
        if path not in self._ids:
            self._ids[path] = self._notes.id_of(self._recorded, path)
        return self._ids[path]
