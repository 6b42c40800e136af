"""Fixes that depend on what `diff` compares: source code with a build, or two releases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from schemachk.domain.runtime import Build
from schemachk.loading.load import LoadedSource
from schemachk.loading.source import CodeOnDisk, LibraryFile, Source
from schemachk.results.diff import ChangeFinding
from schemachk.rules.changes.compare import DiffScope
from schemachk.rules.changes.operators import operator_added, operator_removed
from schemachk.runtimes import releases

Side = tuple[Source, LoadedSource]
# The first and the last release of each schema that an operator had. The last is empty for a current one.
_Periods = tuple[tuple[str, str], ...]


def with_advice(findings: Sequence[ChangeFinding], old: Side, new: Side, scope: DiffScope) -> list[ChangeFinding]:
    """Either both sides are releases, or exactly one of them is source code."""
    if scope.is_between_releases and (build := new[1].runtime.build):
        return _with_releases(findings, build)
    is_old_code = old[1].scan is not None
    (code, scanned), built = (old, new) if is_old_code else (new, old)
    rebuild = _how_to_rebuild(built)

    def advised(finding: ChangeFinding) -> ChangeFinding:
        if rebuild is None or (finding.operator or "") not in scanned.runtime.operators:
            return finding
        if is_old_code and isinstance(code, CodeOnDisk):
            return replace(finding, fix=f"{rebuild}, because it does not match the source in `{code.label}`")
        # This build may also be an earlier or a later version on purpose.
        return replace(finding, fix=f"{finding.fix}. If the build should match this source, {rebuild}")

    return [advised(finding) for finding in findings]


def _how_to_rebuild(side: Side) -> str | None:
    """None unless this side is a build of the user's own code."""
    source, loaded = side
    if isinstance(source, LibraryFile):
        return f"rebuild `{source.label}`"
    build = loaded.runtime.build
    if build is not None and (build.imports or build.libraries):
        return f"rebuild the library that `{source.label}` describes"
    return None


def _with_releases(findings: Sequence[ChangeFinding], new: Build) -> list[ChangeFinding]:
    """Names a release that has the operator, for each one that only one side has."""
    periods: dict[str | None, _Periods] = {
        each.operator: () for each in findings if operator_added.made(each) or operator_removed.made(each)
    }
    for first, last, schema in releases.tables(new.package).rows("schemas"):
        if (name := schema[: schema.index("(")]) in periods:
            periods[name] += ((first, last),)

    def advised(finding: ChangeFinding) -> ChangeFinding:
        is_added = operator_added.made(finding)
        if not is_added and not operator_removed.made(finding):
            return finding
        release = _release_to_name(new.package, releases.minor(new.version), periods[finding.operator], is_added)
        if release is None:
            return finding
        fix = f"nothing; a model that uses it needs {release}" if is_added else f"use {release}; or {finding.fix}"
        return replace(finding, fix=fix)

    return [advised(finding) for finding in findings]


@cache
def _release_to_name(package: str, current: str, periods: _Periods, is_added: bool) -> str | None:
    """None if the bundled tables do not agree with NEW. The cause is then its platform or its build options."""
    minors = releases.minors(package)
    having: set[str] = set()
    for first, last in periods:
        start, end = (minors.index(releases.minor(release) or minors[-1]) for release in (first, last))
        having.update(minors[start : end + 1])
    if not having or current not in minors or (current in having) != is_added:
        return None
    if is_added:
        return f"{package} {min(having, key=minors.index)}, the first release that has it"
    if later := [minor for minor in minors[minors.index(current) :] if minor in having]:
        return f"{package} {later[0]}, the {'first' if len(later) == len(having) else 'next'} release that has it"
    return f"{package} {max(having, key=minors.index)}, the last release that has it"
