"""Searches the bytes of files for words, which is how most files are passed over without being parsed."""

from __future__ import annotations


class Mentions:
    """Remembers each answer, since two revisions share most of their files."""

    def __init__(self) -> None:
        self._answers: dict[tuple[bytes, str], bool] = {}

    def __call__(self, data: bytes, word: str) -> bool:
        answer = self._answers.get((data, word))
        if answer is None:
            answer = self._answers[data, word] = word.encode() in data
        return answer
