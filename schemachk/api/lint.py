"""`lint`: mistakes in the way operators are declared."""

from __future__ import annotations

import os
from collections.abc import Container, Sequence
from typing import NamedTuple

from schemachk.api.projects import Workspace
from schemachk.api.runtimes import is_runtime
from schemachk.api.sources import aten_operators, is_in_git, is_library, is_scanned, is_snapshot, load_unscanned
from schemachk.config.settings import Settings
from schemachk.domain.declarations import Target
from schemachk.domain.operators import Gap
from schemachk.errors import InputError
from schemachk.files import read_text
from schemachk.location import Location
from schemachk.results.finding import SEVERITIES
from schemachk.results.lint import LintFinding
from schemachk.rules.lint.judge import judge
from schemachk.runtimes import releases, syntax
from schemachk.sources.scan_result import ScanResult
from schemachk.sources.schema_list import listed_schemas
from schemachk.text import listing


class Review(NamedTuple):
    findings: list[LintFinding]
    checked: int
    gaps: list[Gap]
    target: Target


def lint(sources: Sequence[str], target: str | None, settings: Settings) -> Review:
    """The sources are read as one project, so a definition in one serves a kernel in another."""
    chosen = choose_target(target)
    found = ScanResult()
    with Workspace(settings) as workspace:
        on_disk = [source for source in sources if is_scanned(source) and not is_in_git(source)]
        if on_disk:
            found.add(workspace.scan(workspace.on_disk(on_disk)))
        for source in sources:
            if is_in_git(source):
                found.add(workspace.scan(workspace.in_git(source)))
            elif source not in on_disk:
                _add_unscanned(source, found)
    known = aten_operators() if found.bindings else {}
    names = {declaration.name for declaration in found.declarations}
    for name, place in found.bindings.items():
        if name not in known and name not in names:
            found.unresolved(place, f"no bundled release of torch has `{name}`", name)
    if not names and not found.bindings:
        cause = "".join(f" that can be read; {gap.location}: {gap.reason}" for gap in found.sorted_gaps()[:1])
        raise InputError(f"{listing(sources)}: has no operators{cause}")
    return Review(lint_found(found, chosen), len(names | set(found.bindings)), found.sorted_gaps(), chosen)


def _add_unscanned(source: str, found: ScanResult) -> None:
    text = None if is_runtime(source) or is_library(source) else read_text(source)
    if text is not None and not is_snapshot(text, source):
        rows = list(listed_schemas(text, source))
    else:
        operators = load_unscanned(source).operators
        rows = [(str(operator.schema), operator.location or Location(source)) for operator in operators]
        for gap in operators.gaps:
            found.unresolved(gap.location or Location(source), gap.reason)
    for written, location in rows:
        found.define(None, written, location, "list")


def lint_found(found: ScanResult, target: Target, only: Container[str] | None = None) -> list[LintFinding]:
    findings = judge(found.sorted_declarations(), found.kernels, found.gaps.values(), target, only)
    return sorted(dict.fromkeys(findings), key=_order)


def _order(finding: LintFinding) -> tuple[int, str, int]:
    file, line, _ = finding.location or Location("")
    return SEVERITIES.index(finding.severity), file, line or 0


def choose_target(source: str | None) -> Target:
    """By default the newest bundled release. The syntax does not change within a minor release."""
    bundled = releases.bundled_sources("torch")
    name = bundled[-1] if source is None else source
    if is_runtime(name) or os.path.exists(name):
        version = name.partition("@")[2]
        if not version.replace(".", "").isdigit():
            build = load_unscanned(name).build
            version = build.version if build and build.package == "torch" else ""
        name = f"torch@{releases.minor(version)}" if not name.startswith("executorch@") else name
    if name not in bundled:
        raise InputError(f"the target must be a bundled release, from {bundled[0]} to {bundled[-1]}, not {source}")
    release = name.partition("@")[2]
    return Target(
        f"torch {release}", frozenset(key for key, refusing in syntax.refusals().items() if release in refusing)
    )
