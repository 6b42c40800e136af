"""Answers questions about all the bundled releases together."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from schemachk.domain.release_history import ReleaseFacts
from schemachk.runtimes import releases
from schemachk.runtimes.platform_builds import MEASURED_PLATFORM, releases_exporting


class Period(NamedTuple):
    """The minor releases in which an operator had one schema. `last` is None if the newest release still has it."""

    operator: str
    schema: str
    first: str
    last: str | None


def periods(package: str, prefix: str = "") -> Iterator[Period]:
    """The periods of every schema that starts with `prefix`."""
    for first, last, schema in releases.tables(package).search("schemas", prefix):
        yield Period(schema.partition("(")[0], schema, releases.minor(first), releases.minor(last) or None)


def overload_periods(package: str, base_name: str) -> list[Period]:
    return [*periods(package, f"{base_name}("), *periods(package, f"{base_name}.")]


class TorchHistory:
    """The `ReleaseHistory` of the bundled tables. Only the exported symbols depend on the platform."""

    def __init__(self, platform: str = MEASURED_PLATFORM) -> None:
        self._platform = platform

    def for_platform(self, platform: str) -> TorchHistory:
        return TorchHistory(platform)

    @cached_property
    def minors(self) -> list[str]:
        return releases.minors("torch")

    def releases_exporting(self, symbol: str) -> list[str]:
        exporting = releases_exporting(symbol, self._platform)
        return [minor for minor in self.minors if minor in exporting]

    def operator_spelled(self, c_name: str | None) -> str | None:
        return _operators_by_c_name().get(c_name) if c_name else None

    def overloads(self, base_name: str) -> list[str]:
        return sorted({period.operator for period in overload_periods("torch", base_name)})

    def facts(self, version: str) -> ReleaseFacts:
        release = releases.measured_patch("torch", version)
        return _facts(release) if release else ReleaseFacts()


TORCH_HISTORY = TorchHistory()


@cache
def _operators_by_c_name() -> dict[str, str]:
    names = (schema.partition("(")[0] for _, _, schema in releases.tables("torch").rows("schemas"))
    return {name.removeprefix("aten::").replace(".", "_"): name for name in names if name.startswith("aten::")}


@cache
def _facts(release: str) -> ReleaseFacts:
    return ReleaseFacts(**releases.tables("torch").fields(release, only=ReleaseFacts._fields))
