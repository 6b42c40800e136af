"""A set of operators, wherever it was read from."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, cached_property
from os.path import basename
from typing import NamedTuple

from schemachk.errors import SchemaError
from schemachk.location import Location
from schemachk.schema.model import Schema, base_name_of, namespace_of


class Gap(NamedTuple):
    """Something that could not be read. What it may declare is reported as unknown, never as removed or unchanged."""

    location: Location | None
    reason: str


class BlindSpot(NamedTuple):
    """The operators that a gap may declare: those whose names match the glob `pattern`.

    If `text` is set, the name must also appear in that text, or the operator must come from the unreadable `file`.
    `is_named` means that the gap certainly declares one operator, whose name is `pattern`.

    `fingerprint` is a hash of the code that could not be read. It does not depend on the path or the line, so two
    revisions have the same fingerprints unless such code changed. It is None if the gap cannot hide a declaration.
    """

    pattern: str
    text: str | None = None
    file: str | None = None
    is_named: bool = False
    fingerprint: str | None = None

    @property
    def is_specific(self) -> bool:
        """Whether more is known about the hidden operators than their namespace."""
        return self.file is not None or bool(self.pattern.rpartition("::")[2].strip("*._"))

    def may_hide(self, name: str, declared_at: Location | None = None) -> bool:
        if not fnmatchcase(name, self.pattern):
            return False
        is_same_file = declared_at is not None and basename(declared_at.file) == basename(self.file or "")
        return self.text is None or is_same_file or base_name_of(name).rpartition("::")[2] in self.text


class Operator(NamedTuple):
    """One definition of an operator. Its schema is kept as text, and parsed only when a rule needs it."""

    name: str
    text: str
    location: Location | None = None

    @property
    def schema(self) -> Schema:
        try:
            return _parser()(self.text)
        except SchemaError as error:
            raise error.within(self.location) from None


@cache
def _parser() -> Callable[[str], Schema]:
    """Imported on first use, and only once: an import statement takes longer than finding a schema in the cache."""
    from schemachk.schema.parser import parse_schema

    return parse_schema


def printed_operator(text: str, location: Location | None = None) -> Operator:
    """Makes an operator without parsing. `text` must be a schema as torch or schemachk prints it."""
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


class SearchableDefinitions(Mapping[str, tuple[Operator, ...]]):
    """Definitions by name, which can find the overloads of a name without reading all the others."""

    def overloads(self, base_name: str) -> list[Operator]:
        raise NotImplementedError


@dataclass(frozen=True)
class OperatorSet:
    """The operators of a project, a snapshot or a runtime, by name.

    A name has several definitions if builds differ, for example through `#if`. `kernels` has the dispatch keys of each
    operator whose keys are known. `classes` is None if unknown. A gap with no entry in `blind_spots` may hide anything.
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

    def __bool__(self) -> bool:
        return bool(self.definitions)  # without counting them

    def __contains__(self, name: str) -> bool:
        return name in self.definitions

    def overloads(self, name: str) -> list[Operator]:
        """Every definition that shares the base name of `name`."""
        if isinstance(self.definitions, SearchableDefinitions):
            return self.definitions.overloads(base_name_of(name))
        base, ordered = base_name_of(name), self._sorted_names
        # The names that start with `base.` sort together, before `base/`.
        names = ordered[bisect_left(ordered, f"{base}.") : bisect_left(ordered, f"{base}/")]
        if base in self.definitions:
            names.append(base)
        names.sort(key=self._positions.__getitem__)
        return [operator for overload in names for operator in self.definitions[overload]]

    @cached_property
    def namespaces(self) -> frozenset[str]:
        return frozenset(map(namespace_of, self.definitions))

    @cached_property
    def _sorted_names(self) -> list[str]:
        return sorted(self.definitions)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return dict(zip(self.definitions, range(len(self.definitions)), strict=True))
