"""Reads an ELF shared library, the format of Linux.

The headers are unpacked with `struct`, because `doctor` reads those of every library in an environment, and pyelftools
needs milliseconds for each.
"""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from schemachk.containers import Damaged, OverLimit, require_within
from schemachk.containers.shared_library import MAX_HEADERS, MAX_SYMBOLS, MAX_TABLE_BYTES, FileRange, SharedLibrary
from schemachk.domain.platforms import LINUX, Platform
from schemachk.errors import InputError

# Constants, by their names in elf.h.
_ET_DYN, _PT_LOAD, _PT_DYNAMIC, _SHT_SYMTAB, _SHT_DYNSYM = 3, 1, 2, 2, 11
_DT_NULL, _DT_NEEDED, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_SONAME, _DT_RPATH, _DT_RUNPATH = 0, 1, 5, 6, 10, 14, 15, 29
_DT_VERSYM, _DT_VERDEF, _DT_VERNEED = 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE
_STB_LOCAL, _STB_GLOBAL, _VER_FLG_BASE, _VER_FLG_WEAK = 0, 1, 1, 2
_64_BIT_LITTLE_ENDIAN = b"\2\1"
# A lower version number means that the symbol has no version.
_FIRST_VERSION = 2
_PROCESSORS = {21: "ppc64le", 62: "x86_64", 183: "aarch64", 190: "cuda", 224: "amdgpu", 243: "riscv64"}

_FILE_HEADER = struct.Struct("<4x2s10xHH12xQQ6xHHHHH")
_SEGMENT = struct.Struct("<I4xQQ8xQ16x")
_SECTION = struct.Struct("<II16xQQI20x")
_SYMBOL = struct.Struct("<IBxH16x")  # name, binding and type, section
# Each of these is a record of a linked list, and ends with the distance to the next.
_NEEDED_LIBRARY = struct.Struct("<4xIII")  # name, distance to its first version
_NEEDED_VERSION = struct.Struct("<4xHHII")  # flags, number, name
_DEFINED_VERSION = struct.Struct("<2xH8xII")  # flags, distance to its name


class _FileHeader(NamedTuple):
    word_format: bytes
    type: int
    machine: int
    segments_at: int
    sections_at: int
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int
    names_section: int


class _Segment(NamedTuple):
    type: int
    offset: int
    address: int
    size: int


class _Section(NamedTuple):
    name: int
    type: int
    offset: int
    size: int
    link: int


@contextmanager
def _elf_errors() -> Iterator[None]:
    try:
        yield
    except (ArithmeticError, LookupError, ValueError, struct.error) as error:
        raise Damaged("the library is cut short or corrupt") from error


