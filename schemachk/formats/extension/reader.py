"""Reads an extension library, or a wheel that holds some."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from schemachk.containers import require_within
from schemachk.containers.fatbin import read_gpu_code
from schemachk.containers.shared_library import MAX_SYMBOLS, SharedLibrary, holds_shared_library, read_shared_library
from schemachk.domain.gpus import NO_GPU_CODE, GpuCode
from schemachk.domain.operators import Gap
from schemachk.domain.requirements import OperatorUse, sorted_uses
from schemachk.errors import InputError
from schemachk.formats.extension.load_order import LIBRARY_SUFFIX, LibraryAt
from schemachk.formats.extension.neighbours import Neighbours
from schemachk.formats.extension.package_code import MAX_CODE_BYTES, PackageCode
from schemachk.formats.extension.reader_strings import calls_by_name, read_strings, uses_torch
from schemachk.formats.extension.requirements import CompiledRequirements, LibraryStrings
from schemachk.formats.extension.shipment import Shipment
from schemachk.formats.extension.wheel_metadata import header_values, read_metadata
from schemachk.runtimes.history import TORCH_HISTORY

if TYPE_CHECKING:
    from schemachk.containers.members import StreamingArchive

MAX_LIBRARIES = 2000

# pip installs what is in these folders of a wheel beside the rest.
_INSTALLED_AT_TOP = re.compile(r"\A[^/]+\.data/(platlib|purelib)/")


class LibrarySummary(NamedTuple):
    """What is kept of a library after its file is closed. `member` is its path in an archive, or empty."""

    member: str
    library: SharedLibrary
    strings: LibraryStrings | None = None
    gap: Gap | None = None
    gpu_code: GpuCode = NO_GPU_CODE


def read_extension(library: SharedLibrary, path: str | None = None) -> CompiledRequirements:
    """With `path`, the libraries of its own package that it loads are read too."""
    summary = summarise(library)
    if path is None or not os.path.isfile(path):
        return combine([summary])
    neighbours = Neighbours(LibraryAt(os.path.abspath(path), library))
    others = [LibrarySummary(other.file_name, other.library) for other in neighbours.loaded]
    return combine([summary, *others], neighbours.code, [os.path.abspath(path), *(at.path for at in neighbours.loaded)])


def read_wheel(file: BinaryIO) -> CompiledRequirements:
    from schemachk.containers.members import StreamingArchive

    archive = StreamingArchive(file)
    summaries = list(summarise_members(archive, library_members(archive)))
    if not summaries:
        raise InputError("is a wheel with no compiled library, so it has no ABI to check")
    sources = [name for name in archive if name.endswith(".py") and archive.size(name) <= MAX_CODE_BYTES]
    requirements = combine(summaries, PackageCode(lambda: map(archive.read, sources)))
    tags = [tag.split("-") for tag in header_values(_description(archive, "WHEEL"), "Tag")]
    pythons = (int(found[1]) for tag in tags if (found := re.fullmatch(r"cp3([0-9]{1,2})", tag[0])))
    python = next((f"3.{number}" for number in sorted(pythons)), None)
    return replace(
        requirements,
        metadata=read_metadata(_description(archive, "METADATA"), summaries[0].library.platform, python),
        python=python,
        platform_tags=tuple(sorted({part for tag in tags for part in tag[-1].split(".")})),
    )


def _description(archive: StreamingArchive, file_name: str) -> str:
    """A wheel may also hold the `.dist-info` folders of packages that were copied into it."""
    member = next((name for name in archive if re.fullmatch(rf"[^/]+\.dist-info/{file_name}", name)), None)
    return archive.read(member).decode(errors="replace") if member else ""


def library_members(archive: StreamingArchive) -> list[str]:
    return [name for name in archive if LIBRARY_SUFFIX.search(name)]


def summarise(library: SharedLibrary, member: str = "", find_schemas: bool = True) -> LibrarySummary:
    """Reading strings is slow. Without `find_schemas`, they are read only if the library calls operators by name."""
    strings, gap = None, None
    if calls_by_name(library) or (find_schemas and uses_torch(library)):
        strings = read_strings(library)
    if strings is None and calls_by_name(library):
        gap = Gap(None, f"{member or 'the library'} calls operators by name, and its strings could not be read")
    return LibrarySummary(member, library, strings, gap, read_gpu_code(library))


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
        symbol_count += len(summary.library.exports) + len(summary.library.imports)
        require_within(symbol_count, MAX_SYMBOLS, "symbols")
        yield summary


def combine(
    summaries: Sequence[LibrarySummary], code: PackageCode | None = None, paths: Sequence[str] = ()
) -> CompiledRequirements:
    """The requirements of libraries that ship together. `paths` says where they are, if they are not in an archive."""
    platforms = {summary.library.platform for summary in summaries}
    if len(platforms) > 1:
        raise InputError("holds libraries for several processors; check them one by one")
    paths = paths or [_INSTALLED_AT_TOP.sub("", summary.member) for summary in summaries]
    located = [LibraryAt(path, summary.library) for path, summary in zip(paths, summaries, strict=True)]
    linked = zip(Shipment(located, code or PackageCode()).imports(), summaries, strict=True)
    requirements = CompiledRequirements(
        format="extension",
        operators=(),
        gaps=tuple(summary.gap for summary in summaries if summary.gap),
        platform=next(iter(platforms), None),
        libraries=tuple(imports._replace(member=each.member, gpu_code=each.gpu_code) for imports, each in linked),
        strings=tuple(summary.strings for summary in summaries if summary.strings),
    )
    return replace(requirements, operators=_called_operators(requirements))


def _called_operators(requirements: CompiledRequirements) -> tuple[OperatorUse, ...]:
    """The operators of torch that it calls through a symbol or by name. Only the bundled releases can tell."""
    c_names = map(requirements.system.symbols.called_operator, requirements.torch_imports)
    through_symbols = map(TORCH_HISTORY.operator_spelled, c_names)
    by_name = (name for strings in requirements.strings for name in strings.called if TORCH_HISTORY.overloads(name))
    return sorted_uses({OperatorUse(name, None) for name in (*through_symbols, *by_name) if name})
