"""The schemas of one bundled release, found in its table on demand."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from functools import cache, cached_property, lru_cache
from typing import Any

from schemachk.domain.operators import Operator, SearchableDefinitions, printed_operator
from schemachk.runtimes.tables import Tables

Definitions = tuple[Operator, ...]

# After this many lookups it is faster to read the whole table.
_MAX_SEARCHES = 300


class ReleaseDefinitions(SearchableDefinitions):
    """A model calls a few dozen of the 5,000 operators. Making them all would take a tenth of a `check`."""

    def __init__(self, tables: Tables, release: str) -> None:
        self._tables = tables
        self._started, self._not_ended = tables.bounds(release)
        self._searches = 0

    def overloads(self, base_name: str) -> list[Operator]:
        return [*self._search(f"{base_name}("), *self._search(f"{base_name}.")]

    def get(self, name: str, default: Any = None) -> Any:
        if self._searches >= _MAX_SEARCHES:
            return self._all.get(name, default)
        self._searches += 1
        return tuple(operator for operator in self._search(f"{name}(") if operator.name == name) or default

    def __getitem__(self, name: str) -> Definitions:
        found: Definitions | None = self.get(name)
        if found is None:
            raise KeyError(name)
        return found

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.get(name) is not None

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def keys(self) -> KeysView[str]:
        return self._all.keys()

    def values(self) -> ValuesView[Definitions]:
        return self._all.values()

    def items(self) -> ItemsView[str, Definitions]:
        return self._all.items()

    def _search(self, prefix: str) -> list[Operator]:
        rows = _rows_starting_with(self._tables, prefix)
        return [operator for first, last, operator in rows if first in self._started and last in self._not_ended]

    @cached_property
    def _all(self) -> dict[str, Definitions]:
        self._searches = _MAX_SEARCHES
        started, not_ended = self._started, self._not_ended
        rows = _all_rows(self._tables)
        return {name: operators for first, last, name, operators in rows if first in started and last in not_ended}


@lru_cache(maxsize=8192)
def _rows_starting_with(tables: Tables, prefix: str) -> list[tuple[str, str, Operator]]:
    return [(first, last, printed_operator(text)) for first, last, text in tables.search("schemas", prefix)]


@cache
def _all_rows(tables: Tables) -> list[tuple[str, str, str, Definitions]]:
    """Releases share these values."""
    new = tuple.__new__  # `Operator(...)` would add a Python call for each of thousands of rows
    return [
        (first, last, name := text.partition("(")[0], (new(Operator, (name, text, None)),))
        for first, last, text in tables.rows("schemas")
    ]
