"""Searches the bytes of files for words, which is how most files are passed over without being parsed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property

_SEARCHES_PER_INDEX = 40  # so many searches of every file take as long as splitting each into words
_ONLY_WORDS = bytes(byte if byte > 127 or f"a{chr(byte)}".isidentifier() else ord(" ") for byte in range(256))


class Mentions:
    """Remembers each answer, since two revisions share most of their files."""

    def __init__(self) -> None:
        self._answers: dict[tuple[bytes, str], bool] = {}

    def __call__(self, data: bytes, word: str) -> bool:
        answer = self._answers.get((data, word))
        if answer is None:
            answer = self._answers[data, word] = word.encode(errors="replace") in data
        return answer


class WordIndex:
    """Which files have each of these `words`. Time stays linear however many of them are asked for."""

    def __init__(self, files: Mapping[str, bytes], words: Iterable[str], mentions: Mentions) -> None:
        self._files = files
        self._words = words
        self._mentions = mentions
        self._searched: dict[str, list[str]] = {}

    def files_with(self, word: str) -> list[str]:
        """It may add those that have it only within a longer word."""
        if word not in self._searched and len(self._searched) < _SEARCHES_PER_INDEX:
            self._searched[word] = [path for path, data in self._files.items() if self._mentions(data, word)]
        return self._searched[word] if word in self._searched else self._index.get(word, [])

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        words = {word.encode(): word for word in self._words if word.isidentifier()}
        index: dict[str, list[str]] = {}
        for path, data in self._files.items():
            for word in words.keys() & data.translate(_ONLY_WORDS).split():
                index.setdefault(words[word], []).append(path)
        return index
