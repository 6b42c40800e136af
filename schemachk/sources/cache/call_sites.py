"""Keeps the call sites of a whole tree in the cache, so that a run that finds them there reads no Python file."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import cached_property

from schemachk.domain.operators import Gap
from schemachk.domain.usage import Call, CallFinder, CallSite
from schemachk.location import Location
from schemachk.schema.literals import PassedValue, Unpacking
from schemachk.sources.cache.codec import Codec
from schemachk.sources.cache.store import Store

_CODEC = Codec(CallSite, Call, PassedValue, Unpacking, Location)


class StoredCallFinder:
    """A `CallFinder` that makes the real one only if the cache has no answer. `tree_key` identifies the files."""

    def __init__(self, make_finder: Callable[[], CallFinder], store: Store | None, tree_key: str | None) -> None:
        self.failures: dict[str, Gap] = {}
        self._make_finder = make_finder
        self._store = store if tree_key else None
        self._tree_key = tree_key
        self._answers: dict[object, list[CallSite]] = {}

    @property
    def files(self) -> Mapping[str, bytes]:
        return self._finder.files

    def sites(self, operators: Collection[str] | None = None, paths: Collection[str] = ()) -> list[CallSite]:
        if operators is not None and not operators and not paths:
            return []
        question = None if operators is None else tuple(sorted(operators)), tuple(sorted(paths))
        if question not in self._answers:
            self._answers[question] = self._answer(*question)
        return self._answers[question]

    def paths_that_differ(self, other: CallFinder) -> set[str]:
        return set() if other is self else self._finder.paths_that_differ(other)

    def _answer(self, operators: tuple[str, ...] | None, paths: tuple[str, ...]) -> list[CallSite]:
        key = self._store.key("call sites", self._tree_key, operators, paths) if self._store else ""
        sites: list[CallSite] | None = _CODEC.decode(self._store.read(key)) if self._store else None
        if sites is None:
            sites = self._finder.sites(None if operators is None else set(operators), set(paths))
            self.failures = self._finder.failures
            if self._store and not self.failures:  # a file that cannot be parsed must be reported again
                self._store.write(key, _CODEC.encode(sites))
        return sites

    @cached_property
    def _finder(self) -> CallFinder:
        return self._make_finder()
