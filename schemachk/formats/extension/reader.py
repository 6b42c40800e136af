"""Reads an extension library, or a wheel that holds some."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from schemachk.containers import require_within
from schemachk.containers.shared_library import MAX_SYMBOLS, SharedLibrary, holds_shared_library, read_shared_library
from schemachk.domain.operators import Gap
from schemachk.domain.platforms import Platform
from schemachk.domain.requirements import OperatorUse, sorted_uses
from schemachk.errors import InputError
from schemachk.formats.extension.reader_strings import calls_by_name, read_strings, uses_torch
from schemachk.formats.extension.requirements import CompiledRequirements, LibraryImports, LibraryStrings
from schemachk.runtimes.history import TORCH_HISTORY

if TYPE_CHECKING:
    from schemachk.containers.members import StreamingArchive

MAX_LIBRARIES = 2000

_LIBRARY_SUFFIX = re.compile(r"\.(so(\.[0-9.]+)?|pyd|dll|dylib)\Z")
_TORCH_PIN = re.compile(rb"(?mi)^Requires-Dist: *torch *\(?== *([0-9]+\.[0-9]+)")


class LibrarySummary(NamedTuple):
    """What is kept of a library after its file is closed."""

    imports: LibraryImports
    # The names by which other libraries can ask for it.
    names: set[str]
    exports: set[str]
    platform: Platform
    strings: LibraryStrings | None
    gap: Gap | None


def read_extension(library: SharedLibrary) -> CompiledRequirements:
    return combine([summarise(library)])


def read_wheel(file: BinaryIO) -> CompiledRequirements:
    from schemachk.containers.members import StreamingArchive

    archive = StreamingArchive(file)
    members = library_members(archive)
    if not members:
        raise InputError("is a wheel with no compiled library, so it has no ABI to check")
    summaries = list(summarise_members(archive, members))
    if not summaries:
        raise InputError("is a wheel for macOS or Windows; schemachk reads Linux libraries")
    metadata = [name for name in archive if name.endswith(".dist-info/METADATA")]
    pin = _TORCH_PIN.search(archive.read(metadata[0])) if metadata else None
    return replace(combine(summaries), pinned_torch=pin[1].decode() if pin else None)


def library_members(archive: StreamingArchive) -> list[str]:
    return [name for name in archive if _LIBRARY_SUFFIX.search(name)]


def summarise(library: SharedLibrary, member: str = "", find_schemas: bool = True) -> LibrarySummary:
    """Reading strings is slow. Without `find_schemas`, they are read only if the library calls operators by name."""
    strings, gap = None, None
    if calls_by_name(library) or (find_schemas and uses_torch(library)):
        strings = read_strings(library)
    if strings is None and calls_by_name(library):
        gap = Gap(None, f"{member or 'the library'} calls operators by name, and its strings could not be read")
    imports = LibraryImports(member, library.needed, tuple(sorted(library.imports)))
    names = {library.name or "", os.path.basename(member)}
    return LibrarySummary(imports, names, library.exports, library.platform, strings, gap)


def summarise_members(
    archive: StreamingArchive, members: Sequence[str], find_schemas: bool = True
) -> Iterator[LibrarySummary]:
    """Skips the members that are not shared libraries of a supported format."""
    require_within(len(members), MAX_LIBRARIES, "libraries")
    symbol_count = 0
    for member in members:
        with archive.stream(member) as file:
            if not holds_shared_library(file):
                continue
            try:
                summary = summarise(read_shared_library(file), member, find_schemas)
            except InputError as error:
                raise type(error)(f"`{member}`: {error.message}") from error
        symbol_count += len(summary.exports) + len(summary.imports.symbols)
        require_within(symbol_count, MAX_SYMBOLS, "symbols")
        yield summary


def combine(summaries: Sequence[LibrarySummary]) -> CompiledRequirements:
    """The requirements of libraries that ship together. What one of them provides, the others need not find."""
    platforms = {summary.platform for summary in summaries}
    if len(platforms) > 1:
        raise InputError("holds libraries for several processors; check them one by one")
    own_names = set().union(*(summary.names for summary in summaries))
    own_symbols = set().union(*(summary.exports for summary in summaries))

    def from_outside(imports: LibraryImports) -> LibraryImports:
        needed = tuple(name for name in imports.needed if name not in own_names)
        symbols = tuple(symbol for symbol in imports.symbols if symbol not in own_symbols)
        return LibraryImports(imports.member, needed, symbols)

    requirements = CompiledRequirements(
        format="extension",
        operators=(),
        gaps=tuple(summary.gap for summary in summaries if summary.gap),
        platform=next(iter(platforms), None),
        libraries=tuple(from_outside(summary.imports) for summary in summaries),
        strings=tuple(summary.strings for summary in summaries if summary.strings),
    )
    return replace(requirements, operators=_called_operators(requirements))


def _called_operators(requirements: CompiledRequirements) -> tuple[OperatorUse, ...]:
    """The operators of torch that it calls through a symbol or by name. Only the bundled releases can tell."""
    c_names = map(requirements.system.symbols.called_operator, requirements.torch_imports)
    through_symbols = map(TORCH_HISTORY.operator_spelled, c_names)
    by_name = (name for strings in requirements.strings for name in strings.called if TORCH_HISTORY.overloads(name))
    return sorted_uses({OperatorUse(name, None) for name in (*through_symbols, *by_name) if name})
