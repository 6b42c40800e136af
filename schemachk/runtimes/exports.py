"""The exported symbols of a live runtime, of a user's library and of a snapshot."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from schemachk.domain.exported_symbols import GPU_ROW, Exports, ListedExports
from schemachk.errors import InputError
from schemachk.files import MAX_TEXT_BYTES
from schemachk.location import Location

if TYPE_CHECKING:
    from schemachk.containers.shared_library import SharedLibrary

MAX_ROWS = 1_000_000

# A row of the table before the libraries that share its key are joined.
Entry = tuple[str, Sequence[str]]

# The string behind `torch.cuda.get_arch_list()`. The compiler may put it directly after other data.
_GPU_LIST = rb"(sm_[0-9]{2,3}[af]?(?: (?:sm|compute)_[0-9]{2,3}[af]?){0,100})(?=\0)"


class InstalledExports(ListedExports):
    """The recorded symbols of torch's libraries, and every symbol of the user's. The files are read on first use."""

    def __init__(self, torch_libraries: Sequence[str], user_libraries: Sequence[str]) -> None:
        self._torch_libraries = torch_libraries
        self._user_libraries = user_libraries

    @cached_property
    def table(self) -> list[str]:
        return table_of(self._entries())

    def _entries(self) -> Iterator[Entry]:
        from schemachk.containers.shared_library import open_shared_library

        for path in sorted(self._torch_libraries):
            with open_shared_library(path) as library:
                yield from torch_entries(library, path, os.listdir(os.path.dirname(path)))
        for path in sorted(self._user_libraries):
            with open_shared_library(path) as library:
                yield from _library_entries(library, path, library.exports)


class LibraryExports(ListedExports):
    """Every symbol of one library that has already been read."""

    def __init__(self, library: SharedLibrary, path: str) -> None:
        self._table = table_of(_library_entries(library, path, library.exports))

    @property
    def table(self) -> list[str]:
        return self._table


def torch_entries(library: SharedLibrary, path: str, neighbours: Sequence[str]) -> Iterator[Entry]:
    """The entries of one of torch's own libraries. `neighbours` are the names of the files in its folder."""
    system = library.platform.system
    name = system.library_name(path)
    yield from _library_entries(library, path, filter(system.symbols.is_recorded, library.exports))
    if name == "torch_cpu.dll":  # on Windows, `import torch` loads every DLL in the folder
        shipped = {system.library_name(file) for file in neighbours if file.lower().endswith(".dll")}
        others = (file for file in shipped - set(library.needed) if not system.torch_library.match(file))
        yield f"@{name}", sorted(map(_without_spaces, others))
    if lists_gpu_targets(name, neighbours) and (targets := gpu_targets_in(library)):
        yield GPU_ROW, targets.split()


def lists_gpu_targets(name: str, neighbours: Sequence[str]) -> bool:
    """Whether this is the library in which a CUDA build of torch says what it was compiled for."""
    return "torch_python." in name and any("torch_cuda." in file for file in neighbours)


def gpu_targets_in(library: SharedLibrary) -> str | None:
    lists = re.findall(_GPU_LIST, library.constants() or b"")
    return max(lists, key=len).decode() if lists else None


def _library_entries(library: SharedLibrary, path: str, symbols: Iterable[str]) -> Iterator[Entry]:
    name = _without_spaces(library.name or library.platform.system.library_name(path))
    yield f"@{name}", [_without_spaces(needed) for needed in library.needed]
    yield from ((symbol, (name,)) for symbol in symbols if symbol)


def _without_spaces(name: str) -> str:
    return "_".join(name.split()) or "_"


def table_of(entries: Iterable[Entry]) -> list[str]:
    rows: dict[str, list[str]] = {}
    for key, libraries in entries:
        rows.setdefault(key, []).extend(libraries)
    return sorted(f"{key}\t{' '.join(libraries)}" for key, libraries in rows.items() if key.isprintable())


class PackedExports(ListedExports):
    """The table as a snapshot stores it: deflated, in base64. Unpacked, it is ten times the size of everything else."""

    def __init__(self, text: str, file: Location | None) -> None:
        self.text = text
        self._file = file

    @cached_property
    def table(self) -> list[str]:
        import base64
        import zlib

        unpacker = zlib.decompressobj()
        try:
            rows = unpacker.decompress(base64.b64decode(self.text), MAX_TEXT_BYTES).decode().split("\n", MAX_ROWS)
        except (ValueError, zlib.error):
            rows = []
        if not unpacker.eof or not 0 < len(rows) <= MAX_ROWS or not all("\t" in row for row in rows):
            limit = f"is over the limit of {MAX_TEXT_BYTES >> 20} MB or {MAX_ROWS:,} symbols"
            raise InputError(f"is a damaged snapshot: `exports` cannot be unpacked, or {limit}", self._file)
        return sorted(rows)


def pack(exports: Exports) -> str:
    import base64
    import zlib

    if isinstance(exports, PackedExports):
        return exports.text
    return base64.b64encode(zlib.compress("\n".join(exports.rows()).encode())).decode()
