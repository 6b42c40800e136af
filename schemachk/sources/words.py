"""Searches the bytes of files for words. Most files are skipped this way, without being parsed."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

_SEARCHES_PER_INDEX = 40  # this many searches of every file take as long as splitting each file into words
_ONLY_WORDS = bytes(byte if byte > 127 or f"a{chr(byte)}".isidentifier() else ord(" ") for byte in range(256))


def words_in(data: bytes, words: Collection[str]) -> set[str]:
    """Those of `words` that are in `data`, and not only as part of a longer word."""
    encoded = {word.encode(errors="replace"): word for word in words}
    if len(words) > _SEARCHES_PER_INDEX:
        return {encoded[word] for word in encoded.keys() & data.translate(_ONLY_WORDS).split()}
    present = ((re.escape(word), name) for word, name in encoded.items() if word in data)
    return {name for word, name in present if re.search(rb"%b(?<!\w%b)(?!\w)" % (word, word), data)}


class WordSearch:
    """A substring search that remembers its answers, because two revisions share most of their files."""

    def __init__(self) -> None:
        self._answers: dict[tuple[bytes, str], bool] = {}

    def has(self, data: bytes, word: str) -> bool:
        answer = self._answers.get((data, word))
        if answer is None:
            answer = self._answers[data, word] = word.encode(errors="replace") in data
        return answer

    def has_any(self, data: bytes, words: Iterable[str]) -> bool:
        return any(self.has(data, word) for word in words)


class _Index(NamedTuple):
    """`words_by_file` has each word of a file once. That is much shorter to search than the file."""

    files_by_word: dict[str, list[str]]
    words_by_file: dict[str, bytes]
    vocabulary: str


class WordIndex:
    """Finds the files that contain one of `words`. After many searches it builds an index, so time stays linear."""

    def __init__(self, files: Mapping[str, bytes], words: Iterable[str], search: WordSearch) -> None:
        self._files = files
        self._words = words
        self._search = search
        self._searched: dict[str, list[str]] = {}
        self._searches_left = _SEARCHES_PER_INDEX

    def files_with(self, word: str) -> list[str]:
        """The result may also have files in which `word` is only part of a longer word."""
        if word not in self._searched and self._searches_left:
            self._searches_left -= 1
            self._searched[word] = [path for path, data in self._files.items() if self._search.has(data, word)]
        return self._searched[word] if word in self._searched else self._index.files_by_word.get(word, [])

    def expect(self, searches: int) -> None:
        """With many searches to come, it is quicker to start with the index."""
        if searches > _SEARCHES_PER_INDEX:
            self._searches_left = 0

    def words_in(self, path: str, words: Collection[str]) -> set[str]:
        """Those of `words` that are in this file."""
        return words_in(self._files[path] if self._searches_left else self._index.words_by_file[path], words)

    @property
    def vocabulary(self) -> str:
        """Each word of the files once, in any order."""
        return self._index.vocabulary

    @cached_property
    def _index(self) -> _Index:
        wanted = {word.encode(): word for word in self._words if word.isidentifier()}
        files_by_word: dict[str, list[str]] = {}
        words_by_file = {}
        vocabulary: set[bytes] = set()
        for path, data in self._files.items():
            words = set(data.translate(_ONLY_WORDS).split())
            vocabulary |= words
            words_by_file[path] = b" ".join(words)
            for word in wanted.keys() & words:
                files_by_word.setdefault(wanted[word], []).append(path)
        return _Index(files_by_word, words_by_file, b" ".join(vocabulary).decode(errors="replace"))
