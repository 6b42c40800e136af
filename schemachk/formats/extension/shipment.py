"""Links libraries that ship together with each other. What is left over is what they need from a runtime."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from schemachk.domain.platforms import OperatingSystem
from schemachk.formats.extension.alternatives import alternative_groups
from schemachk.formats.extension.load_order import (
    Chain,
    LibraryAt,
    LoadOrder,
    SearchBudget,
    candidate_paths,
    load_order,
)
from schemachk.formats.extension.package_code import PackageCode
from schemachk.formats.extension.requirements import LibraryImports


class Shipment:
    """The libraries of a wheel or package, each at the path where it is installed."""

    def __init__(self, libraries: Sequence[LibraryAt], code: PackageCode) -> None:
        self._libraries = libraries
        self._code = code
        self._by_path = {_comparable(at.path, at.library.platform.system): at for at in libraries}
        self._by_name = {name: library for library in libraries for name in library.names}
        self._out_of_reach: dict[LibraryAt, dict[str, None]] = defaultdict(dict)
        self._exports = set().union(*(at.library.exports for at in libraries))
        budget = SearchBudget()
        self._orders = {library: load_order(library, self._find, budget) for library in libraries}
        self._loaded_by: dict[LibraryAt, list[LoadOrder]] = defaultdict(list)
        for order in self._orders.values():
            for library in order.loaded[1:]:
                self._loaded_by[library].append(order)

    def imports(self) -> Iterator[LibraryImports]:
        groups = alternative_groups([library.path for library in self._libraries], self._code)
        for at in self._libraries:
            library, needed = at.library, self._orders[at].not_found
            # A library that another one loads also sees that one's symbols, and those of all that it needs.
            orders = [self._orders[at], *self._loaded_by[at]]
            symbols = self._left_over(at, {other for order in orders for other in order.loaded})
            also_searched = {name for order in orders for name in order.not_found}.difference(needed)
            versions = library.required_versions.items()
            yield LibraryImports(
                at.path,
                tuple(needed),
                tuple(sorted(symbols)),
                also_searched=tuple(sorted(also_searched)),
                sources={symbol: source for symbol, source in library.import_sources.items() if symbol in symbols},
                versions={name: required for name, required in versions if name in needed},
                out_of_reach=() if self._is_loaded_by_path(at) else tuple(self._out_of_reach[at]),
                alternative_group=groups.get(at.path),
            )

    @cached_property
    def _shared_exports(self) -> set[str]:
        sharing = (at for at in self._libraries if self._code.shares_symbols_of(at.file_name))
        return set().union(*(at.library.exports for at in sharing))

    def _is_loaded_by_path(self, library: LibraryAt) -> bool:
        """Whether another library loads it with no trouble. The search paths of that one may serve this one too."""
        return any(not self._out_of_reach[order.loaded[0]] for order in self._loaded_by[library])

    def _find(self, name: str, chain: Chain) -> LibraryAt | None:
        own = self._by_name.get(name)
        if own is None:
            return None
        system = own.library.platform.system
        for path in candidate_paths(name, chain):
            if found := self._by_path.get(_comparable(path, system)):
                return found
        if system.system_library.match(name) or system.common_library.match(name) or system.torch_library.match(name):
            return None  # the one that is already loaded is used
        if not self._code.preloads(own.file_name):
            self._out_of_reach[chain[-1]][name] = None
        return own

    def _left_over(self, at: LibraryAt, searched: set[LibraryAt]) -> set[str]:
        sources = at.library.import_sources
        symbols = at.library.imports - sources.keys()
        for other in searched:
            symbols -= symbols & other.library.exports
        if not symbols.isdisjoint(self._exports):
            symbols -= symbols & self._shared_exports
        found = self._orders[at].found
        return symbols | {symbol for symbol, source in sources.items() if not _may_export(found.get(source), symbol)}


def _may_export(source: LibraryAt | None, symbol: str) -> bool:
    """For an import that names its library. What that library passes on from others is not followed."""
    return source is not None and (symbol in source.library.exports or bool(source.library.reexported))


def _comparable(path: str, system: OperatingSystem) -> str:
    return os.path.normpath(path.lower() if system.ignores_case else path)
