"""`hook`: what a commit breaks, and the lint findings that it adds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from schemachk.api.changes import Comparison, choose_scope, compare_loaded, is_undecided, with_unread_changes
from schemachk.api.left_behind import new_lint, with_callers
from schemachk.api.lint import unexplained, unread_calls
from schemachk.domain.declarations import Target
from schemachk.domain.operators import Gap
from schemachk.domain.runtime import Runtime
from schemachk.errors import InputError
from schemachk.loading.load import LoadedSource, load_in, require_operators
from schemachk.loading.pending_commit import PendingCommit
from schemachk.loading.source import Source
from schemachk.loading.workspace import Workspace
from schemachk.results.finding import Finding
from schemachk.results.lint import LintFinding
from schemachk.rules.lint.custom_ops import custom_op_refused
from schemachk.sources.scan_result import ScanResult
from schemachk.sources.selection import Selection

AnyFinding = TypeVar("AnyFinding", bound=Finding)


class CommitReview(NamedTuple):
    """The result of `hook`. `lint` and `gaps` have only what the baseline does not have."""

    comparison: Comparison
    lint: list[LintFinding]
    gaps: list[Gap]


def review_commit(
    workspace: Workspace,
    commit: PendingCommit,
    direction: str,
    consumers: Iterable[str] | None,
    targets: Sequence[Target],
) -> CommitReview:
    scope = choose_scope(direction, consumers)
    scans = iter(workspace.scan_all([commit.new, *(old for old in commit.baselines if isinstance(old, Selection))]))
    new = next(scans)
    reviews = []
    for baseline in commit.baselines:
        before, after = _load_sides(workspace, next(scans) if isinstance(baseline, Selection) else baseline, new)
        comparison = compare_loaded(before, after, scope, has_default_consumers=consumers is None)
        # A snapshot does not say which lint findings and unread code there were, so the last commit is used for those.
        old = before.scan or _scan_head(workspace)
        old_operators = before.runtime.operators if before.scan else old.operator_set()
        reviews.append(_review(with_unread_changes(comparison, old_operators), old, new, targets))
    review = _common_to_all(reviews)
    has_operators = review.comparison.checked or any(side.declarations or side.bindings for side in (new, old))
    if not has_operators and not review.comparison.findings and not review.lint:
        gaps = new.sorted_gaps()
        advice = "see `sources`, `exclude` and `wrappers` in the configuration"
        cause = f"{gaps[0].location}: {gaps[0].reason}" if gaps else advice
        raise InputError(f"found no operators in {commit.new_label}, so nothing was checked; {cause}")
    return review


def _review(comparison: Comparison, old: ScanResult, new: ScanResult, targets: Sequence[Target]) -> CommitReview:
    operators, paths = new.names_that_differ(old), new.python.paths_that_differ(old.python)
    lint = new_lint(old, new, targets, comparison.findings, operators, paths)
    old_reasons = {gap.reason for gap in old.gaps}
    gaps = unexplained([gap for gap in new.sorted_gaps() if gap.reason not in old_reasons], lint)
    refused = {finding.location for finding in lint if custom_op_refused.made(finding)}
    changes = [each for each in comparison.findings if not (is_undecided(each) and each.location in refused)]
    changes = with_callers(changes, comparison.old.operators, comparison.new.operators, comparison.scope, new)
    return CommitReview(comparison._replace(findings=changes), lint, [*gaps, *unread_calls(new)])


def _load_sides(
    workspace: Workspace, baseline: ScanResult | Source, new: ScanResult
) -> tuple[LoadedSource, LoadedSource]:
    if isinstance(baseline, ScanResult):
        changed = new.names_that_differ(baseline)  # only these schemas need to be parsed
        return _as_loaded(baseline, changed), _as_loaded(new, changed)
    before = load_in(workspace, baseline)
    require_operators(before.runtime, baseline)
    return before, _as_loaded(new, None)


def _as_loaded(scan: ScanResult, only: set[str] | None) -> LoadedSource:
    return LoadedSource(Runtime.bare(scan.operator_set(only)), scan)


def _scan_head(workspace: Workspace) -> ScanResult:
    return workspace.scan(workspace.project(workspace.commit_tree(workspace.repository.find_commit("HEAD"))))


def _common_to_all(reviews: Sequence[CommitReview]) -> CommitReview:
    """A merge is only responsible for what is wrong against each of its parents."""
    first, *others = reviews
    changes = _common_findings([review.comparison.findings for review in reviews])
    gaps = [gap for gap in first.gaps if all(gap in other.gaps for other in others)]
    lint = _common_findings([review.lint for review in reviews])
    return CommitReview(first.comparison._replace(findings=changes), lint, gaps)


def _common_findings(lists: Sequence[list[AnyFinding]]) -> list[AnyFinding]:
    def identity(finding: Finding) -> object:
        return finding.rule, finding.operator or (finding.location and finding.location.file)

    common = set.intersection(*(set(map(identity, findings)) for findings in lists))
    return [finding for finding in lists[0] if identity(finding) in common]
