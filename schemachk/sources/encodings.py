"""Source files in UTF-16, as some Windows editors save them."""

from __future__ import annotations

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable

from schemachk.sources.trees import MAX_SOURCE_BYTES, Tree

UNMARKED_UTF16 = "is not UTF-8 text, nor UTF-16 with a byte-order mark"

_WIDE_ASCII = re.compile(rb"(?:[ -~]\0{1,3}){4}")


def as_utf8(data: bytes) -> bytes:
    """Converts UTF-16 with a byte-order mark. Anything else is returned as it is."""
    if not data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or len(data) > MAX_SOURCE_BYTES:
        return data
    return data.decode("utf-16", errors="replace").encode()


def is_unmarked_utf16(data: bytes) -> bool:
    """Such a file is often valid UTF-8 too, but no search finds a word in it. UTF-32 is caught as well."""
    return b"\0" in data and _WIDE_ASCII.search(data) is not None


class Utf8Tree(Tree):
    """A view of another tree in which UTF-16 files are UTF-8, so that the readers can search their bytes."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.paths = tree.paths

    def read(self, path: str) -> bytes | None:
        data = self._tree.read(path)
        return None if data is None else as_utf8(data)

    def is_checkout_top(self, folder: str) -> bool:
        return self._tree.is_checkout_top(folder)

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        return {path: as_utf8(data) for path, data in self._tree.read_all(paths).items()}
