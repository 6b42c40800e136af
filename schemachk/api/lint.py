"""`lint`: mistakes in the way operators are declared."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import NamedTuple

from schemachk.config.settings import Settings
from schemachk.domain.declarations import Target
from schemachk.domain.operators import Gap
from schemachk.errors import InputError
from schemachk.loading.declarations import load_declarations
from schemachk.loading.source import Source
from schemachk.location import Location
from schemachk.results.finding import SEVERITIES
from schemachk.results.lint import LintFinding
from schemachk.rules.lint.apply import lint_project
from schemachk.sources.scan_result import ScanResult
from schemachk.text import listing


class LintResult(NamedTuple):
    """The findings of `lint`, how many operators it checked, and what it could not read."""

    findings: list[LintFinding]
    checked: int
    gaps: list[Gap]


def lint(sources: Sequence[Source], targets: Sequence[Target], settings: Settings) -> LintResult:
    scan = load_declarations(sources, settings)
    names = {declaration.name for declaration in scan.declarations}.union(scan.bindings)
    gaps = scan.sorted_gaps()
    if not names:
        cause = f" that can be read; {gaps[0].location}: {gaps[0].reason}" if gaps else ""
        raise InputError(f"{listing(source.label for source in sources)}: has no operators{cause}")
    return LintResult(lint_scan(scan, targets), len(names), gaps)


def lint_scan(scan: ScanResult, targets: Sequence[Target], only: Container[str] | None = None) -> list[LintFinding]:
    """With `only`, just the operators with those base names are checked."""
    declarations = scan.sorted_declarations()
    findings = [
        finding
        for target in targets
        for finding in lint_project(
            declarations, scan.kernels, scan.gaps.values(), scan.imported_packages, target, only
        )
    ]
    return sorted(dict.fromkeys(findings), key=_by_severity_and_location)


def _by_severity_and_location(finding: LintFinding) -> tuple[int, str, int]:
    file, line, _ = finding.location or Location("")
    return SEVERITIES.index(finding.severity), file, line or 0
