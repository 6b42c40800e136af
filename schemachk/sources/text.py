"""A list of schemas, one a line."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

from schemachk.errors import InputError
from schemachk.inventory.operators import Operator, OperatorSet, group_by_name, printed_operator
from schemachk.location import Location


def read_schema_list(text: str, file: str, known_valid: Container[str] = ()) -> OperatorSet:
    """Raises `SchemaError` for the first bad line. Lines in `known_valid` are spared the parser."""
    if "\0" in text:
        raise InputError("is a binary file, not a list of schemas", Location(file))
    return OperatorSet(group_by_name(_operators(text, file, known_valid)))


def _operators(text: str, file: str, known_valid: Container[str]) -> Iterator[Operator]:
    # Not `splitlines`, which also splits at characters that a string default may hold.
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        written = line.strip()
        if not written or written.startswith("#"):
            continue
        location = Location(file, number, len(line) - len(line.lstrip()) + 1)
        if written in known_valid:
            yield printed_operator(written, location)
        else:
            schema = Operator("", written, location).schema
            yield Operator(schema.name, str(schema), location)
