"""Decides quickly whether a library or a wheel uses torch. A folder or an environment has many that do not."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import IO, BinaryIO

from schemachk.containers.shared_library import SharedLibrary, holds_shared_library, read_shared_library
from schemachk.errors import InputError
from schemachk.formats.extension.load_order import LIBRARY_SUFFIX
from schemachk.formats.extension.reader_strings import uses_torch
from schemachk.runtimes.torch_files import is_torch_folder

_ELF_MAGIC = b"\x7fELF"
# The names in a library that uses torch have one of these.
_HINTS = ("torch", "c10", "2at", "caffe2", "THP")


def depends_on_torch(library: SharedLibrary) -> bool:
    return any(map(library.platform.system.torch_library.match, library.needed)) or uses_torch(library)


def read_if_it_uses_torch(file: IO[bytes]) -> SharedLibrary | None:
    """The symbols of an ELF library are not read if its names have no hint of torch."""
    if not holds_shared_library(file):
        return None
    file.seek(0)
    if file.read(len(_ELF_MAGIC)) == _ELF_MAGIC:
        from schemachk.containers.elf import ElfHeaders

        names = ElfHeaders(file, may_be_program=True).strings
        if not any(hint in names for hint in _HINTS):
            return None
    library = read_shared_library(file)
    return library if depends_on_torch(library) else None


def reason_to_skip(path: str) -> str | None:
    """Why compiled code that was found in a folder is not checked. The reader reports a file that is damaged."""
    with suppress(OSError), open(path, "rb") as file:
        if path.endswith(".whl"):
            return _reason_to_skip_wheel(file)
        if holds_shared_library(file):
            if not LIBRARY_SUFFIX.search(path):
                return "is compiled code, and is not named like a library; name it to check it"
            folder = os.path.dirname(path)
            if is_torch_folder(folder) or is_torch_folder(os.path.dirname(folder)):
                return "is a part of torch itself"
            with suppress(InputError):
                return None if read_if_it_uses_torch(file) else "is a library that does not use torch"
    return None


def _reason_to_skip_wheel(file: BinaryIO) -> str | None:
    from schemachk.containers.members import StreamingArchive

    if file.read(2) != b"PK":
        return "is named like a wheel, and is not a zip archive"
    with suppress(InputError):
        archive = StreamingArchive(file)
        if any(re.fullmatch(r"torch-[^/]+\.dist-info/WHEEL", name) for name in archive):
            return "is a wheel of torch itself; give it to --runtime"
        for member in filter(LIBRARY_SUFFIX.search, archive):
            with archive.stream(member) as stream:
                if read_if_it_uses_torch(stream):
                    return None
        return "is a wheel with no library that uses torch"
    return None
