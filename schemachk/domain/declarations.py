"""Declarations and kernels as source files have them, with the details that `lint` needs."""

from __future__ import annotations

from typing import Literal, NamedTuple

from schemachk.domain.cpp_functions import KernelFunction
from schemachk.domain.extensions import Extensions
from schemachk.location import Location

Language = Literal["C++", "Python", "YAML", "list"]

# The text of an `#if` or `if` test, and whether it is true.
Condition = tuple[str, bool]


class Declaration(NamedTuple):
    """One definition of an operator in source. `text` is the schema as written, with a namespace, and may be invalid.

    `library` is the namespace of the library that it is defined in, if any. `conditions` are the `#if` branches or
    the Python `if` and `try` statements around it. `needs_fake` is set for a `custom_op`: its body never runs on Meta.
    """

    name: str
    text: str
    location: Location
    language: Language
    library: str | None = None
    conditions: frozenset[Condition] = frozenset()
    needs_fake: bool = False
    extensions: Extensions = frozenset()


class Kernel(NamedTuple):
    """One registration of a kernel. If part of it could not be read, `name` is a glob or `key` is None.

    `function` is set for a kernel in C++.
    """

    name: str
    key: str | None
    location: Location
    function: KernelFunction | None = None
    extensions: Extensions = frozenset()

    @property
    def is_resolved(self) -> bool:
        return self.key is not None and "*" not in self.name


class NamespaceOwner(NamedTuple):
    """A `TORCH_LIBRARY` block or a `Library(namespace, "DEF")`. A process can have only one for each namespace."""

    namespace: str
    location: Location
    language: Language
    conditions: frozenset[Condition] = frozenset()
    extensions: Extensions = frozenset()


class Target(NamedTuple):
    """The release that `lint` checks against, and the features of schemas and of `custom_op` that it refuses.

    `version` is the minor release. `required_by` is the file whose requirements admit it, if the user did not name it.
    `refused_since` has each refused feature that no later release accepts, with the first release that refuses it.
    That is empty if all do.
    """

    name: str
    refused: frozenset[str]
    version: str = ""
    required_by: str | None = None
    refused_since: frozenset[tuple[str, str]] = frozenset()


def are_compatible(one: frozenset[Condition], other: frozenset[Condition]) -> bool:
    """Whether one build can meet both sets of conditions."""
    return not any((test, not is_true) in other for test, is_true in one)
