"""What source files say of operators, with the detail that `lint` needs and an `OperatorSet` drops."""

from __future__ import annotations

from typing import Literal, NamedTuple

from schemachk.location import Location

Language = Literal["C++", "Python", "YAML", "list"]

# The text of a test, and whether it holds.
Condition = tuple[str, bool]


class Declaration(NamedTuple):
    """One place that defines an operator. `text` is the schema as written, after its namespace, and may be invalid.

    `library` is the namespace of the library that it is defined in, if any. `conditions` are the `#if` branches or
    the Python `if` and `try` statements around it. `needs_fake` marks a `custom_op`, whose body never runs on Meta.
    """

    name: str
    text: str
    location: Location
    language: Language
    library: str | None = None
    conditions: frozenset[Condition] = frozenset()
    needs_fake: bool = False


class Kernel(NamedTuple):
    """One registration of a kernel. Where it could not be read, `name` is a glob, or `key` is None."""

    name: str
    key: str | None
    location: Location

    @property
    def is_resolved(self) -> bool:
        return self.key is not None and "*" not in self.name


class Target(NamedTuple):
    """A release, and the features of the schema language that it refuses to define."""

    name: str
    refused: frozenset[str]


def are_compatible(one: frozenset[Condition], other: frozenset[Condition]) -> bool:
    """Whether one build can meet both sets of conditions."""
    return not any((test, not holds) in other for test, holds in one)
