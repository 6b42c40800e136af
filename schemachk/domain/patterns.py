"""Matches a name against many glob patterns, without trying each of them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase

# A wildcard, or all the text from the first character class to the last.
_NOT_LITERAL = re.compile(r"\[.*\]|[*?]", re.DOTALL)
_FEW_PARTS = 200  # up to this many, it is quicker to search for each than to look up every part of the name


class NamePatterns:
    """A set of globs. Each is filed under its rarest literal part, and tried only on names that contain it."""

    def __init__(self, patterns: Iterable[str]) -> None:
        literal_parts = {pattern: _NOT_LITERAL.split(pattern) for pattern in patterns}
        self._exact = {pattern for pattern, parts in literal_parts.items() if len(parts) == 1}
        frequency = Counter(part for parts in literal_parts.values() for part in set(parts))
        self._by_part: dict[str, list[str]] = {}
        for pattern, parts in literal_parts.items():
            if pattern not in self._exact:
                rarest = min(filter(None, parts), key=lambda part: (frequency[part], -len(part)), default="")
                self._by_part.setdefault(rarest, []).append(pattern)
        self._lengths = sorted(set(map(len, self._by_part)))

    def matching(self, name: str) -> list[str]:
        matches = [name] if name in self._exact else []
        for part in self._parts_in(name):
            matches += [pattern for pattern in self._by_part[part] if fnmatchcase(name, pattern)]
        return matches

    def _parts_in(self, name: str) -> list[str]:
        """The shortest first, and then in the order of the name."""
        if len(self._by_part) <= _FEW_PARTS:
            present = (part for part in self._by_part if part in name)
            return sorted(present, key=lambda part: (len(part), name.index(part)))
        parts = (name[start : start + length] for length in self._lengths for start in range(len(name) - length + 1))
        return list(dict.fromkeys(filter(self._by_part.__contains__, parts)))
