"""Reads a text file with one schema on each line."""

from __future__ import annotations

from collections.abc import Container
from functools import lru_cache

from schemachk.domain.operators import Operator, OperatorSet, group_by_name, printed_operator
from schemachk.errors import InputError, SchemaError
from schemachk.location import Location

# Makes a named tuple. Calling its class would add a Python call for each of thousands of lines.
_new = tuple.__new__


def read_schema_list(text: str, file: str, known_valid: Container[str] = ()) -> OperatorSet:
    """Raises `SchemaError` for the first bad line. Lines in `known_valid` are not parsed."""
    operators = [
        _new(Operator, (written.partition("(")[0], written, location))
        if written in known_valid
        else _parsed(written, location)
        for written, location in listed_schemas(text, file)
    ]
    return OperatorSet(group_by_name(operators))


def listed_schemas(text: str, file: str) -> list[tuple[str, Location]]:
    if "\0" in text:
        raise InputError("is a binary file, not a list of schemas", Location(file))
    if "\r" in text:  # much faster than a `replace` that finds nothing
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")  # `splitlines` also splits at characters that a string default may hold
    return [
        (written, _new(Location, (file, number, line.index(written[0]) + 1)))
        for number, line in enumerate(lines, start=1)
        if (written := line.strip()) and written[0] != "#"
    ]


def _parsed(written: str, location: Location) -> Operator:
    try:
        return printed_operator(_printed(written), location)
    except SchemaError as error:
        raise error.within(location) from None


@lru_cache(maxsize=16_384)
def _printed(written: str) -> str:
    """The schema as torch prints it. Cached, because two lists that are compared share most of their lines."""
    return str(Operator("", written).schema)
