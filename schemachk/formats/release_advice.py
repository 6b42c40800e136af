"""Names the bundled releases that have what a runtime lacks: an operator, an argument, or a version of a format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from schemachk.domain.requirements import Requirements
from schemachk.domain.runtime import Runtime
from schemachk.results.check import ModelFinding
from schemachk.rules.models.calls import too_many_args
from schemachk.rules.models.missing import missing_operator
from schemachk.runtimes import releases
from schemachk.schema.parser import parse_schema
from schemachk.text import release_span

# From this version on, a lite model leaves out the arguments that have their default.
_FIRST_BYTECODE_WITH_DEFAULTS = 6


def naming_releases(
    findings: Iterable[ModelFinding], runtime: Runtime, any_overload: bool = False
) -> Iterator[ModelFinding]:
    """For the missing operators of torch. With `any_overload`, the findings name them without their overloads."""
    for finding in findings:
        if finding.operator and missing_operator.made(finding):
            having = _releases_having("torch", finding.operator, any_overload)
            if others := _other_releases("torch", having, runtime):
                finding = replace(finding, fix=f"use {others}, or replace it in the model")
        yield finding


def with_release_advice(finding: ModelFinding, model: Requirements, runtime: Runtime) -> ModelFinding:
    """For the failures that `naming_releases` does not cover."""
    package, operator = model.package, finding.operator
    having: Iterable[str] = ()
    fix = finding.fix
    if finding.is_about_format and model.loader:
        having = _releases_loading(package, model.loader, tuple(model.versions.items()))
    elif operator and missing_operator.made(finding) and model.format in ("executorch", "aoti"):
        having = _releases_having(package, operator, any_overload=False)
    elif operator and too_many_args.made(finding) and (model.bytecode_version or 0) >= _FIRST_BYTECODE_WITH_DEFAULTS:
        passed = max((use.num_args or 0 for use in model.operators if use.name == operator), default=0)
        having = _releases_having(package, operator, any_overload=False, arguments=passed)
        fix = "leave the newer arguments at their defaults and save the model again"
    others = _other_releases(package, frozenset(having), runtime)
    return replace(finding, fix=f"use {others}; or {fix}") if others else finding


def _other_releases(package: str, having: frozenset[str], runtime: Runtime) -> str | None:
    """Such as `torch 2.4 or newer`. None if the runtime's own release is among them: then its build is the cause."""
    build = runtime.build
    if not having or build is None or build.package != package or releases.minor(build.version) in having:
        return None
    return f"{package} {release_span(releases.minors(package), having)}"


@lru_cache(maxsize=1024)
def _releases_having(package: str, name: str, any_overload: bool, arguments: int = 0) -> frozenset[str]:
    """The releases that have the operator, with at least that many `arguments`."""
    tables = releases.tables(package)
    prefixes = [f"{name}(", f"{name}."] if any_overload else [f"{name}("]
    known = tables.releases
    rows = [row for prefix in prefixes for row in tables.search("schemas", prefix)]
    if arguments:
        rows = [row for row in rows if len(parse_schema(row[2]).arguments) >= arguments]
    spans = (known[known.index(first) : known.index(last or known[-1]) + 1] for first, last, _ in rows)
    return frozenset(releases.minor(release) for span in spans for release in span)


@lru_cache(maxsize=64)
def _releases_loading(package: str, loader: str, versions: tuple[tuple[str, int], ...]) -> frozenset[str]:
    def loads(release: str) -> bool:
        accepted = releases.load_release(package, release).loaders.get(loader)
        if accepted is None:
            return False
        ranges = ((accepted.get(f"{kind}_version"), version) for kind, version in versions)
        return all(allowed is None or allowed.admits(version) for allowed, version in ranges)

    return frozenset(filter(loads, releases.minors(package)))
