"""Reads a Mach-O library or bundle, the format of macOS. The layouts are those of Apple's `mach-o/loader.h`."""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

from schemachk.containers import Damaged, require_within
from schemachk.containers.library_tables import TableReader, table_errors
from schemachk.containers.macho_symbols import Binding, chained_bindings, exported_names, opcode_bindings
from schemachk.containers.shared_library import (
    MAX_HEADERS,
    MAX_SYMBOLS,
    MAX_TABLE_BYTES,
    FileRange,
    SharedLibrary,
)
from schemachk.domain.platforms import MACOS, Platform
from schemachk.errors import InputError

_HEADER = struct.Struct("<II4xIII8x")  # magic, processor, file type, number of commands, their size
_MAGIC_64 = 0xFEEDFACF
_PROCESSORS = {0x0100000C: "arm64", 0x01000007: "x86_64"}
_MH_DYLIB, _MH_BUNDLE = 6, 8

_UNIVERSAL_HEADER = struct.Struct(">II")  # magic, number of slices
# For each magic number, the layout of a slice: processor, offset, size.
_UNIVERSAL_SLICES = {0xCAFEBABE: struct.Struct(">I4xII4x"), 0xCAFEBABF: struct.Struct(">I4xQQ8x")}

# Load commands, without the bit that says that dyld must understand them.
_REQUIRED = 0x80000000
_SYMTAB, _ID_DYLIB, _SEGMENT_64, _RPATH, _DYLD_INFO = 0x02, 0x0D, 0x19, 0x1C, 0x22
_EXPORTS_TRIE, _CHAINED_FIXUPS = 0x33, 0x34
_LOAD_DYLIB, _LOAD_WEAK_DYLIB, _REEXPORT_DYLIB, _LOAD_UPWARD_DYLIB = 0x0C, 0x18, 0x1F, 0x23
_DYLIB_COMMANDS = (_LOAD_DYLIB, _LOAD_WEAK_DYLIB, _REEXPORT_DYLIB, _LOAD_UPWARD_DYLIB)

_COMMAND = struct.Struct("<II")  # kind, size
_SEGMENT = struct.Struct("<40xQQ8xI4x")  # offset in the file, size there, number of sections
_SECTION = struct.Struct("<16s16s8xQI28x")  # name, segment, size, offset
_DYLD_TABLES = struct.Struct("<16xII8xIIII")  # offset and size of the bindings, lazy bindings and exports
_TABLE = struct.Struct("<8xII")  # offset, size
_SYMBOL_NAMES = struct.Struct("<16xII")  # offset, size
_TEXT_OFFSET = struct.Struct("<8xI")
_STRING_SECTIONS = ((b"__cstring", b"__TEXT"), (b"__const", b"__TEXT"))

_SYSTEM_FOLDERS = ("/usr/lib/", "/System/")
# An extension for Apple's GPUs usually names no library for these. torch has loaded the frameworks that export them.
_FRAMEWORK_SYMBOL = re.compile(r"_*(objc_|OBJC_EHTYPE|(OBJC_(META)?CLASS_\$_)?(NS|CF|MTL|MPS)[A-Z])|dyld_stub_binder")


class _Dependency(NamedTuple):
    path: str
    is_optional: bool

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_system(self) -> bool:
        return self.path.startswith(_SYSTEM_FOLDERS)


