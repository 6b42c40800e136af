"""Names the releases of torch that have an operator which a runtime lacks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from schemachk.domain.runtime import Runtime
from schemachk.results.check import ModelFinding
from schemachk.rules.models.missing import missing_operator
from schemachk.runtimes import releases
from schemachk.text import ranges


def naming_releases(
    findings: Iterable[ModelFinding], runtime: Runtime, any_overload: bool = False
) -> Iterator[ModelFinding]:
    """With `any_overload`, the findings name operators without their overloads."""
    build = runtime.build
    own = releases.minor(build.version) if build and build.package == "torch" else None
    for finding in findings:
        if own and finding.operator and missing_operator.made(finding):
            having = _releases_having(finding.operator, any_overload)
            if having and own not in having:  # otherwise it is this build that leaves the operator out
                finding = replace(finding, fix=f"use torch {_spelled(having)}, or replace it in the model")
        yield finding


@lru_cache(maxsize=1024)
def _releases_having(name: str, any_overload: bool) -> frozenset[str]:
    tables = releases.tables("torch")
    prefixes = [f"{name}(", f"{name}."] if any_overload else [f"{name}("]
    known = tables.releases
    rows = (row for prefix in prefixes for row in tables.search("schemas", prefix))
    spans = (known[known.index(first) : known.index(last or known[-1]) + 1] for first, last, _ in rows)
    return frozenset(releases.minor(release) for span in spans for release in span)


@lru_cache(maxsize=256)
def _spelled(having: frozenset[str]) -> str:
    minors = releases.minors("torch")
    if having == set(minors[-len(having) :]):
        return f"{minors[-len(having)]} or newer"
    if having == set(minors[: len(having)]):
        return f"{minors[len(having) - 1]} or older"
    return ranges(minors, having)
