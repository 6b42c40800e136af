"""What the bundled releases tell when taken together."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from schemachk.domain.symbols import called_operator
from schemachk.runtimes import releases


class Period(NamedTuple):
    """The minor releases in which an operator had one schema. `last` is None while it still has."""

    operator: str
    schema: str
    first: str
    last: str | None


def periods(package: str, prefix: str = "") -> Iterator[Period]:
    """Those of the operators whose schema starts with `prefix`."""
    for first, last, schema in releases.tables(package).search("schemas", prefix):
        yield Period(schema.partition("(")[0], schema, releases.minor(first), releases.minor(last) or None)


def overload_periods(package: str, base_name: str) -> list[Period]:
    return [period for mark in "(." for period in periods(package, base_name + mark)]


class TorchHistory:
    """The `ReleaseHistory` that rules about compiled code ask for."""

    @cached_property
    def minors(self) -> list[str]:
        return releases.minors("torch")

    def exporting(self, symbol: str) -> list[str]:
        tables = releases.tables("torch")
        spans = (tables.span(first, last) for first, last, _ in releases.symbol_rows(f"{symbol}\t"))
        exporting = {releases.minor(release) for span in spans for release in span}
        return [minor for minor in self.minors if minor in exporting]

    def operator_called_by(self, symbol: str) -> str | None:
        return _aten_names().get(called_operator(symbol) or "")

    def overloads(self, base_name: str) -> list[str]:
        return sorted({period.operator for period in overload_periods("torch", base_name)})

    def package_layouts(self, version: str) -> dict[str, bool]:
        release = releases.measured_patch("torch", version)
        return _package_layouts(release) if release else {}


@cache
def _aten_names() -> dict[str, str]:
    """Each ATen operator, by the spelling that C and C++ have for it."""
    names = (schema.partition("(")[0] for _, _, schema in releases.tables("torch").rows("schemas"))
    return {name.removeprefix("aten::").replace(".", "_"): name for name in names if name.startswith("aten::")}


@cache
def _package_layouts(release: str) -> dict[str, bool]:
    return dict(releases.tables("torch").fields(release)["package_layouts"])