class MachOLibrary(SharedLibrary):
    """A 64-bit library. Of a universal file, one slice is read: that of `processor` if it has one, and else arm64's.

    `needed` leaves out the libraries of macOS itself, and those that may be absent.
    """

    def __init__(self, file: IO[bytes], processor: str | None = None) -> None:
        with table_errors():
            slices = _slices(file)
            chosen = next((name for name in (processor, "arm64", "x86_64") if name in slices), None)
            if chosen is None:
                raise InputError("is for a processor other than arm64 and x86-64; schemachk reads those on macOS")
            self.platform = Platform(MACOS.name, chosen)
            self._reader = TableReader(slices[chosen])
            self._commands = self._read_commands()
            self._sections = self._read_sections()
            self._read_names()
            self._read_symbols()

    def constants(self) -> bytes | None:
        parts = [self._sections[name] for name in _STRING_SECTIONS if name in self._sections]
        if sum(size for _, size in parts) > MAX_TABLE_BYTES:
            return None
        return b"".join(self._reader.read(offset, size) + b"\0" for offset, size in parts)

    def local_names(self) -> bytes:
        with table_errors():
            tables = [_SYMBOL_NAMES.unpack_from(command) for command in self._of_kind(_SYMTAB)]
        return b"".join(self._reader.read(offset, size) for offset, size in tables[:1] if size <= MAX_TABLE_BYTES)

    def _read_commands(self) -> list[tuple[int, bytes]]:
        magic, processor, file_type, count, size = self._reader.unpack(_HEADER, 0)
        if magic != _MAGIC_64 or _PROCESSORS.get(processor) != self.platform.processor:
            raise Damaged("a slice of the universal file is not the library that its header names")
        if file_type not in (_MH_DYLIB, _MH_BUNDLE):
            raise InputError("is a Mach-O file, but not a shared library")
        require_within(count, MAX_HEADERS, "load commands")
        table = self._reader.read(_HEADER.size, size)
        commands, position = [], 0
        for _ in range(count):
            kind, length = _COMMAND.unpack_from(table, position)
            if length < _COMMAND.size or position + length > size:
                raise Damaged("the library's load commands are corrupt")
            commands.append((kind & ~_REQUIRED, table[position : position + length]))
            position += length
        return commands

    def _of_kind(self, wanted: int) -> list[bytes]:
        return [command for kind, command in self._commands if kind == wanted]

    def _read_sections(self) -> dict[tuple[bytes, bytes], tuple[int, int]]:
        """The offset and size of each section, by its name and that of its segment."""
        sections: dict[tuple[bytes, bytes], tuple[int, int]] = {}
        for command in self._of_kind(_SEGMENT_64):
            offset, size, count = _SEGMENT.unpack_from(command)
            self._reader.range(offset, size)  # refuses a file that is cut short
            require_within(len(sections) + count, MAX_HEADERS, "sections or segments")
            for index in range(count):
                name, segment, size, offset = _SECTION.unpack_from(command, _SEGMENT.size + index * _SECTION.size)
                sections[name.rstrip(b"\0"), segment.rstrip(b"\0")] = offset, size
        return sections

    def _read_names(self) -> None:
        self.name = next((self._text(command).rpartition("/")[2] for command in self._of_kind(_ID_DYLIB)), None)
        self.inherited_search_paths = tuple(map(self._text, self._of_kind(_RPATH)))
        self._dependencies = [
            _Dependency(self._text(command), kind == _LOAD_WEAK_DYLIB)
            for kind, command in self._commands
            if kind in _DYLIB_COMMANDS
        ]
        required = [each for each in self._dependencies if not each.is_optional and not each.is_system]
        self.needed_paths = {each.name: each.path for each in required}
        self.needed = tuple(self.needed_paths)
        self.reexported = tuple(self._text(command).rpartition("/")[2] for command in self._of_kind(_REEXPORT_DYLIB))

    def _text(self, command: bytes) -> str:
        return self._reader.name_at(command, *_TEXT_OFFSET.unpack_from(command))

    def _read_symbols(self) -> None:
        if not (self._of_kind(_DYLD_INFO) or self._of_kind(_CHAINED_FIXUPS)):
            raise Damaged("the library has no table of imports for dyld")
        self.exports = set(map(_c_name, exported_names(self._export_trie(), self._reader)))
        self.imports, sources = set(), {}
        for binding in self._distinct_bindings():
            symbol = _c_name(binding.symbol)
            if binding.is_optional:
                continue
            if binding.library > 0:
                source = self._dependencies[binding.library - 1]
                if source.is_system or source.is_optional or MACOS.system_library.match(source.name):
                    continue
                sources[symbol] = source.name
            elif symbol in self.exports or _FRAMEWORK_SYMBOL.match(symbol):
                continue  # a library imports its own inline functions, so that all libraries share one copy
            self.imports.add(symbol)
        self.import_sources = sources

    def _export_trie(self) -> bytes:
        tables = [_TABLE.unpack_from(command) for command in self._of_kind(_EXPORTS_TRIE)]
        tables += [_DYLD_TABLES.unpack_from(command)[4:] for command in self._of_kind(_DYLD_INFO)]
        return self._reader.read(*tables[0]) if tables else b""

    def _distinct_bindings(self) -> dict[Binding, None]:
        bindings: dict[Binding, None] = {}
        for binding in self._bindings():
            bindings[binding] = None
            require_within(len(bindings) + len(self.exports), MAX_SYMBOLS, "symbols")
        return bindings

    def _bindings(self) -> Iterator[Binding]:
        reader = self._reader
        for command in self._of_kind(_CHAINED_FIXUPS)[:1]:
            yield from chained_bindings(reader.read(*_TABLE.unpack_from(command)), reader)
        for command in self._of_kind(_DYLD_INFO)[:1]:
            offset, size, lazy_offset, lazy_size, _, _ = _DYLD_TABLES.unpack_from(command)
            yield from opcode_bindings(reader.read(offset, size), reader, is_lazy=False)
            yield from opcode_bindings(reader.read(lazy_offset, lazy_size), reader, is_lazy=True)


def _slices(file: IO[bytes]) -> dict[str, FileRange]:
    """The part of the file for each processor that can be read. A file that is not universal is one slice."""
    whole = FileRange(file, 0, file.seek(0, io.SEEK_END))
    reader = TableReader(whole)
    magic, count = reader.unpack(_UNIVERSAL_HEADER, 0)
    if layout := _UNIVERSAL_SLICES.get(magic):
        entries = layout.iter_unpack(reader.read(_UNIVERSAL_HEADER.size, count * layout.size))
        parts = [(processor, reader.range(offset, size)) for processor, offset, size in entries]
    else:
        parts = [(reader.unpack(_HEADER, 0)[1], whole)]
    slices: dict[str, FileRange] = {}
    for processor, part in parts:
        if processor in _PROCESSORS:
            slices.setdefault(_PROCESSORS[processor], part)
    return slices


def _c_name(symbol: str) -> str:
    return symbol.removeprefix("_")
