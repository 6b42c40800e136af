"""Fixes that depend on what `diff` compares: source code with a build, or two releases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from schemachk.domain.runtime import Build
from schemachk.loading.load import LoadedSource
from schemachk.loading.source import CodeOnDisk, LibraryFile, Source
from schemachk.results.diff import ChangeFinding
from schemachk.rules.changes.compare import DiffScope
from schemachk.rules.changes.operators import operator_added, operator_removed
from schemachk.runtimes import releases
from schemachk.runtimes.history import periods

Side = tuple[Source, LoadedSource]


def with_advice(findings: Sequence[ChangeFinding], old: Side, new: Side, scope: DiffScope) -> list[ChangeFinding]:
    """Either both sides are releases, or exactly one of them is source code."""
    if scope.is_between_releases and (build := new[1].runtime.build):
        return [_with_releases(finding, build) for finding in findings]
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


def _with_releases(finding: ChangeFinding, new: Build) -> ChangeFinding:
    """Names the releases that have an operator which only one side has."""
    is_added = operator_added.made(finding)
    if not is_added and not operator_removed.made(finding):
        return finding
    package, minors = new.package, releases.minors(new.package)
    having: set[str] = set()
    for period in periods(package, f"{finding.operator}("):
        having.update(minors[minors.index(period.first) : minors.index(period.last or minors[-1]) + 1])
    current = releases.minor(new.version)
    # If the bundled tables do not agree with NEW, the cause is its platform or its build options, and not its release.
    if not having or current not in minors or (current in having) != is_added:
        return finding
    if is_added:
        first = min(having, key=minors.index)
        return replace(finding, fix=f"nothing; the first release that has it is {package} {first}")
    if later := [minor for minor in minors[minors.index(current) :] if minor in having]:
        release = f"{package} {later[0]}, the {'first' if len(later) == len(having) else 'next'} release that has it"
    else:
        release = f"{package} {max(having, key=minors.index)}, the last release that has it"
    return replace(finding, fix=f"use {release}; or {finding.fix}")
