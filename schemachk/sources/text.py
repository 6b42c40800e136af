"""A list of schemas, one a line."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

from schemachk.errors import InputError
from schemachk.inventory.operators import Operator, OperatorSet, group_by_name, printed_operator
from schemachk.location import Location


def read_schema_list(text: str, file: str, known_valid: Container[str] = ()) -> OperatorSet:
    """Raises `SchemaError` for the first bad line. Lines in `known_valid` are spared the parser."""
    return OperatorSet(group_by_name(_operator(*row, known_valid) for row in listed_schemas(text, file)))


def listed_schemas(text: str, file: str) -> Iterator[tuple[str, Location]]:
    if "\0" in text:
        raise InputError("is a binary file, not a list of schemas", Location(file))
    # Not `splitlines`, which also splits at characters that a string default may hold.
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        written = line.strip()
        if written and not written.startswith("#"):
            yield written, Location(file, number, len(line) - len(line.lstrip()) + 1)


def _operator(written: str, location: Location, known_valid: Container[str]) -> Operator:
    if written in known_valid:
        return printed_operator(written, location)
    schema = Operator("", written, location).schema
    return Operator(schema.name, str(schema), location)
