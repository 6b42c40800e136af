"""Reads an extension library, or a wheel that holds some."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from schemachk.artifacts.literals import calls_by_name, read_literals
from schemachk.containers import require_within
from schemachk.containers.elf import MAX_SYMBOLS, SharedLibrary
from schemachk.containers.members import StreamingArchive
from schemachk.domain.binary import BinaryRequirements, Library, Literals
from schemachk.domain.operators import Gap
from schemachk.domain.symbols import is_torch_symbol
from schemachk.errors import InputError

ELF_MAGIC = b"\x7fELF"
MAX_LIBRARIES = 2000

_LIBRARY = re.compile(r"\.(so(\.[0-9.]+)?|pyd|dll|dylib)\Z")
_PIN = re.compile(rb"(?mi)^Requires-Dist: *torch *\(?== *([0-9]+\.[0-9]+)")


class Linked(NamedTuple):
    """What is kept of a library once its file is closed."""

    library: Library
    names: set[str]
    exports: set[str]
    platform: str
    literals: Literals | None
    gaps: tuple[Gap, ...]


def link(library: SharedLibrary, member: str = "", with_literals: bool = True) -> Linked:
    is_wanted = calls_by_name(library) or (with_literals and any(map(is_torch_symbol, library.imports)))
    literals = read_literals(library) if is_wanted else None
    is_blind = literals is None and calls_by_name(library)
    return Linked(
        Library(member, library.needed, tuple(sorted(library.imports))),
        {library.soname or "", os.path.basename(member)},
        library.exports,
        f"linux-{library.machine}",
        literals,
        (Gap(None, f"{member or 'the library'} calls operators by name, and its strings could not be read"),)
        * is_blind,
    )


def link_members(archive: StreamingArchive, members: Sequence[str], with_literals: bool = True) -> Iterator[Linked]:
    require_within(len(members), MAX_LIBRARIES, "libraries")
    symbols = 0
    for member in members:
        with archive.stream(member) as file:
            file.seek(0)
            if file.read(4) != ELF_MAGIC:
                continue
            try:
                linked = link(SharedLibrary(file), member, with_literals)
            except InputError as error:
                raise type(error)(f"`{member}`: {error.message}") from error
        symbols += len(linked.exports) + len(linked.library.imports)
        require_within(symbols, MAX_SYMBOLS, "symbols")
        yield linked


def together(linked: list[Linked], format: str, pinned_torch: str | None = None) -> BinaryRequirements:
    """Libraries that ship together, each needing only what none of them provides."""
    platforms = {one.platform for one in linked}
    if len(platforms) > 1:
        raise InputError("holds libraries for several processors; check them one by one")
    names = set().union(*(one.names for one in linked))
    exports = set().union(*(one.exports for one in linked))
    return BinaryRequirements(
        format=format,
        operators=(),
        gaps=tuple(gap for one in linked for gap in one.gaps),
        platform=next(iter(platforms), None),
        libraries=tuple(
            Library(member, tuple(n for n in needed if n not in names), tuple(s for s in imports if s not in exports))
            for member, needed, imports in (one.library for one in linked)
        ),
        literals=tuple(one.literals for one in linked if one.literals),
        pinned_torch=pinned_torch,
    )


def library_members(archive: StreamingArchive) -> list[str]:
    return [name for name in archive if _LIBRARY.search(name)]


def read_wheel(archive: StreamingArchive) -> BinaryRequirements:
    members = library_members(archive)
    if not members:
        raise InputError("is a wheel with no compiled library, so it has no ABI to check")
    linked = list(link_members(archive, members))
    if not linked:
        raise InputError("is a wheel for macOS or Windows; schemachk reads Linux libraries")
    metadata = [name for name in archive if name.endswith(".dist-info/METADATA")]
    pin = _PIN.search(archive.read(metadata[0])) if metadata else None
    return together(linked, "extension", pin and pin[1].decode())
