"""Reads FlatBuffers tables by field number.

The `flatbuffers` package checks no bounds, so a cut file can read as intact, and it imports NumPy where it can.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache
from struct import Struct
from typing import Any, BinaryIO

from schemachk.containers import Damaged, OverLimit

# Many tables can refer to the same data, so a small file could otherwise take hours to read.
MAX_READS = 20_000_000

_TABLE_READS = 2
_PAGE = 4096
_MAX_PAGES = 2048
_CORRUPT = "the flatbuffer is cut short or corrupt"


@cache
def _layout(codes: str) -> Struct:
    return Struct(f"<{codes}")


_OFFSET, _BACK_OFFSET = _layout("I"), _layout("i")


class Buffer:
    """A flatbuffer, read a page at a time. A memory map would also load the weights that lie between the tables."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)
        self._pages: dict[int, bytes] = {}
        self._vtables: dict[int, tuple[int, tuple[int, ...]]] = {}
        self._reads_left = MAX_READS

    def root(self) -> Table:
        return Table(self, self.follow(0))

    def require(self, start: int, size: int) -> None:
        if start < 0 or start + size > self.size:
            raise Damaged(_CORRUPT)

    def spend(self, reads: int) -> None:
        self._reads_left -= reads
        if self._reads_left < 0:
            raise OverLimit(f"the flatbuffer is over the limit of {MAX_READS:,} values")

    def bytes_at(self, start: int, size: int) -> bytes:
        self.spend(1 + size // 4)
        number, offset = divmod(start, _PAGE)
        data = self._pages.get(number, b"")[offset : offset + size]
        if len(data) < size:
            self.require(start, size)
            if len(self._pages) >= _MAX_PAGES:
                self._pages.clear()
            self._file.seek(number * _PAGE)
            span = self._file.read(max(_PAGE, offset + size))
            self._pages[number], data = span[:_PAGE], span[offset : offset + size]
            if len(data) < size:
                raise Damaged(_CORRUPT)
        return data

    def unpack(self, layout: Struct, position: int) -> Any:
        page, offset = self._pages.get(position // _PAGE, b""), position % _PAGE
        if offset + layout.size > len(page):
            page, offset = self.bytes_at(position, layout.size), 0
        return layout.unpack_from(page, offset)[0]

    def scalar(self, code: str, position: int) -> Any:
        """`code` is that of the `struct` module."""
        return self.unpack(_layout(code), position)

    def follow(self, position: int) -> int:
        return position + int(self.unpack(_OFFSET, position))

    def vtable(self, position: int) -> tuple[int, tuple[int, ...]]:
        """The size of the tables that share it, and the offset of each of their fields."""
        if position not in self._vtables:
            fields = max(0, self.scalar("H", position) - 4) // 2
            offsets = Struct(f"<{fields}H").unpack(self.bytes_at(position + 4, 2 * fields))
            self._vtables[position] = self.scalar("H", position + 2), offsets
        return self._vtables[position]

    def vector(self, position: int | None, width: int) -> range:
        """The position of each item of the vector that the reference at `position` leads to."""
        if position is None:
            return range(0, 0, width)
        start = self.follow(position)
        size = width * self.unpack(_OFFSET, start)
        self.require(start + 4, size)
        return range(start + 4, start + 4 + size, width)

    def text(self, position: int | None) -> str:
        span = self.vector(position, 1)
        if position is not None:
            self.require(span.stop, 1)  # its closing NUL
        return self.bytes_at(span.start, len(span)).decode(errors="replace")


class Table:
    """A table of a flatbuffer. An absent field reads as its default, or as empty."""

    __slots__ = ("_buffer", "_offsets", "_position")

    def __init__(self, buffer: Buffer, position: int, reads: int = _TABLE_READS) -> None:
        self._buffer = buffer
        self._position = position
        size, self._offsets = buffer.vtable(position - buffer.unpack(_BACK_OFFSET, position))
        buffer.require(position, size)
        buffer.spend(reads)

    def _field(self, number: int) -> int | None:
        offset = self._offsets[number] if number < len(self._offsets) else 0
        return self._position + offset if offset else None

    def scalar(self, number: int, code: str, default: int = 0) -> Any:
        position = self._field(number)
        return default if position is None else self._buffer.unpack(_layout(code), position)

    def table(self, number: int) -> Table | None:
        position = self._field(number)
        return None if position is None else Table(self._buffer, self._buffer.follow(position))

    def struct(self, number: int, code: str) -> Any:
        """The member of a union that is a struct of one scalar, or None."""
        position = self._field(number)
        return None if position is None else self._buffer.scalar(code, self._buffer.follow(position))

    def text(self, number: int) -> str:
        return self._buffer.text(self._field(number))

    def texts(self, number: int) -> tuple[str, ...]:
        return tuple(map(self._buffer.text, self._buffer.vector(self._field(number), 4)))

    def tables(self, number: int) -> Tables:
        return Tables(self._buffer, self._buffer.vector(self._field(number), 4))

    def structs(self, number: int, codes: str) -> Iterator[tuple[Any, ...]]:
        layout = _layout(codes)
        span = self._buffer.vector(self._field(number), layout.size)
        return layout.iter_unpack(self._buffer.bytes_at(span.start, span.stop - span.start))

    def scalars(self, number: int, code: str) -> list[Any]:
        return [value for (value,) in self.structs(number, code)]

    def span(self, number: int) -> range:
        """Where a vector of bytes is. It is checked to lie within the file, and is not read."""
        return self._buffer.vector(self._field(number), 1)


class Tables:
    """A vector of tables, each read when it is asked for."""

    def __init__(self, buffer: Buffer, positions: range) -> None:
        self._buffer = buffer
        self._positions = positions

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: int) -> Table:
        if not 0 <= index < len(self._positions):
            raise Damaged("the flatbuffer refers past the end of one of its lists")
        return Table(self._buffer, self._buffer.follow(self._positions[index]))

    def __iter__(self) -> Iterator[Table]:
        self._buffer.spend(_TABLE_READS * len(self._positions))  # in advance, to refuse a huge list quickly
        return (Table(self._buffer, self._buffer.follow(position), reads=0) for position in self._positions)
