"""Bounded reading of the tables in a Mach-O or PE library. No offset, size or count in the file is trusted."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from schemachk.containers import Damaged, OverLimit
from schemachk.containers.shared_library import MAX_TABLE_BYTES, FileRange


@contextmanager
def table_errors() -> Iterator[None]:
    """Wraps code that indexes into a table, where a position past its end means that the file is damaged."""
    try:
        yield
    except (IndexError, ValueError, struct.error) as error:
        raise Damaged("the library is cut short or corrupt") from error


class TableReader:
    """Reads parts of one library. Offsets count from the start of the library, which may be inside a larger file."""

    def __init__(self, library: FileRange) -> None:
        self._library = library
        self._name_bytes_left = MAX_TABLE_BYTES

    def range(self, offset: int, size: int) -> FileRange:
        if offset + size > self._library.size:
            raise Damaged("the library is cut short")
        return FileRange(self._library.file, self._library.offset + offset, size)

    def read(self, offset: int, size: int) -> bytes:
        file, start, _ = self.range(offset, size)
        if size > MAX_TABLE_BYTES:
            raise OverLimit(f"has a table over the limit of {MAX_TABLE_BYTES >> 20} MB")
        file.seek(start)
        return file.read(size)

    def unpack(self, layout: struct.Struct, offset: int) -> tuple[Any, ...]:
        return layout.unpack(self.read(offset, layout.size))

    def name_at(self, table: bytes, start: int) -> str:
        """The zero-terminated name that starts there."""
        return self.name(table[start : table.index(0, start)])

    def name(self, data: bytes) -> str:
        self.count_name(data)
        return data.decode("ascii", "backslashreplace")

    def count_name(self, data: bytes) -> None:
        """Names may overlap, so that together they are far longer than their table."""
        self._name_bytes_left -= len(data)
        if self._name_bytes_left < 0:
            raise OverLimit(f"has symbol names over the limit of {MAX_TABLE_BYTES >> 20} MB")
