"""A set of operators, wherever it was read from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from os.path import basename
from typing import NamedTuple

from schemachk.errors import SchemaError
from schemachk.location import Location
from schemachk.schema.model import Schema, base_name_of, namespace_of


class Gap(NamedTuple):
    """Something that could not be read. It never counts as absent, nor as fine."""

    location: Location | None
    reason: str


class BlindSpot(NamedTuple):
    """What a gap may hide: the operators whose names match the glob `pattern`.

    With `text`, it hides only those whose names stand there, or that its unreadable `file` held before.
    `is_named` says that it surely defines the one operator called `pattern`.
    """

    pattern: str
    text: str | None = None
    file: str | None = None
    is_named: bool = False

    @property
    def is_specific(self) -> bool:
        """Whether it tells the operators of one namespace apart."""
        return self.file is not None or bool(self.pattern.rpartition("::")[2].strip("*._"))

    def may_hide(self, name: str, place: Location | None = None) -> bool:
        if not fnmatchcase(name, self.pattern):
            return False
        is_its_file = place is not None and basename(place.file) == basename(self.file or "")
        return self.text is None or is_its_file or base_name_of(name).rpartition("::")[2] in self.text


class Operator(NamedTuple):
    """One definition. Its schema stays text until a rule needs it."""

    name: str
    text: str
    location: Location | None = None

    @property
    def schema(self) -> Schema:
        from schemachk.schema.parser import parse_schema

        try:
            return parse_schema(self.text)
        except SchemaError as error:
            raise error.within(self.location) from None


def printed_operator(text: str, location: Location | None = None) -> Operator:
    """The operator of a schema that torch or schemachk printed, so that its name is known to have no spaces."""
    return Operator(text.partition("(")[0], text, location)


def group_by_name(operators: Iterable[Operator]) -> dict[str, tuple[Operator, ...]]:
    """Keeps the first definition of each distinct text."""
    groups: dict[str, tuple[Operator, ...]] = {}
    several: dict[str, dict[str, Operator]] = {}
    for operator in operators:
        first = groups.setdefault(operator.name, (operator,))[0]
        if first is not operator:
            several.setdefault(operator.name, {first.text: first}).setdefault(operator.text, operator)
    groups.update((name, tuple(by_text.values())) for name, by_text in several.items())
    return groups


@dataclass(frozen=True)
class OperatorSet:
    """A name has several definitions where builds differ, as by `#if`.

    `kernels` holds the dispatch keys of those operators for which they are known. `classes` is None when unknown.
    A gap that is not in `blind_spots` may hide anything.
    """

    definitions: Mapping[str, tuple[Operator, ...]]
    kernels: Mapping[str, frozenset[str]] = field(default_factory=dict)
    classes: frozenset[str] | None = None
    gaps: tuple[Gap, ...] = ()
    blind_spots: Mapping[Gap, BlindSpot] = field(default_factory=dict, compare=False)

    def __iter__(self) -> Iterator[Operator]:
        return (operator for group in self.definitions.values() for operator in group)

    def __len__(self) -> int:
        return len(self.definitions)

    def __contains__(self, name: str) -> bool:
        return name in self.definitions

    def overloads(self, name: str) -> list[Operator]:
        """Every definition that shares the base name of `name`."""
        names = self._names_by_base.get(base_name_of(name), ())
        return [operator for overload in names for operator in self.definitions[overload]]

    @cached_property
    def namespaces(self) -> frozenset[str]:
        return frozenset(map(namespace_of, self._names_by_base))

    @cached_property
    def _names_by_base(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.definitions:
            names.setdefault(name.partition(".")[0], []).append(name)
        return names
