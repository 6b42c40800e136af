"""The symbols that a runtime's shared libraries export."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile


class Exports(ABC):
    """A sorted table that is read only when asked, since most checks need none of it.

    Its rows are `symbol TAB the libraries that export it`, and `@library TAB the libraries that it needs`.
    """

    @abstractmethod
    def rows(self, prefix: str = "") -> Iterator[str]:
        """The rows that start with `prefix`."""

    def exporters(self, symbol: str) -> list[str]:
        return [library for row in self.rows(f"{symbol}\t") for library in row.split("\t")[1].split()]

    @cached_property
    def libraries(self) -> dict[str, list[str]]:
        """Each library, with those that it needs."""
        return {name[1:]: needed.split() for name, _, needed in (row.partition("\t") for row in self.rows("@"))}


class ListedExports(Exports):
    @property
    @abstractmethod
    def table(self) -> Sequence[str]: ...

    def rows(self, prefix: str = "") -> Iterator[str]:
        return starting_with(self.table, prefix)


class JoinedExports(Exports):
    """A runtime's own, and those of the user's libraries."""

    def __init__(self, parts: Iterable[Exports]) -> None:
        self._parts = tuple(parts)

    def rows(self, prefix: str = "") -> Iterator[str]:
        return (row for part in self._parts for row in part.rows(prefix))


def starting_with(table: Sequence[str], prefix: str, key: Callable[[str], str] = str) -> Iterator[str]:
    """The rows whose key starts with `prefix`, in a table that is sorted by that key."""
    rest = map(table.__getitem__, range(bisect_left(table, prefix, key=key), len(table)))
    return takewhile(lambda row: key(row).startswith(prefix), rest)
