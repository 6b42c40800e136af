"""The releases that are bundled with schemachk. `scripts/add_release.py` measures them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any

from schemachk.domain.release_numbers import minor as minor
from schemachk.domain.runtime import Runtime
from schemachk.errors import InputError
from schemachk.runtimes.platform_builds import BundledExports, platform_build
from schemachk.runtimes.release_definitions import ReleaseDefinitions
from schemachk.runtimes.snapshot import dispatch_keys, from_document
from schemachk.runtimes.tables import Tables
from schemachk.text import listing

DATA = os.path.join(os.path.dirname(__file__), "data")


@cache
def tables(package: str) -> Tables:
    return Tables(os.path.join(DATA, package))


def minors(package: str) -> list[str]:
    """The bundled minor releases, oldest first."""
    return [minor(release) for release in tables(package).releases]


def bundled_sources(package: str) -> list[str]:
    """Each release as a SOURCE, oldest first."""
    return [f"{package}@{version}" for version in minors(package)]


def measured_patch(package: str, version: str) -> str | None:
    """The bundled release that has the same minor number as `version`, if there is one."""
    return next((release for release in tables(package).releases if minor(release) == minor(version)), None)


def load_release(package: str, version: str) -> Runtime:
    """`version` is a minor release, or the patch of it that was measured. For torch, `+macos-arm64` may follow."""
    number, plus, platform = version.partition("+") if package == "torch" else (version, "", "")
    measured = measured_patch(package, number)
    if measured is not None and number in (measured, minor(measured)):
        return platform_build(_release(package, measured), measured, platform) if plus else _release(package, measured)
    advice = f"use {package}@path/to/python, or a file from `schemachk snapshot {package}@path/to/python`"
    if measured is not None:
        cause = f"{measured} is the patch that was measured; write {package}@{minor(measured)}, or {advice}"
    else:
        cause = f"those are {listing(minors(package))}; for another, {advice}"
    raise InputError(f"{package}@{version} is not a bundled release: {cause}")


@cache
def bundled_schemas() -> set[str]:
    """The text of every schema of every bundled torch. The tests parse them all, so they are known to be valid."""
    return {schema for _, _, schema in tables("torch").rows("schemas")}


@cache
def _release(package: str, release: str) -> Runtime:
    """Schemas, kernels and symbols are read only when a check asks for them."""
    definitions = ReleaseDefinitions(tables(package), release)
    runtime = from_document({**tables(package).fields(release), "schemas": ()})
    return replace(
        runtime,
        operators=replace(runtime.operators, definitions=definitions, kernels=_Kernels(package, release)),
        exports=BundledExports(release) if package == "torch" else None,
    )


@lru_cache(maxsize=8192)
def _kernel_rows(package: str, name: str) -> list[tuple[str, str, frozenset[str]]]:
    rows = tables(package).search("kernels", f"{name}\t")
    return [(first, last, dispatch_keys(fact.partition("\t")[2])) for first, last, fact in rows]


class _Kernels(Mapping[str, frozenset[str]]):
    """The dispatch keys of each operator in one release, read on first use."""

    def __init__(self, package: str, release: str) -> None:
        self._package, self._release = package, release
        self._bounds = tables(package).bounds(release)

    @cached_property
    def _table(self) -> dict[str, str]:
        return tables(self._package).kernels(self._release)

    def __getitem__(self, name: str) -> frozenset[str]:
        return dispatch_keys(self._table[name])

    def get(self, name: str, default: Any = None) -> Any:
        """`check` asks about a few operators in every release, which is much faster without the whole table."""
        started, not_ended = self._bounds
        for first, last, keys in _kernel_rows(self._package, name):
            if first in started and last in not_ended:
                return keys
        return default

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)
