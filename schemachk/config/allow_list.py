"""Finds the `allow` entries that cover a finding, in a time that does not grow with the length of the list."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from schemachk.config.first_release import without_stored_message
from schemachk.config.settings import AllowEntry
from schemachk.domain.patterns import NamePatterns
from schemachk.errors import SchemaError
from schemachk.results.finding import Finding

# The optional fields that narrow an entry.
_FIELDS = ("rule", "detail", "message", "schema")


class EntryGroup:
    """Entries that cover exactly the same findings. `first_current` is the index of the first that has not expired."""

    def __init__(self) -> None:
        self.indices: list[int] = []
        self.first_current: int | None = None


class AllowList:
    """The entries of a configuration, indexed by operator pattern and then by their other fields."""

    def __init__(self, entries: Iterable[AllowEntry]) -> None:
        self.entries = [without_stored_message(entry) for entry in entries]
        self._by_pattern: dict[str, list[int]] = {}
        for index, entry in enumerate(self.entries):
            self._by_pattern.setdefault(entry.operator, []).append(index)
        self._patterns = NamePatterns(self._by_pattern)
        # By pattern, then by the fields that an entry sets, then by their values.
        self._groups: dict[str, dict[tuple[str, ...], dict[Hashable, EntryGroup]]] = {}

    def covering(self, finding: Finding) -> list[EntryGroup]:
        values = finding.rule, finding.detail, finding.message, finding.present_schema
        groups = []
        for pattern in self._patterns.matching(finding.operator or ""):
            for fields, by_values in self._groups_of(pattern).items():
                if group := by_values.get(_key(fields, values)):
                    groups.append(group)
        return groups

    def patterns_in_use(self, operators: Iterable[str]) -> set[str]:
        """The patterns with a wildcard that match at least one of the operators."""
        return {pattern for name in operators for pattern in self._patterns.matching(name) if pattern != name}

    def _groups_of(self, pattern: str) -> dict[tuple[str, ...], dict[Hashable, EntryGroup]]:
        """Built on first use, because it parses the entries' schemas."""
        if pattern not in self._groups:
            groups = self._groups[pattern] = {}
            for index in self._by_pattern[pattern]:
                entry = self.entries[index]
                values = entry.rule, entry.detail, entry.message, entry.schema
                fields = tuple(field for field, value in zip(_FIELDS, values, strict=True) if value is not None)
                group = groups.setdefault(fields, {}).setdefault(_key(fields, values), EntryGroup())
                group.indices.append(index)
                if group.first_current is None and not entry.has_expired:
                    group.first_current = index
        return self._groups[pattern]


def _key(fields: Sequence[str], values: Sequence[str | None]) -> Hashable:
    """The values of the chosen fields. `values` has one for each of `_FIELDS`."""
    by_field = dict(zip(_FIELDS, values, strict=True))
    return tuple(comparable_schema(by_field[field]) if field == "schema" else by_field[field] for field in fields)


def comparable_schema(schema: str | None) -> Hashable:
    """Parsed schemas are equal whatever their spelling. An invalid one is compared as text."""
    from schemachk.schema.parser import parse_schema

    try:
        return schema and parse_schema(schema)
    except SchemaError:
        return schema
