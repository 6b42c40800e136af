"""Reads an ELF shared library, the format of Linux."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from elftools.common.exceptions import ELFError
from elftools.common.utils import struct_parse
from elftools.elf.structs import ELFStructs

from schemachk.containers import Damaged, OverLimit
from schemachk.containers.shared_library import MAX_SYMBOLS, SharedLibrary
from schemachk.domain.platforms import LINUX, Platform
from schemachk.errors import InputError

MAX_TABLE_BYTES = 128 << 20
MAX_HEADERS = 10_000

# Tags of the dynamic segment, and bindings of symbols, by their names in elf.h.
_DT_NULL, _DT_NEEDED, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_SONAME, _DT_VERSYM = 0, 1, 5, 6, 10, 14, 0x6FFFFFF0
_STB_LOCAL, _STB_GLOBAL = 0, 1
# A lower version number means that the symbol has no version.
_FIRST_VERSION = 2

_SYMBOL = struct.Struct("<IBxH16x")  # name, binding and type, section
_PROCESSORS = {"EM_X86_64": "x86_64", "EM_PPC64": "ppc64le", "EM_RISCV": "riscv64"}


@contextmanager
def _elf_errors() -> Iterator[None]:
    try:
        yield
    # pyelftools trusts the offsets and counts in a file, and fails in whatever way they lead it to.
    except (ELFError, ArithmeticError, AssertionError, LookupError, TypeError, ValueError, struct.error) as error:
        raise Damaged("the library is cut short or corrupt") from error


class ElfLibrary(SharedLibrary):
    """A 64-bit, little-endian ELF library.

    System libraries give each of their symbols a version, and torch does not. So versioned imports are left out.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = file.seek(0, io.SEEK_END)
        self._name_budget = MAX_TABLE_BYTES
        with _elf_errors():
            layouts = self._read_file_header()
            machine = str(self._header.e_machine)
            self.platform = Platform(LINUX.name, _PROCESSORS.get(machine, machine.removeprefix("EM_").lower()))
            self._segments = self._headers(layouts.Elf_Phdr, "ph")
            self._sections = self._headers(layouts.Elf_Shdr, "sh")
            if any(segment.p_offset + segment.p_filesz > self._size for segment in self._segments):
                raise Damaged("the library is cut short")
            self._read_dynamic_segment()

    def constants(self) -> bytes | None:
        with _elf_errors():
            names = self._section(self._sections[self._header.e_shstrndx]) if self._sections else b""
            for section in self._sections:
                if names.startswith(b".rodata\0", section.sh_name) and section.sh_size <= MAX_TABLE_BYTES:
                    return self._section(section)
        return None

    def local_names(self) -> bytes:
        with _elf_errors():
            tables = [self._sections[section.sh_link] for section in self._sections if section.sh_type == "SHT_SYMTAB"]
            return b"".join(self._section(table) for table in tables[:1] if table.sh_size <= MAX_TABLE_BYTES)

    def _read_file_header(self) -> Any:
        """Returns the layouts of the other headers.

        pyelftools' `ELFFile` is not used: it imports all of DWARF, and parses each section as soon as it is listed.
        """
        layouts: Any = ELFStructs(little_endian=True, elfclass=64)
        layouts.create_basic_structs()
        self._header = header = struct_parse(layouts.Elf_Ehdr, self._file, 0)
        if (header.e_ident.EI_CLASS, header.e_ident.EI_DATA) != ("ELFCLASS64", "ELFDATA2LSB"):
            raise InputError("is for a 32-bit or big-endian processor; schemachk reads 64-bit Linux libraries")
        layouts.create_advanced_structs(header.e_type, header.e_machine, header.e_ident.EI_OSABI)
        return layouts

    def _headers(self, layout: Any, kind: str) -> list[Any]:
        """`kind` is `ph` for the program headers, or `sh` for the section headers."""
        start, size, count = (self._header[f"e_{kind}{field}"] for field in ("off", "entsize", "num"))
        if count > MAX_HEADERS:
            raise OverLimit(f"is over the limit of {MAX_HEADERS:,} sections or segments")
        return [struct_parse(layout, self._file, start + index * size) for index in range(count)]

    def _read_dynamic_segment(self) -> None:
        segment = next((segment for segment in self._segments if segment.p_type == "PT_DYNAMIC"), None)
        if self._header.e_type != "ET_DYN" or segment is None:
            raise InputError("is an ELF file, but not a shared library")
        entries = []
        for tag, value in struct.iter_unpack("<qQ", self._read(segment.p_offset, min(segment.p_filesz, 1 << 20))):
            if tag == _DT_NULL:
                break
            entries.append((tag, value))
        tags = dict(entries)
        self._strings = self._read(self._offset(tags[_DT_STRTAB]), tags[_DT_STRSZ])
        self.name = self._string_at(tags[_DT_SONAME]) if _DT_SONAME in tags else None
        self.needed = tuple(self._string_at(value) for tag, value in entries if tag == _DT_NEEDED)
        self._read_symbols(tags)

    def _read_symbols(self, tags: dict[int, int]) -> None:
        count = self._symbol_count()
        if count > MAX_SYMBOLS:
            raise OverLimit(f"is over the limit of {MAX_SYMBOLS:,} symbols")
        symbols = _SYMBOL.iter_unpack(self._read(self._offset(tags[_DT_SYMTAB]), count * _SYMBOL.size))
        versions = self._read(self._offset(tags[_DT_VERSYM]), count * 2) if _DT_VERSYM in tags else bytes(count * 2)
        self.imports, self.exports = set(), set()
        for (name, info, section), (version,) in zip(symbols, struct.iter_unpack("<H", versions), strict=True):
            binding = info >> 4
            if section and binding != _STB_LOCAL:
                self.exports.add(self._string_at(name))
            elif binding == _STB_GLOBAL and version < _FIRST_VERSION:
                self.imports.add(self._string_at(name))

    def _symbol_count(self) -> int:
        if not self._sections:
            from elftools.elf.elffile import ELFFile  # it can work the count out from the hash table

            return int(next(ELFFile(self._file).iter_segments("PT_DYNAMIC")).num_symbols())  # type: ignore[attr-defined]
        sizes = [section.sh_size for section in self._sections if section.sh_type == "SHT_DYNSYM"]
        return int(sizes[0]) // _SYMBOL.size

    def _offset(self, address: int) -> int:
        """The position in the file of what is loaded at this address."""
        for segment in self._segments:
            if segment.p_type == "PT_LOAD" and 0 <= address - segment.p_vaddr < segment.p_filesz:
                return int(address - segment.p_vaddr + segment.p_offset)
        raise Damaged("the library's symbol tables are outside it")

    def _section(self, header: Any) -> bytes:
        return self._read(header.sh_offset, header.sh_size)

    def _read(self, offset: int, size: int) -> bytes:
        if offset + size > self._size:
            raise Damaged("the library is cut short")
        if size > MAX_TABLE_BYTES:
            raise OverLimit(f"has a table over the limit of {MAX_TABLE_BYTES >> 20} MB")
        self._file.seek(offset)
        return self._file.read(size)

    def _string_at(self, start: int) -> str:
        end = self._strings.index(0, start)
        # Names may overlap, so that together they are far longer than their table.
        self._name_budget -= end - start
        if self._name_budget < 0:
            raise OverLimit(f"has symbol names over the limit of {MAX_TABLE_BYTES >> 20} MB")
        return self._strings[start:end].decode("ascii", "backslashreplace")
