"""A location in a user's file."""

from typing import NamedTuple


class Location(NamedTuple):
    """A file, and optionally a line and a column in it. Both count from 1."""

    file: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part is not None)
