"""Reads a DLL, the format of Windows. A `.pyd` is one too. The layouts are those of Microsoft's "PE Format"."""

from __future__ import annotations

import io
import struct
from bisect import bisect_right
from collections.abc import Iterator
from itertools import count
from typing import IO, Any, NamedTuple

from schemachk.containers import Damaged, require_within
from schemachk.containers.library_tables import TableReader, table_errors
from schemachk.containers.shared_library import MAX_HEADERS, MAX_SYMBOLS, MAX_TABLE_BYTES, FileRange, SharedLibrary
from schemachk.domain.platforms import WINDOWS, Platform
from schemachk.errors import InputError

_DOS_HEADER = struct.Struct("<60xI")  # the offset of the next header
_FILE_HEADER = struct.Struct("<4sHH12xHH")  # signature, processor, number of sections, size of the next header, flags
_OPTIONAL_HEADER = struct.Struct("<H106xI")  # magic, number of directories
_DIRECTORY = struct.Struct("<I4x")  # address
_SECTION = struct.Struct("<8sIIII16x")  # name, size in memory, address, size in the file, offset
_EXPORT_DIRECTORY = struct.Struct("<24xI4xI4x")  # number of names, address of their table
_IMPORT_ENTRY = struct.Struct("<I8xII")  # the addresses of the lookup table, the DLL's name and the address table
_DELAYED_ENTRY = struct.Struct("<4xI8xI12x")  # the addresses of the DLL's name and the lookup table
_LOOKUP = struct.Struct("<Q")

_PROCESSORS = {0x8664: "x86_64", 0xAA64: "arm64"}
_MAGIC_64, _IS_DLL, _BY_NUMBER, _HINT_BYTES = 0x20B, 0x2000, 1 << 63, 2
_EXPORTS, _IMPORTS, _DELAYED_IMPORTS = 0, 1, 13
_PAGE = 1 << 16


class _Section(NamedTuple):
    name: bytes
    address: int
    size: int
    offset: int


