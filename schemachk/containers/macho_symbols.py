"""Decodes the tables that macOS's loader, dyld, binds symbols with.

The classic symbol table is not used for this, because `strip` can remove entries from it that dyld still sees.
The layouts are those of Apple's `mach-o/loader.h` and `mach-o/fixup-chains.h`.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from schemachk.containers import Damaged, require_within
from schemachk.containers.library_tables import TableReader
from schemachk.containers.shared_library import MAX_SYMBOLS

MAX_BIND_OPCODES = 5_000_000

# The high four bits of a bind opcode. The low four are its operand.
_DONE, _SET_LIBRARY, _SET_LIBRARY_LONG, _SET_SPECIAL_LIBRARY, _SET_SYMBOL = 0x00, 0x10, 0x20, 0x30, 0x40
# How many numbers follow each of the opcodes that only say where and how to write an address.
_NUMBERS_AFTER = {0x50: 0, 0x60: 1, 0x70: 1, 0x80: 1, 0x90: 0, 0xA0: 1, 0xB0: 0, 0xC0: 2}
_BINDING_OPCODES = (0x90, 0xA0, 0xB0, 0xC0)
_WEAK_IMPORT = 1

_FIXUPS_HEADER = struct.Struct("<I4xIIIII")  # version, imports, names, number of imports, and the formats of the two
# For each format of an import: its layout, the bits of the library's number, and the bit at which the name starts.
_IMPORT_FORMATS = {1: ("<I", 8, 9), 2: ("<I4x", 8, 9), 3: ("<Q8x", 16, 32)}
_SPECIAL_LIBRARIES = 16  # the highest numbers are really negative


class Binding(NamedTuple):
    """An import. `library` is the position of a needed library, from 1. Lower numbers mean that none is named."""

    symbol: str
    library: int
    is_optional: bool


def exported_names(trie: bytes, reader: TableReader) -> Iterator[str]:
    """Each node of the trie says whether its name is exported, and has an edge for each way that the name goes on."""
    pending = [(0, b"")] if trie else []
    visited = set()
    while pending:
        position, name = pending.pop()
        if position in visited:
            raise Damaged("the library's table of exports has a loop")
        visited.add(position)
        # A trie has at most one inner node for each name.
        require_within((len(visited) + len(pending)) // 2, MAX_SYMBOLS, "symbols")
        export_size, position = _number(trie, position)
        if export_size:
            yield name.decode("ascii", "backslashreplace")
        edges = trie[position + export_size]
        position += export_size + 1
        for _ in range(edges):
            end = trie.index(0, position)
            longer = name + trie[position:end]
            reader.count_name(longer)
            child, position = _number(trie, end + 1)
            pending.append((child, longer))


def opcode_bindings(opcodes: bytes, reader: TableReader, is_lazy: bool) -> Iterator[Binding]:
    """The imports of a library for macOS 11 or older. In the lazy table, `done` ends one entry and not the table."""
    position = library = steps = 0
    symbol, is_optional = None, False
    end = len(opcodes.rstrip(b"\0"))
    while position < end:
        steps += 1
        require_within(steps, MAX_BIND_OPCODES, "bind opcodes")
        opcode, operand = opcodes[position] & 0xF0, opcodes[position] & 0x0F
        position += 1
        if opcode in _NUMBERS_AFTER:
            for _ in range(_NUMBERS_AFTER[opcode]):
                _, position = _number(opcodes, position)
            if opcode in _BINDING_OPCODES and symbol is not None:
                yield Binding(symbol, library, is_optional)
        elif opcode == _SET_SYMBOL:
            symbol, is_optional = reader.name_at(opcodes, position), bool(operand & _WEAK_IMPORT)
            position = opcodes.index(0, position) + 1
        elif opcode == _SET_LIBRARY:
            library = operand
        elif opcode == _SET_LIBRARY_LONG:
            library, position = _number(opcodes, position)
        elif opcode == _SET_SPECIAL_LIBRARY:
            library = 0
        elif opcode != _DONE:
            raise Damaged(f"the library has the unknown bind opcode {opcode:#x}")
        elif not is_lazy:
            return


def chained_bindings(fixups: bytes, reader: TableReader) -> Iterator[Binding]:
    """The imports of a library for macOS 12 or newer."""
    version, start, names, count, import_format, names_format = _FIXUPS_HEADER.unpack_from(fixups)
    if version or names_format or import_format not in _IMPORT_FORMATS:
        raise Damaged("the library's table of imports is of an unknown version")
    require_within(count, MAX_SYMBOLS, "symbols")
    layout, library_bits, name_bit = _IMPORT_FORMATS[import_format]
    size, numbers = struct.calcsize(layout), 1 << library_bits
    for index in range(count):
        (entry,) = struct.unpack_from(layout, fixups, start + index * size)
        library = entry % numbers
        if library > numbers - _SPECIAL_LIBRARIES:
            library = 0
        is_optional = bool((entry >> library_bits) & _WEAK_IMPORT)
        yield Binding(reader.name_at(fixups, names + (entry >> name_bit)), library, is_optional)


def _number(data: bytes, position: int) -> tuple[int, int]:
    """A LEB128 number, and the position after it."""
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
    raise Damaged("the library has a number of over 64 bits")
