"""Finds where a calls file does not fit the operators that are loaded."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from schemachk.conform.run.library import LibraryContents, LibraryUnderTest
from schemachk.conform.run.repro import loading_lines
from schemachk.domain.kernels.saved_calls import SavedCall
from schemachk.errors import Error, InputError
from schemachk.location import Location
from schemachk.results.conform import KernelFinding, OperatorResult, UnknownReason
from schemachk.rules.kernels.expected_values import behaviour_changed, removed_operator
from schemachk.schema.model import Schema, namespace_of
from schemachk.text import some

_LOAD_IT = "load its library with `--import` or `--library`"


def absent_operators(library: LibraryUnderTest, contents: LibraryContents) -> dict[str, OperatorResult]:
    """The result for each operator that has calls in the `--against` file, and does not exist."""
    namespaces = set(map(namespace_of, contents.operators))
    for calls in (library.recorded, library.against):
        if calls and namespaces.isdisjoint(map(namespace_of, calls)):
            raise InputError(f"has calls of {some(list(calls))}, and none is loaded; {_LOAD_IT}", _file_of(calls))
    not_loaded = UnknownReason("it has saved calls, and nothing of its namespace is loaded", _LOAD_IT)
    return {
        name: OperatorResult(name, findings=[_removed(library, library.against[name][0])])
        if namespace_of(name) in namespaces
        else OperatorResult(name, unknown_reason=not_loaded)
        for name in library.against.keys() - set(contents.operators)
    }


def require_calls_fit(calls: Sequence[SavedCall], schema: Schema) -> None:
    declared = [argument.name for argument in schema.arguments]
    required = [argument.name for argument in schema.arguments if argument.default is None]
    for call in calls:
        mistakes = [f"has an argument `{name}` that does not fit" for name in call.arguments if name not in declared]
        mistakes += [f"lacks `{name}` of" for name in required if name not in call.arguments]
        if mistakes:
            raise InputError(f"this call {mistakes[0]} {schema}; record the file again", call.location)


def notices(library: LibraryUnderTest, contents: LibraryContents, names: Sequence[str]) -> Iterator[Error]:
    """`names` are the operators that get checked."""
    loaded = set(contents.operators)
    if unused := {name: calls for name, calls in library.recorded.items() if name not in loaded}:
        yield Error(f"no operator is loaded for the calls of {some(list(unused))}", _file_of(unused))
    if library.against and (new := [name for name in names if name not in library.against]):
        yield Error(f"has no call of {some(new)} to compare with", _file_of(library.against))


def _file_of(calls: Mapping[str, Sequence[SavedCall]]) -> Location | None:
    location = next(iter(calls.values()))[0].location
    return location and Location(location.file)


def _removed(library: LibraryUnderTest, call: SavedCall) -> KernelFinding:
    defect = removed_operator(call)
    return KernelFinding(
        rule=behaviour_changed.id,
        severity=behaviour_changed.level,
        operator=call.operator,
        message=defect.message,
        fix=defect.fix,
        location=call.location,
        schema="",
        device=call.device,
        call=f"{call.operator.partition('::')[2]}(...)",
        repro="\n".join(["import runpy, sys, torch", *loading_lines(library), defect.script]),
    )