class ElfHeaders:
    """The headers of a 64-bit, little-endian library, and `strings`: the names of all that it imports and exports."""

    def __init__(self, file: IO[bytes], may_be_program: bool = False) -> None:
        self._file = file
        self._may_be_program = may_be_program
        self._size = file.seek(0, io.SEEK_END)
        with _elf_errors():
            self._header = header = _FileHeader(*self._unpack(_FILE_HEADER, 0))
            if header.word_format != _64_BIT_LITTLE_ENDIAN:
                raise InputError("is for a 32-bit or big-endian processor; schemachk reads 64-bit libraries")
            segments = self._headers(_SEGMENT, header.segments_at, header.segment_size, header.segment_count)
            self._segments = [_Segment(*fields) for fields in segments]
            if any(segment.offset + segment.size > self._size for segment in self._segments):
                raise Damaged("the library is cut short")
            self._entries = list(self._dynamic_entries())
            self._tags = dict(self._entries)
            # As Latin-1, each position in the text is the same as in the file.
            self.strings = self._read(self._offset(self._tags[_DT_STRTAB]), self._tags[_DT_STRSZ]).decode("latin-1")

    def _headers(self, layout: struct.Struct, start: int, size: int, count: int) -> list[tuple[int, ...]]:
        require_within(count, MAX_HEADERS, "sections or segments")
        table = self._read(start, size * count)
        return [layout.unpack_from(table, index * size) for index in range(count)]

    def _dynamic_entries(self) -> Iterator[tuple[int, int]]:
        segment = next((segment for segment in self._segments if segment.type == _PT_DYNAMIC), None)
        if segment is None or not (self._header.type == _ET_DYN or self._may_be_program):
            raise InputError("is an ELF file, but not a shared library")
        for tag, value in struct.iter_unpack("<qQ", self._read(segment.offset, min(segment.size, 1 << 20))):
            if tag == _DT_NULL:
                return
            yield tag, value

    def _offset(self, address: int) -> int:
        """The position in the file of what is loaded at this address."""
        for segment in self._segments:
            if segment.type == _PT_LOAD and 0 <= address - segment.address < segment.size:
                return address - segment.address + segment.offset
        raise Damaged("the library's symbol tables are outside it")

    def _unpack(self, layout: struct.Struct, offset: int) -> tuple[Any, ...]:
        return layout.unpack(self._read(offset, layout.size))

    def _read(self, offset: int, size: int) -> bytes:
        if offset + size > self._size:
            raise Damaged("the library is cut short")
        if size > MAX_TABLE_BYTES:
            raise OverLimit(f"has a table over the limit of {MAX_TABLE_BYTES >> 20} MB")
        self._file.seek(offset)
        return self._file.read(size)


