"""Decodes JSON within a budget of memory, which is estimated from the text before it is decoded."""

from __future__ import annotations

import json
from typing import Any

from schemachk.containers import OverLimit

MAX_DECODED_BYTES = 200 << 20

_CONTAINER_BYTES, _VALUE_BYTES = 200, 130


class JsonReader:
    """A JSON decoder. All the documents that it decodes share one budget."""

    def __init__(self, limit: int = MAX_DECODED_BYTES) -> None:
        self._limit = self._left = limit

    def decode(self, text: str, subject: str) -> Any:
        """Raises `ValueError` for what is not JSON."""
        # The text is held twice, and one wide character makes a string take four bytes for each of the others.
        width = 2
        if not text.isascii():
            width = 8
        elif "\\u" in text:
            width = 5
        containers = text.count("{") + text.count("[")
        self._left -= width * len(text) + _CONTAINER_BYTES * containers + _VALUE_BYTES * text.count(",")
        if self._left < 0:
            raise OverLimit(f"{subject} is over the limit of {self._limit >> 20} MB once it is decoded")
        try:
            return json.loads(text)
        except RecursionError:
            raise OverLimit(f"{subject} is nested deeper than the limit of Python's JSON reader") from None
