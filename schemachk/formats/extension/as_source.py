"""Reads a shared library as a SOURCE: something that provides symbols and operators."""

from __future__ import annotations

from schemachk.containers.shared_library import open_shared_library
from schemachk.domain.operators import Gap, Operator, OperatorSet, group_by_name
from schemachk.domain.runtime import Runtime
from schemachk.formats.extension.reader_strings import read_strings, uses_torch
from schemachk.location import Location
from schemachk.runtimes.exports import LibraryExports

_INCOMPLETE = "a compiled library's schemas are recovered from its strings, so some may be missing"


def load_library(path: str) -> Runtime:
    """What the library exports, and the schemas that can be recovered from it."""
    with open_shared_library(path) as library:
        strings = read_strings(library) if uses_torch(library) else None
    file = Location(path)
    schemas = strings.parsed_schemas() if strings else ()
    definitions = group_by_name(Operator(schema.name, str(schema), file) for schema in schemas)
    return Runtime(OperatorSet(definitions, gaps=(Gap(file, _INCOMPLETE),)), exports=LibraryExports(library, path))
