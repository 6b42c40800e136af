"""Compiled code, as a thing to check and as a SOURCE. The bundled releases give names to its symbols."""

from __future__ import annotations

from dataclasses import replace

from schemachk.domain.binary import BinaryRequirements
from schemachk.domain.operators import Gap, Operator, OperatorSet, group_by_name
from schemachk.domain.runtime import Runtime
from schemachk.formats.recognise import read_model
from schemachk.location import Location
from schemachk.runtimes.exports import LibraryExports

_INCOMPLETE = "a compiled library's schemas are recovered from its strings, so some may be missing"


def load_library(path: str) -> Runtime:
    """What a shared library exports, and the schemas that can be recovered from it."""
    needs = read_model(path)
    assert isinstance(needs, BinaryRequirements)
    place = Location(path)
    recovered = group_by_name(Operator(schema.name, str(schema), place) for schema in needs.recovered_schemas())
    operators = OperatorSet(recovered, gaps=(Gap(place, _INCOMPLETE),))
    return replace(Runtime.bare(operators), exports=LibraryExports((), (path,)))