class PeLibrary(SharedLibrary):
    """A 64-bit DLL. It has no `name`, because Windows knows a DLL by the name of its file.

    A DLL that is loaded only on first use is not `needed`, unless it is one of torch's.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._reader = TableReader(FileRange(file, 0, file.seek(0, io.SEEK_END)))
        self._page_address, self._page = 0, b""
        self.name = None
        with table_errors():
            self._read_headers()
            self.exports = set(self._exported_names())
            self._read_imports()

    def constants(self) -> bytes | None:
        section = self._section_named(b".rdata")
        if section is None or section.size > MAX_TABLE_BYTES:
            return None
        return self._reader.read(section.offset, section.size)

    def local_names(self) -> bytes:
        return b""  # they are in a separate .pdb file

    def cuda_section(self) -> FileRange | None:
        section = self._section_named(b".nv_fatb")  # the name of a section is cut to 8 bytes
        return section and self._reader.range(section.offset, section.size)

    def _section_named(self, name: bytes) -> _Section | None:
        return next((section for section in self._sections if section.name == name), None)

    def _read_headers(self) -> None:
        reader = self._reader
        (position,) = reader.unpack(_DOS_HEADER, 0)
        signature, processor, sections, optional_size, flags = reader.unpack(_FILE_HEADER, position)
        if signature != b"PE\0\0":
            raise Damaged("the library has no PE header")
        optional = reader.read(position + _FILE_HEADER.size, optional_size)
        magic, directories = _OPTIONAL_HEADER.unpack_from(optional)
        if magic != _MAGIC_64 or processor not in _PROCESSORS:
            raise InputError("is for a processor other than x86-64 and arm64; schemachk reads those on Windows")
        if not flags & _IS_DLL:
            raise InputError("is a Windows program, not a shared library")
        self.platform = Platform(WINDOWS.name, _PROCESSORS[processor])
        self._directories = {
            index: _DIRECTORY.unpack_from(optional, _OPTIONAL_HEADER.size + index * _DIRECTORY.size)[0]
            for index in (_EXPORTS, _IMPORTS, _DELAYED_IMPORTS)
            if index < directories
        }
        require_within(sections, MAX_HEADERS, "sections or segments")
        table = reader.read(position + _FILE_HEADER.size + optional_size, sections * _SECTION.size)
        self._sections = []
        for name, loaded_size, address, stored_size, offset in _SECTION.iter_unpack(table):
            reader.range(offset, stored_size)  # refuses a file that is cut short
            size = min(stored_size, loaded_size or stored_size)
            self._sections.append(_Section(name.rstrip(b"\0"), address, size, offset))
        self._sections.sort(key=lambda section: section.address)

    def _exported_names(self) -> Iterator[str]:
        if not (directory := self._directories.get(_EXPORTS)):
            return
        names, table = self._unpack(_EXPORT_DIRECTORY, directory)
        require_within(names, MAX_SYMBOLS, "symbols")
        addresses = struct.unpack(f"<{names}I", self._read(table, 4 * names)) if names else ()
        yield from map(self._name, sorted(addresses))  # in this order, each page is read once

    def _read_imports(self) -> None:
        needed: dict[str, None] = {}
        sources: dict[str, str] = {}
        symbols = len(self.exports)
        for number, (library, table) in enumerate(self._lookup_tables(), 1):
            require_within(number, MAX_HEADERS, "needed libraries")
            needed[library] = None
            if WINDOWS.system_library.match(library):
                continue
            addresses = []
            for (entry,) in self._entries(_LOOKUP, table):
                symbols += 1
                require_within(symbols, MAX_SYMBOLS, "symbols")
                if not entry & _BY_NUMBER:  # torch exports everything by name
                    addresses.append(entry + _HINT_BYTES)
            for symbol in map(self._name, sorted(addresses)):
                if symbol not in sources or WINDOWS.torch_library.match(library):
                    sources[symbol] = library
        self.needed, self.imports, self.import_sources = tuple(needed), set(sources), sources

    def _lookup_tables(self) -> Iterator[tuple[str, int]]:
        """Each needed DLL, with the address of the table of what is imported from it."""
        for lookup_table, name, address_table in self._entries(_IMPORT_ENTRY, self._directories.get(_IMPORTS, 0)):
            yield self._name(name).lower(), lookup_table or address_table
        delayed = self._entries(_DELAYED_ENTRY, self._directories.get(_DELAYED_IMPORTS, 0))
        for number, (name, lookup_table) in enumerate(delayed, 1):
            require_within(number, MAX_HEADERS, "needed libraries")
            if WINDOWS.torch_library.match(library := self._name(name).lower()):
                yield library, lookup_table

    def _entries(self, layout: struct.Struct, table: int) -> Iterator[tuple[Any, ...]]:
        """The entries of a table that ends with one of zeros. The address 0 means that there is no table."""
        for address in count(table, layout.size) if table else ():
            entry = self._unpack(layout, address)
            if not any(entry):
                return
            yield entry

    def _unpack(self, layout: struct.Struct, address: int) -> tuple[Any, ...]:
        return layout.unpack(self._read(address, layout.size))

    def _read(self, address: int, size: int) -> bytes:
        """What is loaded at this address. It is shorter than `size` if its section ends first."""
        section = self._sections[bisect_right(self._sections, address, key=lambda section: section.address) - 1]
        start = address - section.address
        if not 0 <= start < section.size:
            raise Damaged("the library's symbol tables are outside it")
        return self._reader.read(section.offset + start, min(size, section.size - start))

    def _name(self, address: int) -> str:
        """Names are read a page at a time, since their section can be huge. MSVC cuts a name at 4,096 bytes."""
        start = address - self._page_address
        if start < 0 or self._page.find(0, start) < 0:
            self._page_address, self._page, start = address, self._read(address, _PAGE), 0
        return self._reader.name_at(self._page, start)
