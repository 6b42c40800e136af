"""The callers and kernels that a change of operators leaves behind in its own project."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace

from schemachk.api.lint import lint_scan
from schemachk.domain.declarations import Target
from schemachk.domain.operators import OperatorSet
from schemachk.results.diff import ChangeFinding
from schemachk.results.lint import LintFinding
from schemachk.rules.changes.compare import DiffScope
from schemachk.rules.changes.operators import operator_removed, overload_renamed
from schemachk.rules.lint.call_sites import call_operator_missing
from schemachk.rules.lint.python_kernels import python_kernel_default_differs
from schemachk.rules.lint.registrations import FAKE_WITHOUT_OPERATOR, kernel_without_operator
from schemachk.schema.model import base_name_of
from schemachk.sources.scan_result import ScanResult


def new_lint(
    old: ScanResult | None,
    new: ScanResult,
    targets: Sequence[Target],
    changes: Sequence[ChangeFinding],
    operators: Collection[str],
    paths: Collection[str] = (),
) -> list[LintFinding]:
    """The findings that `old` does not have, for these base names and for the calls in the files at `paths`.

    They are counted by rule and operator, so one that only moved is not new.
    """
    gone = {each.operator or "" for each in changes if operator_removed.made(each) or overload_renamed.made(each)}
    after = lint_scan(new, targets, operators, paths, removed=gone.union(map(base_name_of, gone)))
    before = lint_scan(old, targets, operators, paths) if old and after else []
    findings = after
    # The closest matches are made first, so that the findings that are left over are really the new ones.
    for identity in (_same_file, _same_detail, _same_rule):
        findings, before = _without(findings, before, identity), _without(before, findings, identity)
    # These are warnings in `lint`. Here it is known that the change under review made the kernel wrong.
    changed = {each.operator for each in changes if each.old_schema and each.new_schema}
    orphaned_fakes = {kernel.name for kernel in new.python.kernels if kernel.is_fake and kernel.name in gone}

    def is_broken_by_change(finding: LintFinding) -> bool:
        if python_kernel_default_differs.made(finding):
            return finding.operator in changed
        is_fake = kernel_without_operator.made(finding) and finding.detail == FAKE_WITHOUT_OPERATOR
        return is_fake and finding.operator in orphaned_fakes

    findings = [replace(each, severity="error") if is_broken_by_change(each) else each for each in findings]
    new_names = {each.operator: each.new_name for each in changes if each.new_name}
    return [_with_new_name(each, new_names.get(each.operator)) for each in findings]


def _with_new_name(finding: LintFinding, new_name: str | None) -> LintFinding:
    if new_name and (call_operator_missing.made(finding) or kernel_without_operator.made(finding)):
        return replace(finding, fix=f"use `{new_name}`, which seems to be its new name")
    return finding


def left_behind(old: ScanResult | None, new: ScanResult, changes: Sequence[ChangeFinding]) -> list[LintFinding]:
    """For `diff`: the calls and kernels in `new` that do not agree with an operator that changed."""
    from schemachk.loading.targets import load_targets

    operators = _base_names([each for each in changes if each.old_schema])
    findings = new_lint(old, new, load_targets([]), changes, operators) if operators else []
    return [finding for finding in findings if finding.is_about_a_use]


def with_callers(
    changes: Sequence[ChangeFinding], old: OperatorSet, new: OperatorSet, scope: DiffScope, scan: ScanResult
) -> list[ChangeFinding]:
    """Adds to each break the calls in the project that it reaches."""
    breaks = [each for each in changes if each.severity != "info"]
    sites = scan.python.call_sites(_base_names(breaks)) if breaks else []
    if not sites:
        return list(changes)
    from schemachk.rules.changes.reach import Reach, Use

    reach = Reach(old, new, scope, [Use("python", site) for site in sites])
    return [
        replace(each, callers=tuple(dict.fromkeys(use.location for use in reach.at_each_use(each) if use.location)))
        for each in changes
    ]


def _base_names(findings: Sequence[ChangeFinding | LintFinding]) -> set[str]:
    return {base_name_of(finding.operator) for finding in findings if finding.operator}


def _without(
    findings: Sequence[LintFinding], others: Sequence[LintFinding], identity: Callable[[LintFinding], Hashable]
) -> list[LintFinding]:
    """Each of `others` cancels one finding with the same identity."""
    unmatched = Counter(map(identity, others))
    kept = []
    for finding in findings:
        unmatched[identity(finding)] -= 1
        if unmatched[identity(finding)] < 0:
            kept.append(finding)
    return kept


def _same_file(finding: LintFinding) -> Hashable:
    return _same_detail(finding), finding.location and finding.location.file


def _same_detail(finding: LintFinding) -> Hashable:
    return finding.rule, finding.operator, finding.detail


def _same_rule(finding: LintFinding) -> Hashable:
    return finding.rule, finding.operator
