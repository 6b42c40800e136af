"""Reads a shared library, or a wheel that holds some, as a SOURCE: something that provides symbols and operators."""

from __future__ import annotations

from schemachk.containers import Damaged
from schemachk.containers.members import StreamingArchive
from schemachk.containers.shared_library import is_shared_library, open_shared_library
from schemachk.domain.exported_symbols import JoinedExports
from schemachk.domain.operators import Gap, Operator, OperatorSet, group_by_name
from schemachk.domain.runtime import Runtime
from schemachk.errors import InputError
from schemachk.files import errors_naming
from schemachk.formats.extension.reader import LibrarySummary, library_members, summarise, summarise_members
from schemachk.location import Location
from schemachk.runtimes.exports import LibraryExports
from schemachk.runtimes.torch_files import is_torch_wheel

_INCOMPLETE = "a compiled library's schemas are recovered from its strings, so some may be missing"


def load_library(path: str) -> Runtime:
    """What the libraries export, and the schemas that can be recovered from them."""
    if is_shared_library(path):
        with open_shared_library(path) as library:
            summaries = [summarise(library, path)]
    elif is_torch_wheel(path):
        advice = "only running torch lists its operators, so install it and write `torch@path/to/python`"
        raise InputError(f"is a wheel of torch, for `check --runtime`; {advice}", Location(path))
    else:
        summaries = _wheel_libraries(path)
    file = Location(path)
    # A wheel may have several builds of one library, which define the same operators.
    schemas = dict.fromkeys(schema for each in summaries if each.strings for schema in each.strings.parsed_schemas())
    definitions = group_by_name(Operator(schema.name, str(schema), file) for schema in schemas)
    exports = JoinedExports(LibraryExports(summary.library, summary.member) for summary in summaries)
    return Runtime(OperatorSet(definitions, gaps=(Gap(file, _INCOMPLETE),)), exports=exports)


def _wheel_libraries(path: str) -> list[LibrarySummary]:
    with errors_naming(path), open(path, "rb") as file:
        try:
            archive = StreamingArchive(file)
            summaries = list(summarise_members(archive, library_members(archive)))
        except InputError as error:
            message = f"is damaged: {error.message}" if isinstance(error, Damaged) else error.message
            raise InputError(message, Location(path)) from error
    if not summaries:
        raise InputError("is a wheel with no compiled library; unpack it, and give the folder", Location(path))
    return summaries