class ElfLibrary(ElfHeaders, SharedLibrary):
    """System libraries give each of their symbols a version, and torch does not.

    So the imports that have a version are in `versioned_imports`, with that version, and not in `imports`.
    """

    versioned_imports: Mapping[str, str]

    def __init__(self, file: IO[bytes], may_be_program: bool = False) -> None:
        super().__init__(file, may_be_program)
        header = self._header
        self._name_budget = MAX_TABLE_BYTES
        self._record_budget = MAX_HEADERS
        self.platform = Platform(LINUX.name, _PROCESSORS.get(header.machine, f"machine{header.machine}"))
        with _elf_errors():
            sections = self._headers(_SECTION, header.sections_at, header.section_size, header.section_count)
            self._sections = [_Section(*fields) for fields in sections]
            self.name = self._string_at(self._tags[_DT_SONAME]) if _DT_SONAME in self._tags else None
            self.needed = tuple(self._string_at(value) for tag, value in self._entries if tag == _DT_NEEDED)
            if _DT_RUNPATH in self._tags:  # the loader then ignores RPATH
                self.search_paths = self._folders(_DT_RUNPATH)
            elif _DT_RPATH in self._tags:
                self.inherited_search_paths = self._folders(_DT_RPATH)
            self.defined_versions = frozenset(self._defined_versions())
            self._read_symbols(self._read_required_versions())
        self.strings = ""  # megabytes, which are no longer needed

    def constants(self) -> bytes | None:
        section = self._section_named(b".rodata")
        return self._read(section.offset, section.size) if section and section.size <= MAX_TABLE_BYTES else None

    def local_names(self) -> bytes:
        with _elf_errors():
            tables = [self._sections[section.link] for section in self._sections if section.type == _SHT_SYMTAB]
        return b"".join(self._read(table.offset, table.size) for table in tables[:1] if table.size <= MAX_TABLE_BYTES)

    def cuda_section(self) -> FileRange | None:
        section = self._section_named(b".nv_fatbin") or self._section_named(b"__nv_relfatbin")
        if section and section.offset + section.size > self._size:
            raise Damaged("the library is cut short")
        return FileRange(self._file, section.offset, section.size) if section else None

    def _section_named(self, name: bytes) -> _Section | None:
        if not self._sections:
            return None
        with _elf_errors():
            table = self._sections[self._header.names_section]
        names = self._read(table.offset, table.size)
        return next((section for section in self._sections if names.startswith(name + b"\0", section.name)), None)

    def _folders(self, tag: int) -> tuple[str, ...]:
        folders = self._string_at(self._tags[tag]).split(":", MAX_HEADERS)
        require_within(len(folders), MAX_HEADERS, "folders to search")
        return tuple(folders)

    def _defined_versions(self) -> Iterator[str]:
        if _DT_VERDEF in self._tags:
            for position, (flags, to_name) in self._linked(_DEFINED_VERSION, self._offset(self._tags[_DT_VERDEF])):
                if not flags & _VER_FLG_BASE:  # that one is the library's own name
                    yield self._string_at(int.from_bytes(self._read(position + to_name, 4), "little"))

    def _read_required_versions(self) -> dict[int, str]:
        """Returns the name of each version, by the number that the symbols use for it."""
        if _DT_VERNEED not in self._tags:
            return {}
        names, required = {}, {}
        for position, (library, to_first) in self._linked(_NEEDED_LIBRARY, self._offset(self._tags[_DT_VERNEED])):
            versions = [fields for _, fields in self._linked(_NEEDED_VERSION, position + to_first)]
            names.update({number: self._string_at(name) for _, number, name in versions})
            strong = (names[number] for flags, number, _ in versions if not flags & _VER_FLG_WEAK)
            required[self._string_at(library)] = frozenset(strong)
        self.required_versions = required
        return names

    def _linked(self, layout: struct.Struct, position: int) -> Iterator[tuple[int, list[int]]]:
        """The position and the fields of each record of a linked list."""
        to_next = 1
        while to_next:
            self._record_budget -= 1
            if self._record_budget < 0:
                raise OverLimit(f"is over the limit of {MAX_HEADERS:,} symbol versions")
            *fields, to_next = self._unpack(layout, position)
            yield position, fields
            position += to_next

    def _read_symbols(self, version_names: Mapping[int, str]) -> None:
        count, tags = self._symbol_count(), self._tags
        require_within(count, MAX_SYMBOLS, "symbols")
        symbols = _SYMBOL.iter_unpack(self._read(self._offset(tags[_DT_SYMTAB]), count * _SYMBOL.size))
        versions = self._read(self._offset(tags[_DT_VERSYM]), count * 2) if _DT_VERSYM in tags else bytes(count * 2)
        self.imports, self.exports, versioned = set(), set(), {}
        for (name, info, section), (version,) in zip(symbols, struct.iter_unpack("<H", versions), strict=True):
            binding = info >> 4
            if section and binding != _STB_LOCAL:
                self.exports.add(self._string_at(name))
            elif binding == _STB_GLOBAL and version < _FIRST_VERSION:
                self.imports.add(self._string_at(name))
            elif binding == _STB_GLOBAL:
                versioned[self._string_at(name)] = version_names.get(version, "")
        self.versioned_imports = versioned

    def _symbol_count(self) -> int:
        if self._sections:
            sizes = [section.size for section in self._sections if section.type == _SHT_DYNSYM]
            return sizes[0] // _SYMBOL.size
        from elftools.common.exceptions import ELFError
        from elftools.elf.elffile import ELFFile  # it can work the count out from the hash table

        try:
            return int(next(ELFFile(self._file).iter_segments("PT_DYNAMIC")).num_symbols())  # type: ignore[attr-defined]
        # pyelftools trusts the offsets and counts in a file, and fails in whatever way they lead it to.
        except (ELFError, AssertionError, StopIteration, TypeError) as error:
            raise Damaged("the library is cut short or corrupt") from error

    def _string_at(self, start: int) -> str:
        end = self.strings.index("\0", start)
        # Names may overlap, so that together they are far longer than their table.
        self._name_budget -= end - start
        if self._name_budget < 0:
            raise OverLimit(f"has symbol names over the limit of {MAX_TABLE_BYTES >> 20} MB")
        name = self.strings[start:end]
        return name if name.isascii() else name.encode("latin-1").decode("utf-8", "backslashreplace")
