"""Writes the tiny flatbuffers that the probe hands to loaders. The `flatbuffers` package may not be installed."""

from __future__ import annotations

import struct
from typing import NamedTuple, Sequence

_OFFSET_BYTES = 4
# Every field of a table gets room for the widest number.
_SLOT_BYTES = 8


class Scalar(NamedTuple):
    """A number. `code` is that of the `struct` module."""

    code: str
    value: float


class Vector(NamedTuple):
    """A list of numbers."""

    code: str
    values: Sequence[float]


class Table:
    """`fields` names the table's fields in the order of its schema. A union is two fields: its type, then its value.

    Each value is a `Scalar`, a `Vector`, a string, a `Table` or a list of tables. Other fields are absent.
    """

    def __init__(self, fields: str = "", **values: object) -> None:
        names = fields.split()
        self.slots = {names.index(name): value for name, value in values.items()}


def flatbuffer(root: Table, identifier: bytes) -> bytes:
    buffer = bytearray(_OFFSET_BYTES) + identifier
    _write_reference(buffer, 0, root)
    return bytes(buffer)


def _write_reference(buffer: bytearray, position: int, value: object) -> None:
    """Append `value`, and make the offset at `position` point to it."""
    # Pad so that whatever follows a four-byte length is aligned to eight bytes.
    buffer += bytes(-(len(buffer) + _OFFSET_BYTES) % 8)
    start = len(buffer)
    if isinstance(value, Table):
        start = _write_table(buffer, value)
    elif isinstance(value, Vector):
        buffer += struct.pack(f"<I{len(value.values)}{value.code}", len(value.values), *value.values)
    elif isinstance(value, str):
        buffer += struct.pack("<I", len(value)) + value.encode("ascii") + b"\0"
    else:
        assert isinstance(value, list)
        buffer += struct.pack("<I", len(value)) + bytes(_OFFSET_BYTES * len(value))
        for index, table in enumerate(value):
            _write_reference(buffer, start + _OFFSET_BYTES * (index + 1), table)
    struct.pack_into("<I", buffer, position, start - position)


def _write_table(buffer: bytearray, table: Table) -> int:
    """Append the vtable, which says where each field is, and then the table. Returns the table's position."""
    count = max(table.slots, default=-1) + 1
    offsets = [_OFFSET_BYTES + _SLOT_BYTES * slot if slot in table.slots else 0 for slot in range(count)]
    vtable = len(buffer)
    buffer += struct.pack(f"<HH{count}H", 4 + 2 * count, _OFFSET_BYTES + _SLOT_BYTES * count, *offsets)
    buffer += bytes(-(len(buffer) + _OFFSET_BYTES) % _SLOT_BYTES)

    start = len(buffer)
    buffer += struct.pack("<i", start - vtable) + bytes(_SLOT_BYTES * count)
    for slot, value in table.slots.items():
        if isinstance(value, Scalar):
            struct.pack_into(f"<{value.code}", buffer, start + offsets[slot], value.value)
        else:
            _write_reference(buffer, start + offsets[slot], value)
    return start
