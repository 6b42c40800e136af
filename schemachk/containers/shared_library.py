"""A shared library of any operating system, as its dynamic linker sees it. The library is never loaded.

To support another file format, write a subclass of `SharedLibrary`, choose it in `read_shared_library`, and describe
its operating system in `schemachk.domain.platforms`.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import MappingProxyType
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from schemachk.containers import Damaged
from schemachk.errors import InputError
from schemachk.files import errors_naming
from schemachk.location import Location

if TYPE_CHECKING:
    from schemachk.domain.platforms import Platform

MAX_SYMBOLS = 1_000_000
MAX_TABLE_BYTES = 128 << 20
MAX_HEADERS = 10_000

_MAGIC_BYTES = 8
_ELF_MAGIC = b"\x7fELF"
_PE_MAGIC = (b"MZ\x90\0", b"MZx\0")  # as Microsoft's and GNU's linkers write it, and as LLVM's does
_MACH_O_MAGIC = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")
# A Java class starts like a universal file. In place of the number of slices it has its version, which is 45 or more.
_UNIVERSAL_MAGIC = (b"\xca\xfe\xba\xbe\0\0\0", b"\xca\xfe\xba\xbf\0\0\0")
_FIRST_JAVA_VERSION = bytes([45])
_NOTHING: Mapping[str, Any] = MappingProxyType({})


class FileRange(NamedTuple):
    """A part of an open file."""

    file: IO[bytes]
    offset: int
    size: int


class SharedLibrary(ABC):
    """The attributes are read at once. The methods read more, so they need the file to be still open.

    Symbols are spelled as on Linux: the underscore that macOS puts before each one is removed.
    """

    platform: Platform
    # The name by which other libraries ask for it, if it has one.
    name: str | None
    # The file names of the libraries that it needs. On Windows, which ignores case, they are in lower case.
    needed: tuple[str, ...]
    # The symbols without which it cannot load, except those that it takes from the operating system's own libraries.
    imports: set[str]
    exports: set[str]

    # For each needed library, the path by which it is asked for, such as `@rpath/libc10.dylib`. Only macOS has these.
    needed_paths: Mapping[str, str] = _NOTHING
    # The folders in which its own needed libraries are looked for, as written: ELF's RUNPATH.
    search_paths: tuple[str, ...] = ()
    # Folders that are also searched for what those libraries need in turn: ELF's RPATH, and Mach-O's LC_RPATH.
    inherited_search_paths: tuple[str, ...] = ()
    # The needed library in which each import must be found. An import with no entry may come from any library.
    import_sources: Mapping[str, str] = _NOTHING
    # The needed libraries whose exports count as its own. Only macOS has these.
    reexported: tuple[str, ...] = ()
    # The symbol versions, such as `GLIBC_2.28`, that it requires of each needed library, and those that it defines.
    required_versions: Mapping[str, frozenset[str]] = _NOTHING
    defined_versions: frozenset[str] = frozenset()

    @abstractmethod
    def constants(self) -> bytes | None:
        """The read-only data that holds its string literals. None if that cannot be found or is over the limit."""

    @abstractmethod
    def local_names(self) -> bytes:
        """The names of its static functions, each ending in a zero byte. A stripped library has none."""

    def cuda_section(self) -> FileRange | None:
        """The section in which nvcc puts GPU code, if there is one. It can be too large to read at once."""
        return None


def starts_like_shared_library(head: bytes) -> bool:
    """Whether a file that starts with these bytes is in a format that `read_shared_library` reads."""
    return head.startswith((_ELF_MAGIC, *_PE_MAGIC)) or _starts_like_mach_o(head)


def _starts_like_mach_o(head: bytes) -> bool:
    return head.startswith(_MACH_O_MAGIC) or (head.startswith(_UNIVERSAL_MAGIC) and head[7:8] < _FIRST_JAVA_VERSION)


def is_shared_library(path: str) -> bool:
    """Reads only the first bytes, and only of a regular file, since a pipe can be read only once."""
    if not os.path.isfile(path):
        return False
    with errors_naming(path), open(path, "rb") as file:
        return holds_shared_library(file)


def holds_shared_library(file: IO[bytes]) -> bool:
    file.seek(0)
    return starts_like_shared_library(file.read(_MAGIC_BYTES))


def read_shared_library(file: IO[bytes], processor: str | None = None) -> SharedLibrary:
    """`processor` chooses the slice of a universal file of macOS."""
    file.seek(0)
    head = file.read(_MAGIC_BYTES)
    if head.startswith(_ELF_MAGIC):
        from schemachk.containers.elf import ElfLibrary

        return ElfLibrary(file)
    if head.startswith(_PE_MAGIC):
        from schemachk.containers.pe import PeLibrary

        return PeLibrary(file)
    if _starts_like_mach_o(head):
        from schemachk.containers.macho import MachOLibrary

        return MachOLibrary(file, processor)
    raise InputError("is not a shared library")


@contextmanager
def open_shared_library(path: str) -> Iterator[SharedLibrary]:
    """Errors name the file, including those that are raised inside the `with` block."""
    with naming_library(path), open(path, "rb") as file:
        yield read_shared_library(file)


@contextmanager
def naming_library(path: str) -> Iterator[None]:
    """Wraps the reading of a library or a wheel, so that errors name its file."""
    with errors_naming(path):
        try:
            yield
        except Damaged as error:
            raise InputError(f"is damaged: {error.message}", Location(path)) from error
        except InputError as error:
            raise InputError(error.message, Location(path)) from error
