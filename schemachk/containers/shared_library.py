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

_MAGIC_BYTES = 4
_ELF_MAGIC = b"\x7fELF"
# Formats that are recognised only in order to say that they cannot be read.
_UNSUPPORTED_MAGIC = {
    **dict.fromkeys((b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe"), "macOS"),
    **dict.fromkeys((b"MZ\x90\0", b"MZx\0"), "Windows"),
}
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
    return head.startswith(_ELF_MAGIC)


def unsupported_system(head: bytes) -> str | None:
    """The operating system of a binary that starts with these bytes, if its format cannot be read."""
    return _UNSUPPORTED_MAGIC.get(head[:_MAGIC_BYTES])


def is_shared_library(path: str) -> bool:
    """Reads only the first bytes, and only of a regular file, since a pipe can be read only once."""
    if not os.path.isfile(path):
        return False
    with errors_naming(path), open(path, "rb") as file:
        return holds_shared_library(file)


def holds_shared_library(file: IO[bytes]) -> bool:
    file.seek(0)
    return starts_like_shared_library(file.read(_MAGIC_BYTES))


def read_shared_library(file: IO[bytes]) -> SharedLibrary:
    from schemachk.containers.elf import ElfLibrary

    if not holds_shared_library(file):
        raise InputError("is not a shared library")
    return ElfLibrary(file)


@contextmanager
def open_shared_library(path: str) -> Iterator[SharedLibrary]:
    """Errors name the file, including those that are raised inside the `with` block."""
    with errors_naming(path), open(path, "rb") as file:
        try:
            yield read_shared_library(file)
        except Damaged as error:
            raise InputError(f"is damaged: {error.message}", Location(path)) from error
        except InputError as error:
            raise InputError(error.message, Location(path)) from error
