"""What the dynamic linker reads of an ELF shared library. The library is never loaded."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from elftools.common.exceptions import ELFError
from elftools.common.utils import struct_parse
from elftools.elf.elffile import ELFFile

from schemachk.containers import Damaged, OverLimit
from schemachk.errors import InputError

MAX_SYMBOLS = 1_000_000
MAX_TABLE_BYTES = 128 << 20
MAX_HEADERS = 10_000

_NEEDED, _STRTAB, _SYMTAB, _STRSZ, _SONAME, _VERSYM = 1, 5, 6, 10, 14, 0x6FFFFFF0
_SYMBOL = struct.Struct("<IBxH16x")  # name, binding and type, section
_LOCAL, _GLOBAL = 0, 1
_MACHINES = {"EM_X86_64": "x86_64", "EM_PPC64": "ppc64le", "EM_RISCV": "riscv64"}


@contextmanager
def _elf_errors() -> Iterator[None]:
    try:
        yield
    # pyelftools trusts the offsets and counts in a file, and fails in whatever way they lead it to.
    except (ELFError, ArithmeticError, AssertionError, LookupError, TypeError, ValueError, struct.error) as error:
        raise Damaged("the library is cut short or corrupt") from error


class SharedLibrary:
    """`imports` are the symbols that it cannot load without, less those tied to a version of a system library."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = file.seek(0, io.SEEK_END)
        self._name_budget = MAX_TABLE_BYTES
        with _elf_errors():
            self._elf = elf = ELFFile(file)
            if elf.elfclass != 64 or not elf.little_endian:
                raise InputError("is for a 32-bit or big-endian processor; schemachk reads 64-bit Linux libraries")
            self.machine = _MACHINES.get(elf["e_machine"], str(elf["e_machine"]).removeprefix("EM_").lower())
            # Headers are read raw: pyelftools parses each section whole as soon as it is listed.
            self._segments = self._headers(elf.structs.Elf_Phdr, "ph")
            self._sections = self._headers(elf.structs.Elf_Shdr, "sh")
            if any(segment.p_offset + segment.p_filesz > self._size for segment in self._segments):
                raise Damaged("the library is cut short")
            self._read_dynamic_segment()

    def constants(self) -> bytes | None:
        """The section that holds string literals, or None if it cannot be found or is over the limit."""
        with _elf_errors():
            names = self._section(self._sections[self._elf["e_shstrndx"]]) if self._sections else b""
            for section in self._sections:
                if names.startswith(b".rodata\0", section.sh_name) and section.sh_size <= MAX_TABLE_BYTES:
                    return self._section(section)
        return None

    def local_names(self) -> bytes:
        """The names of its static functions, each ending in a zero. Stripping removes them."""
        with _elf_errors():
            tables = [self._sections[section.sh_link] for section in self._sections if section.sh_type == "SHT_SYMTAB"]
            return b"".join(self._section(table) for table in tables[:1] if table.sh_size <= MAX_TABLE_BYTES)

    def _headers(self, layout: Any, kind: str) -> list[Any]:
        start, size, count = (self._elf[f"e_{kind}{field}"] for field in ("off", "entsize", "num"))
        if count > MAX_HEADERS:
            raise OverLimit(f"is over the limit of {MAX_HEADERS:,} sections or segments")
        return [struct_parse(layout, self._file, start + index * size) for index in range(count)]

    def _read_dynamic_segment(self) -> None:
        segment = next((segment for segment in self._segments if segment.p_type == "PT_DYNAMIC"), None)
        if self._elf["e_type"] != "ET_DYN" or segment is None:
            raise InputError("is an ELF file, but not a shared library")
        entries = []
        for tag, value in struct.iter_unpack("<qQ", self._read(segment.p_offset, min(segment.p_filesz, 1 << 20))):
            if tag == 0:
                break
            entries.append((tag, value))
        tags = dict(entries)
        self._names = self._read(self._offset(tags[_STRTAB]), tags[_STRSZ])
        self.soname = self._name(tags[_SONAME]) if _SONAME in tags else None
        self.needed = tuple(self._name(value) for tag, value in entries if tag == _NEEDED)

        count = self._symbol_count()
        if count > MAX_SYMBOLS:
            raise OverLimit(f"is over the limit of {MAX_SYMBOLS:,} symbols")
        symbols = _SYMBOL.iter_unpack(self._read(self._offset(tags[_SYMTAB]), count * _SYMBOL.size))
        versions = self._read(self._offset(tags[_VERSYM]), count * 2) if _VERSYM in tags else bytes(count * 2)
        self.imports: set[str] = set()
        self.exports: set[str] = set()
        for (name, info, section), (version,) in zip(symbols, struct.iter_unpack("<H", versions), strict=True):
            if section and info >> 4 != _LOCAL:
                self.exports.add(self._name(name))
            elif info >> 4 == _GLOBAL and version < 2:
                self.imports.add(self._name(name))

    def _symbol_count(self) -> int:
        if not self._sections:
            return int(next(self._elf.iter_segments("PT_DYNAMIC")).num_symbols())  # type: ignore[attr-defined]
        sizes = [section.sh_size for section in self._sections if section.sh_type == "SHT_DYNSYM"]
        return int(sizes[0]) // _SYMBOL.size

    def _offset(self, address: int) -> int:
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

    def _name(self, start: int) -> str:
        end = self._names.index(0, start)
        # Names may overlap, so that together they are far longer than their table.
        self._name_budget -= end - start
        if self._name_budget < 0:
            raise OverLimit(f"has symbol names over the limit of {MAX_TABLE_BYTES >> 20} MB")
        return self._names[start:end].decode("ascii", "backslashreplace")
