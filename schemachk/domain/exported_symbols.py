"""The symbols that a runtime's shared libraries export."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile

GPU_ROW = "#gpus"


class Exports(ABC):
    """A sorted table of exported symbols. It is read only when asked for, since most checks do not need it.

    Its rows are `symbol TAB the libraries that export it`, and `@library TAB the libraries that it needs`. A CUDA build
    also has `#gpus TAB the architectures that it was compiled for`.
    """

    @abstractmethod
    def rows(self, prefix: str = "") -> Iterator[str]:
        """The rows that start with `prefix`, in sorted order."""

    def exporters(self, symbol: str) -> list[str]:
        """The libraries that export this symbol."""
        return [library for row in self.rows(f"{symbol}\t") for library in row.split("\t")[1].split()]

    @cached_property
    def libraries(self) -> dict[str, list[str]]:
        """Maps each library to the libraries that it needs."""
        return {name[1:]: needed.split() for name, _, needed in (row.partition("\t") for row in self.rows("@"))}

    @property
    def gpu_targets(self) -> str | None:
        """What `torch.cuda.get_arch_list()` gives, joined by spaces, if that is known."""
        return next((row.partition("\t")[2] for row in self.rows(f"{GPU_ROW}\t")), None)

    def for_platform(self, platform: str) -> Exports:
        """The table of the same release for another platform, if this one was named without a platform. Else itself."""
        return self


class ListedExports(Exports):
    """Exports whose rows are all in one list."""

    @property
    @abstractmethod
    def table(self) -> Sequence[str]: ...

    def rows(self, prefix: str = "") -> Iterator[str]:
        return starting_with(self.table, prefix)


class JoinedExports(Exports):
    """Several tables read as one, such as torch's and that of the user's library."""

    def __init__(self, parts: Iterable[Exports]) -> None:
        self._parts = tuple(parts)

    def rows(self, prefix: str = "") -> Iterator[str]:
        return iter(sorted(row for part in self._parts for row in part.rows(prefix)))

    def for_platform(self, platform: str) -> Exports:
        parts = tuple(part.for_platform(platform) for part in self._parts)
        return self if parts == self._parts else JoinedExports(parts)


def starting_with(table: Sequence[str], prefix: str) -> Iterator[str]:
    """The rows of a sorted table that start with `prefix`."""
    start = bisect_left(table, prefix)
    rest = map(table.__getitem__, range(start, len(table)))  # a slice would copy the table for each symbol
    return takewhile(lambda row: row.startswith(prefix), rest)
