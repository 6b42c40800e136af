"""Where exported symbols come from: the libraries on disk, or a snapshot."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from schemachk.domain.exported_symbols import Exports, ListedExports
from schemachk.errors import InputError
from schemachk.files import MAX_TEXT_BYTES, errors_naming
from schemachk.location import Location

MAX_ROWS = 1_000_000


class LibraryExports(ListedExports):
    """Of torch's own libraries, the symbols that `is_recorded` names. Of the user's, all."""

    def __init__(self, torch_libraries: Sequence[str], user_libraries: Sequence[str]) -> None:
        self._torch_libraries = torch_libraries
        self._user_libraries = user_libraries

    @cached_property
    def table(self) -> list[str]:
        from schemachk.domain.symbols import is_recorded

        rows: dict[str, list[str]] = {}
        for paths, is_kept in ((self._torch_libraries, is_recorded), (self._user_libraries, bool)):
            for path in sorted(paths):
                for key, libraries in _library_rows(path, is_kept):
                    rows.setdefault(key, []).extend(libraries)
        return sorted(f"{key}\t{' '.join(libraries)}" for key, libraries in rows.items() if key.isprintable())


def _library_rows(path: str, is_kept: Callable[[str], bool]) -> Iterator[tuple[str, Sequence[str]]]:
    from schemachk.containers.elf import SharedLibrary

    with errors_naming(path), open(path, "rb") as file:
        try:
            library = SharedLibrary(file)
        except InputError as error:
            raise InputError(error.message, Location(path)) from error
    name = _word(library.soname or os.path.basename(path))
    yield f"@{name}", [_word(needed) for needed in library.needed]
    yield from ((symbol, (name,)) for symbol in library.exports if is_kept(symbol))


def _word(name: str) -> str:
    return "_".join(name.split()) or "_"


class PackedExports(ListedExports):
    """The table as a snapshot holds it: deflated, in base64. Unpacked, it is ten times the rest of the snapshot."""

    def __init__(self, text: str, place: Location | None) -> None:
        self.text = text
        self._place = place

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
            raise InputError(f"is a damaged snapshot: `exports` cannot be unpacked, or {limit}", self._place)
        return sorted(rows)


def pack(exports: Exports) -> str:
    import base64
    import zlib

    if isinstance(exports, PackedExports):
        return exports.text
    return base64.b64encode(zlib.compress("\n".join(sorted(exports.rows())).encode())).decode()
