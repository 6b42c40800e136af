"""The exported symbols of a live runtime, of a user's library and of a snapshot."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from schemachk.domain.exported_symbols import Exports, ListedExports
from schemachk.errors import InputError
from schemachk.files import MAX_TEXT_BYTES
from schemachk.location import Location

if TYPE_CHECKING:
    from schemachk.containers.shared_library import SharedLibrary

MAX_ROWS = 1_000_000


class InstalledExports(ListedExports):
    """The recorded symbols of torch's libraries, and every symbol of the user's. The files are read on first use."""

    def __init__(self, torch_libraries: Sequence[str], user_libraries: Sequence[str]) -> None:
        self._torch_libraries = torch_libraries
        self._user_libraries = user_libraries

    @cached_property
    def table(self) -> list[str]:
        return _table(self._entries())

    def _entries(self) -> Iterator[tuple[str, Sequence[str]]]:
        from schemachk.containers.shared_library import open_shared_library

        for path in sorted(self._torch_libraries):
            with open_shared_library(path) as library:
                recorded = filter(library.platform.system.symbols.is_recorded, library.exports)
                yield from _library_entries(library, path, recorded)
        for path in sorted(self._user_libraries):
            with open_shared_library(path) as library:
                yield from _library_entries(library, path, library.exports)


class LibraryExports(ListedExports):
    """Every symbol of one library that has already been read."""

    def __init__(self, library: SharedLibrary, path: str) -> None:
        self._table = _table(_library_entries(library, path, library.exports))

    @property
    def table(self) -> list[str]:
        return self._table


def _library_entries(library: SharedLibrary, path: str, symbols: Iterable[str]) -> Iterator[tuple[str, Sequence[str]]]:
    name = _without_spaces(library.name or os.path.basename(path))
    yield f"@{name}", [_without_spaces(needed) for needed in library.needed]
    yield from ((symbol, (name,)) for symbol in symbols if symbol)


def _without_spaces(name: str) -> str:
    return "_".join(name.split()) or "_"


def _table(entries: Iterable[tuple[str, Sequence[str]]]) -> list[str]:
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
