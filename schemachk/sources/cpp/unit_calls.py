"""Finds the calls in one translation unit, unless the cache has them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from schemachk.location import Location
from schemachk.sources.cache.codec import Codec
from schemachk.sources.cache.memo import Memo
from schemachk.sources.cpp.arguments import KernelArgument
from schemachk.sources.cpp.calls import CallFinder, LibraryCall, LibraryVariable
from schemachk.sources.cpp.files import MAX_DIRECTIVES, CppFile
from schemachk.sources.cpp.includes import CppProject
from schemachk.sources.cpp.macros import UnreadableFile
from schemachk.sources.cpp.regions import Regions
from schemachk.sources.cpp.units import UnitInputs


@dataclass(frozen=True)
class Request:
    """A unit, the file that each `#include` in it means, and the words that can start a registration in it."""

    inputs: UnitInputs
    includes: tuple[str, ...]
    openers: tuple[str, ...]
    file: CppFile = field(compare=False)
    project: CppProject = field(compare=False)


class UnitCalls(NamedTuple):
    """`failure` is the reason, if the file could not be read to its end."""

    calls: list[LibraryCall]
    failure: str | None


class UnitReader(Memo[Request, UnitCalls]):
    """The calls of single translation units."""

    codec = Codec(UnitCalls, LibraryCall, LibraryVariable, KernelArgument, Location)

    def make(self, input: Request) -> UnitCalls:
        regions = Regions(input.file, input.project, dict(input.inputs.defines), input.openers)
        calls: dict[LibraryCall, LibraryCall] = {}
        pieces = regions.file.pieces
        failure = "ends inside a comment" if pieces and pieces[-1].text.endswith("/*") else None
        for file in (regions.file, *regions.headers):
            if file.is_truncated:
                subject = "has" if file is regions.file else f"includes {file.path}, which has"
                failure = f"{subject} more than the limit of {MAX_DIRECTIVES:,} directives"
        try:
            for words in regions:
                for call in CallFinder(words, regions.constant).calls():
                    # Several builds can find the same call. It keeps the conditions of the first.
                    calls.setdefault(call._replace(conditions=frozenset()), call)
        except UnreadableFile as error:
            failure = failure if regions.file.is_truncated else str(error)
        return UnitCalls(list(calls.values()), failure)

    def identity(self, input: Request) -> object:
        return input.inputs, input.includes, input.openers

    def size(self, input: Request) -> int:
        return len(input.file.data) // 3  # most of a file is outside its regions
