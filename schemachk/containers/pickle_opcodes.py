"""Splits a pickle into the opcodes that torch writes. `pickletools` is several times slower, and slow to import."""

from collections.abc import Iterator
from struct import Struct
from struct import error as StructError
from typing import Any

from schemachk.containers import Damaged

_BYTE, _UINT = Struct("<B"), Struct("<I")

# Each opcode by its byte, with the layout of the number that follows it.
_OPCODES: dict[int, tuple[str, Struct | None]] = {
    0x4B: ("BININT1", _BYTE),
    0x4D: ("BININT2", Struct("<H")),
    0x4A: ("BININT", Struct("<i")),
    0x47: ("BINFLOAT", Struct(">d")),
    0x8A: ("LONG1", _BYTE),
    0x58: ("BINUNICODE", _UINT),
    0x8C: ("SHORT_BINUNICODE", _BYTE),
    0x8D: ("BINUNICODE8", Struct("<Q")),
    0x68: ("BINGET", _BYTE),
    0x6A: ("LONG_BINGET", _UINT),
    0x71: ("BINPUT", _BYTE),
    0x72: ("LONG_BINPUT", _UINT),
    0x80: ("PROTO", _BYTE),
    0x95: ("FRAME", Struct("<Q")),
    0x4E: ("NONE", None),
    0x88: ("NEWTRUE", None),
    0x89: ("NEWFALSE", None),
    0x29: ("EMPTY_TUPLE", None),
    0x5D: ("EMPTY_LIST", None),
    0x7D: ("EMPTY_DICT", None),
    0x28: ("MARK", None),
    0x74: ("TUPLE", None),
    0x85: ("TUPLE1", None),
    0x86: ("TUPLE2", None),
    0x87: ("TUPLE3", None),
    0x61: ("APPEND", None),
    0x65: ("APPENDS", None),
    0x73: ("SETITEM", None),
    0x75: ("SETITEMS", None),
    0x63: ("GLOBAL", None),
    0x52: ("REDUCE", None),
    0x81: ("NEWOBJ", None),
    0x62: ("BUILD", None),
    0x51: ("BINPERSID", None),
    0x94: ("MEMOIZE", None),
    0x2E: ("STOP", None),
}
# The number after these is the length of the bytes that follow.
_SIZED = {"BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8", "LONG1"}


def opcodes(data: bytes, member: str) -> Iterator[tuple[str, Any]]:
    """The name and the argument of each opcode before `STOP`. Raises ValueError if the pickle is cut short."""
    position = 0
    try:
        while (byte := data[position]) in _OPCODES:
            name, layout = _OPCODES[byte]
            position += 1
            if layout is _BYTE and name not in _SIZED:  # most opcodes of a model are these
                yield name, data[position]
                position += 1
            elif layout is not None:
                (argument,) = layout.unpack_from(data, position)
                position += layout.size
                if name in _SIZED:
                    content = data[position : position + argument]
                    position += argument
                    is_number = name == "LONG1"
                    argument = _integer(content) if is_number else content.decode("utf-8", "surrogatepass")
                yield name, argument
            elif name == "GLOBAL":
                end = data.index(b"\n", data.index(b"\n", position) + 1)
                yield name, data[position:end].decode().replace("\n", ".")
                position = end + 1
            elif name == "STOP":
                return
            else:
                yield name, None
    except (IndexError, StructError) as error:
        raise ValueError("the pickle is cut short") from error
    raise Damaged(f"`{member}` has the pickle opcode {byte:#x}, which torch does not write")


def _integer(content: bytes) -> int:
    return int.from_bytes(content, "little", signed=True)
