"""Finds what the kernel trials say about a call on a runtime."""

from __future__ import annotations

from functools import lru_cache, partial

from schemachk.domain.call_traits import CallTraits
from schemachk.domain.kernel_table import KernelTable, Outcome
from schemachk.domain.operators import OperatorSet
from schemachk.domain.release_numbers import minor
from schemachk.domain.runtime import Runtime
from schemachk.formats.executorch.subjects import Measurement
from schemachk.runtimes.kernel_tables import bundled_table, measured_release_like, measured_releases, table_of
from schemachk.runtimes.releases import load_release, tables
from schemachk.schema.model import Schema
from schemachk.text import ranges

# The namespaces whose operators have an ATen equivalent to be compared with.
_COMPARABLE_NAMESPACES = ("aten", "dim_order_ops")
_MEASURED_PLATFORM = "linux-x86_64"


def measurement_of(schema: Schema, traits: CallTraits, runtime: Runtime) -> Measurement | None:
    """None for a kernel that cannot be measured, such as that of a custom operator."""
    if schema.namespace not in _COMPARABLE_NAMESPACES:
        return None
    if runtime.measured_kernels is not None:
        return _from_table(schema, traits, table_of(tuple(runtime.measured_kernels.get(schema.name, ()))))
    if runtime.build is None:
        return _on_unknown_release(schema, traits, runtime.operators)
    version = runtime.build.version.partition("+")[0]
    release = measured_release_like(version)
    if release is None:
        return _from_table(schema, traits, None)
    measurement = _from_table(schema, traits, bundled_table(release, schema.name))
    if (version, runtime.build.platform) == (release, _MEASURED_PLATFORM):
        return measurement
    return measurement._replace(borrowed_from=_wheel(release), is_same_release=version == release)


def _on_unknown_release(schema: Schema, traits: CallTraits, operators: OperatorSet) -> Measurement | None:
    """Build files do not name their release. So the call must run on each release that has all their operators."""
    measurements = [
        _from_table(schema, traits, table)._replace(borrowed_from=_wheel(release), is_same_release=False)
        for release in reversed(
            _releases_with(frozenset(name for name in operators.definitions if name.startswith("aten::")))
        )
        if (table := bundled_table(release, schema.name))
    ]
    doubtful = [measurement for measurement in measurements if measurement.outcome is not Outcome.RUNS]
    return next(iter(doubtful or measurements), None)


@lru_cache(maxsize=16)
def _releases_with(names: frozenset[str]) -> list[str]:
    """The measured releases that have the most of these operators."""
    counts = {
        release: len(names & load_release("executorch", release).operators.definitions.keys())
        for release in measured_releases()
        if release in tables("executorch").releases
    }
    return [release for release, count in counts.items() if count == max(counts.values())]


def _from_table(schema: Schema, traits: CallTraits, table: KernelTable | None) -> Measurement:
    outcome = table.outcome(traits) if table else None
    return Measurement(schema, traits, table, outcome, partial(_releases_that_run, schema.name, traits))


def _releases_that_run(operator: str, traits: CallTraits) -> str:
    by_minor = {minor(release): bundled_table(release, operator) for release in measured_releases()}
    return ranges(
        by_minor, {each for each, table in by_minor.items() if table and table.outcome(traits) is Outcome.RUNS}
    )


def _wheel(release: str) -> str:
    return f"the Linux wheel of ExecuTorch {release}"
