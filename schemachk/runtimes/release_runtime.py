"""Makes the `Runtime` of one bundled release. Its schemas, kernels and symbols are read only when they are needed."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any

from schemachk.domain.runtime import Runtime
from schemachk.runtimes.platform_builds import BundledExports, platform_build
from schemachk.runtimes.release_definitions import ReleaseDefinitions
from schemachk.runtimes.snapshot import dispatch_keys, from_document
from schemachk.runtimes.tables import Tables


def release_runtime(tables: Tables, package: str, release: str, platform: str | None) -> Runtime:
    """With no `platform`, it is the build that was measured."""
    measured = _measured_runtime(tables, package, release)
    return measured if platform is None else platform_build(measured, release, platform)


@cache
def _measured_runtime(tables: Tables, package: str, release: str) -> Runtime:
    definitions = ReleaseDefinitions(tables, release)
    runtime = from_document({**tables.fields(release), "schemas": ()})
    return replace(
        runtime,
        operators=replace(runtime.operators, definitions=definitions, kernels=_Kernels(tables, release)),
        exports=BundledExports(release) if package == "torch" else None,
    )


@lru_cache(maxsize=8192)
def _kernel_rows(tables: Tables, name: str) -> list[tuple[str, str, frozenset[str]]]:
    rows = tables.search("kernels", f"{name}\t")
    return [(first, last, dispatch_keys(fact.partition("\t")[2])) for first, last, fact in rows]


class _Kernels(Mapping[str, frozenset[str]]):
    """The dispatch keys of each operator in one release, read on first use."""

    def __init__(self, tables: Tables, release: str) -> None:
        self._tables, self._release = tables, release
        self._bounds = tables.bounds(release)

    @cached_property
    def _table(self) -> dict[str, frozenset[str]]:
        return {name: dispatch_keys(keys) for name, keys in self._tables.kernels(self._release).items()}

    def __getitem__(self, name: str) -> frozenset[str]:
        return self._table[name]

    def get(self, name: str, default: Any = None) -> Any:
        """`check` asks about a few operators in every release, which is much faster without the whole table."""
        started, not_ended = self._bounds
        for first, last, keys in _kernel_rows(self._tables, name):
            if first in started and last in not_ended:
                return keys
        return default

    def items(self) -> ItemsView[str, frozenset[str]]:
        return self._table.items()

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)
