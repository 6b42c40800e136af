"""Matches a name against many patterns, without trying each."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase


class NamePatterns:
    """In each, `*` stands for a part of an operator's name that is not known."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._by_start: dict[str, list[str]] = {}
        for pattern in dict.fromkeys(patterns):
            self._by_start.setdefault(pattern.partition("*")[0], []).append(pattern)
        self._lengths = sorted(set(map(len, self._by_start)))

    def matching(self, name: str) -> list[str]:
        starts = (name[:length] for length in self._lengths if length <= len(name))
        return [each for start in starts for each in self._by_start.get(start, ()) if fnmatchcase(name, each)]
