"""`lint`: mistakes in the way operators are declared, implemented and called."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from schemachk.config.settings import Settings
from schemachk.domain.declarations import Target
from schemachk.domain.operators import Gap
from schemachk.domain.usage import CallSite
from schemachk.errors import InputError
from schemachk.loading.declarations import load_declarations
from schemachk.loading.source import Source
from schemachk.location import Location
from schemachk.results.finding import SEVERITIES
from schemachk.results.lint import LintFinding
from schemachk.rules.lint.apply import lint_project
from schemachk.rules.lint.apply_usage import lint_calls, lint_functions, lint_kernels
from schemachk.rules.lint.catalogue import Catalogue
from schemachk.rules.lint.custom_ops import custom_op_refused
from schemachk.rules.lint.namespace_owners import lint_namespaces
from schemachk.runtimes.overloads import BundledOperators
from schemachk.runtimes.syntax import always_refused
from schemachk.schema.model import base_name_of
from schemachk.sources.garbage import garbage_collection_paused
from schemachk.sources.scan_result import ScanResult
from schemachk.text import listing


class LintResult(NamedTuple):
    """The findings of `lint`, how many operators and call sites it checked, and what it could not read."""

    findings: list[LintFinding]
    checked: int
    gaps: list[Gap]
    calls: int = 0


def lint(sources: Sequence[Source], targets: Sequence[Target], settings: Settings) -> LintResult:
    with garbage_collection_paused():
        scan = load_declarations(sources, settings)
        findings = lint_scan(scan, targets)
    names = {declaration.name for declaration in scan.declarations}.union(scan.bindings)
    names.update(finding.operator or "" for finding in findings if custom_op_refused.made(finding))
    catalogue = _catalogue(scan, targets[0])
    calls = sum(bool(catalogue.overloads(site.operator)) and not site.is_guarded for site in scan.python.call_sites())
    gaps = unexplained([*scan.sorted_gaps(), *unread_calls(scan)], findings)
    if not names and not calls and not findings:
        cause = f" that can be read; {gaps[0].location}: {gaps[0].reason}" if gaps else ""
        raise InputError(f"{listing(source.label for source in sources)}: has no operators{cause}")
    return LintResult(findings, len(names), gaps, calls)


def lint_scan(
    scan: ScanResult,
    targets: Sequence[Target],
    only: Collection[str] | None = None,
    paths: Collection[str] = (),
    removed: Container[str] = (),
) -> list[LintFinding]:
    """With `only`, just the operators with those base names are checked, and the calls in the files at `paths`.

    `removed` are the operators that a change under review removes.
    """
    sites = scan.python.call_sites(only, paths)
    findings = dict.fromkeys(lint_namespaces(scan.owners, scan.sorted_declarations()))
    for target in targets:
        found = _findings_for(scan, target, sites, only, removed)
        if target.required_by:  # the user did not ask for this release, so say why it counts, and repeat nothing
            seen = {(each.rule, each.operator, each.location, each.detail) for each in findings}
            why = f"; {target.required_by} allows {target.name}"
            new = [each for each in found if (each.rule, each.operator, each.location, each.detail) not in seen]
            found = (replace(each, fix=each.fix + why) for each in new)
        findings |= dict.fromkeys(found)
    return sorted(findings, key=_by_severity_and_location)


def unexplained(gaps: Sequence[Gap], findings: Sequence[LintFinding]) -> list[Gap]:
    """Drops each gap that is a function which torch refuses, since a finding says more."""
    refused = {finding.location for finding in findings if custom_op_refused.made(finding)}
    return [gap for gap in gaps if gap.location not in refused]


def unread_calls(scan: ScanResult) -> list[Gap]:
    """The files whose calls could not be read so far, apart from those that already have a gap."""
    known = {gap.location for gap in scan.gaps}
    return [gap for gap in scan.python.unread_calls() if gap.location not in known]


def _findings_for(
    scan: ScanResult, target: Target, sites: Sequence[CallSite], only: Container[str] | None, removed: Container[str]
) -> Iterator[LintFinding]:
    def is_chosen(name: str) -> bool:
        return only is None or base_name_of(name) in only

    python, catalogue, spots = scan.python, _catalogue(scan, target), scan.gaps.values()
    yield from lint_project(
        scan.sorted_declarations(), scan.kernels, spots, scan.imported_packages, target, only, python
    )
    yield from lint_calls(sites, catalogue, removed)
    yield from lint_kernels([kernel for kernel in python.kernels if is_chosen(kernel.name)], catalogue)
    if inferred := [operator for operator in python.inferred if is_chosen(operator.name)]:
        yield from lint_functions(inferred, target, always_refused())


def _catalogue(scan: ScanResult, target: Target) -> Catalogue:
    declarations, spots = scan.sorted_declarations(), scan.gaps.values()
    return Catalogue(declarations, scan.kernels, spots, scan.imported_packages, BundledOperators(), target)


def _by_severity_and_location(finding: LintFinding) -> tuple[int, str, int]:
    file, line, _ = finding.location or Location("")
    return SEVERITIES.index(finding.severity), file, line or 0
