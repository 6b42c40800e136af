"""Builds of torch whose symbols are known and that were never run: those for other platforms, and users' wheels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from schemachk.domain.exported_symbols import Exports
from schemachk.domain.operators import Gap
from schemachk.domain.release_numbers import minor
from schemachk.domain.runtime import Build, Runtime
from schemachk.errors import InputError
from schemachk.text import listing

if TYPE_CHECKING:
    from schemachk.domain.platforms import Platform
    from schemachk.domain.requirements import Requirements
    from schemachk.runtimes.symbol_store import SymbolStore

# The platform on which the operators and loaders of the bundled releases were measured.
MEASURED_PLATFORM = "linux-x86_64"


def _store() -> SymbolStore:
    from schemachk.runtimes.symbol_store import bundled_symbols  # it imports zipfile, which most commands do not need

    return bundled_symbols()


class BundledExports(Exports):
    """The symbols of one bundled release. With no `platform`, they are those of Linux until `for_platform` asks."""

    def __init__(self, release: str, platform: str | None = None) -> None:
        self._release = release
        self._platform = platform

    @cached_property
    def _bit(self) -> int:
        build = _store().find(self._release, self._platform or MEASURED_PLATFORM)
        return _store().bit(build) if build else 0

    def rows(self, prefix: str = "") -> Iterator[str]:
        found = _symbol_rows(prefix) if prefix else _store().search()
        return (row for row, bits in found if bits & self._bit)

    def for_platform(self, platform: str) -> Exports:
        if self._platform or platform == MEASURED_PLATFORM or not _store().find(self._release, platform):
            return self
        return BundledExports(self._release, platform)


@lru_cache(maxsize=4096)
def _symbol_rows(prefix: str) -> list[tuple[str, int]]:
    """Cached, because checking a library against every release looks up the same symbols each time."""
    return list(_store().search(prefix))


def releases_exporting(symbol: str, platform: str) -> frozenset[str]:
    """The minor releases whose build for this platform exports the symbol."""
    bits = 0
    for _, row_bits in _symbol_rows(f"{symbol}\t"):
        bits |= row_bits
    return _releases_of_builds(bits, platform)


@lru_cache(maxsize=1024)
def _releases_of_builds(bits: int, platform: str) -> frozenset[str]:
    """Cached, because most symbols are in the same builds."""
    builds = (build for position, build in enumerate(_store().builds) if bits >> position & 1)
    return frozenset(minor(build.version) for build in builds if build.platform == platform)


def bundled_platforms(version: str) -> list[str]:
    return sorted(build.platform for build in _store().builds if minor(build.version) == minor(version))


def runtime_for_platform(runtime: Runtime, platform: Platform | None) -> Runtime:
    """For a bundled release that was named without a platform, its build for this one. Other runtimes stay as is."""
    if platform is None or runtime.exports is None or runtime.build is None:
        return runtime
    exports = runtime.exports.for_platform(str(platform))
    if exports is runtime.exports:
        return runtime
    return replace(runtime, exports=exports, build=_store().find(runtime.build.version, str(platform)))


def build_for(runtime: Runtime, requirements: Requirements) -> Build | None:
    """The build that a model is checked against. Only compiled code has a platform."""
    return runtime_for_platform(runtime, getattr(requirements, "platform", None)).build


def platform_build(measured: Runtime, release: str, platform: str) -> Runtime:
    """`torch@2.9+macos-arm64`. `measured` is the bundled `release`."""
    build = _store().find(release, platform)
    if build is None:
        others = listing(f"+{name}" for name in bundled_platforms(release))
        advice = f"it has {others}; for another build, name its wheel"
        raise InputError(f"torch@{minor(release)} is not bundled for `{platform}`: {advice}")
    exports = BundledExports(release, platform)
    if platform == MEASURED_PLATFORM:
        return replace(measured, exports=exports)
    return assumed_runtime(build, exports, measured, minor(release))


def assumed_runtime(build: Build, exports: Exports, measured: Runtime, release: str) -> Runtime:
    """Only running torch lists its operators and loaders, so this takes those of `measured`, a bundled minor `release`.

    The builds of one release share them, except for optional libraries. Of any other version, they prove nothing.
    """
    source, operators = f"torch@{release}", replace(measured.operators, kernels={})
    is_final_release = build.version.partition("+")[0].replace(".", "").isdecimal()
    if is_final_release and minor(build.version) == release:
        return replace(measured, operators=operators, build=build, exports=exports, operators_from=source)
    gap = Gap(None, f"torch {build.version} was not run, so its operators are taken from {source}")
    operators = replace(operators, classes=None, gaps=(gap,))
    return Runtime(operators, build=build, upgraders=measured.upgraders, exports=exports, operators_from=source)
