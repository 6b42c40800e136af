"""Reads FlatBuffers tables by field number.

The `flatbuffers` package checks no bounds, so a cut file can read as intact, and it imports NumPy where it can.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from mmap import mmap
from typing import Any

from schemachk.artifacts.containers import Damaged, OverLimit

# Tables may share parts, so a small file can describe an endless amount of work.
MAX_READS = 5_000_000


class Buffer:
    def __init__(self, data: bytes | mmap) -> None:
        self._data = data
        self._reads_left = MAX_READS

    def root(self) -> Table:
        return Table(self, self.follow(0))

    def require(self, start: int, size: int) -> None:
        if start < 0 or start + size > len(self._data):
            raise Damaged("the flatbuffer is cut short or corrupt")

    def bytes_at(self, start: int, size: int) -> bytes:
        self.require(start, size)
        self._reads_left -= 1 + size // 16
        if self._reads_left < 0:
            raise OverLimit(f"the flatbuffer is over the limit of {MAX_READS:,} values")
        return self._data[start : start + size]

    def scalar(self, code: str, position: int) -> Any:
        return struct.unpack(f"<{code}", self.bytes_at(position, struct.calcsize(code)))[0]

    def follow(self, position: int) -> int:
        return position + int(self.scalar("I", position))

    def vector(self, position: int | None, width: int) -> range:
        """The position of each item of the vector that the reference at `position` leads to."""
        if position is None:
            return range(0, 0, width)
        start = self.follow(position)
        size = width * self.scalar("I", start)
        self.require(start + 4, size)
        return range(start + 4, start + 4 + size, width)

    def text(self, position: int | None) -> str:
        span = self.vector(position, 1)
        self.require(span.stop, position is not None)  # its closing NUL
        return self.bytes_at(span.start, len(span)).decode(errors="replace")


class Table:
    """An absent field reads as its default, or as empty."""

    def __init__(self, buffer: Buffer, position: int) -> None:
        self._buffer = buffer
        self._position = position
        vtable = position - buffer.scalar("i", position)
        fields = max(0, buffer.scalar("H", vtable) - 4) // 2
        buffer.require(position, buffer.scalar("H", vtable + 2))
        self._offsets = struct.unpack(f"<{fields}H", buffer.bytes_at(vtable + 4, 2 * fields))

    def _field(self, number: int) -> int | None:
        offset = self._offsets[number] if number < len(self._offsets) else 0
        return self._position + offset if offset else None

    def scalar(self, number: int, code: str, default: int = 0) -> Any:
        """`code` is that of the `struct` module."""
        position = self._field(number)
        return default if position is None else self._buffer.scalar(code, position)

    def table(self, number: int) -> Table | None:
        position = self._field(number)
        return None if position is None else Table(self._buffer, self._buffer.follow(position))

    def text(self, number: int) -> str:
        return self._buffer.text(self._field(number))

    def texts(self, number: int) -> tuple[str, ...]:
        return tuple(map(self._buffer.text, self._buffer.vector(self._field(number), 4)))

    def tables(self, number: int) -> list[Table]:
        return [Table(self._buffer, self._buffer.follow(at)) for at in self._buffer.vector(self._field(number), 4)]

    def structs(self, number: int, layout: str) -> Iterator[tuple[Any, ...]]:
        span = self._buffer.vector(self._field(number), struct.calcsize(f"<{layout}"))
        return struct.iter_unpack(f"<{layout}", self._buffer.bytes_at(span.start, span.stop - span.start))

    def scalars(self, number: int, code: str) -> list[Any]:
        return [value for (value,) in self.structs(number, code)]

    def length(self, number: int, width: int = 1) -> int:
        """How many items a vector has. It is checked to lie within the file, and is not read."""
        return len(self._buffer.vector(self._field(number), width))
