"""`hook`: what a commit breaks, and the lint findings that it brings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from schemachk.api.changes import Comparison, choose_scope, compare_loaded
from schemachk.api.commits import Commit
from schemachk.api.lint import choose_target, lint_found
from schemachk.api.projects import Selection, Workspace
from schemachk.api.sources import Loaded, load_in, require_operators
from schemachk.domain.declarations import Target
from schemachk.domain.operators import Gap
from schemachk.domain.runtime import Runtime
from schemachk.errors import InputError
from schemachk.results.finding import Finding
from schemachk.results.lint import LintFinding
from schemachk.sources.scan_result import ScanResult

AnyFinding = TypeVar("AnyFinding", bound=Finding)


class CommitReview(NamedTuple):
    """`lint` and `gaps` hold only what the baseline does not have."""

    comparison: Comparison
    lint: list[LintFinding]
    gaps: list[Gap]


def review_commit(
    workspace: Workspace, commit: Commit, direction: str, consumers: Iterable[str] | None, target: str | None
) -> CommitReview:
    scope, release = choose_scope(direction, consumers), choose_target(target)
    new = workspace.scan(commit.new)
    comparisons, mistakes, gaps = [], [], []
    for baseline in commit.baselines:
        if isinstance(baseline, Selection):
            old = workspace.scan(baseline)
            touched = new.names_that_differ(old)
            before, after = (Loaded(Runtime.bare(side.operator_set(touched)), side) for side in (old, new))
        else:
            before, after = load_in(workspace, baseline), Loaded(Runtime.bare(new.operator_set()), new)
            require_operators(before.runtime, baseline)
            # A snapshot does not show what lint would have said, so the last commit answers for that.
            old = before.found or workspace.scan(
                workspace.whole(workspace.repository.tree(workspace.repository.find_commit("HEAD")))
            )
        comparisons.append(compare_loaded(before, after, scope, is_default=consumers is None))
        mistakes.append(_new_mistakes(old, new, release))
        reasons = {gap.reason for gap in old.gaps}
        gaps.append([gap for gap in new.sorted_gaps() if gap.reason not in reasons])
    if not any(side.declarations or side.bindings for side in (new, old)) and not comparisons[0].checked:
        cause = "".join(f"; {gap.location}: {gap.reason}" for gap in new.sorted_gaps()[:1])
        raise InputError(f"found no operators in {commit.new_label}, so nothing was checked{cause or _ADVICE}")
    comparison = comparisons[0]._replace(findings=_in_all([each.findings for each in comparisons]))
    return CommitReview(
        comparison, _in_all(mistakes), [gap for gap in gaps[0] if all(gap in others for others in gaps[1:])]
    )


_ADVICE = "; see `sources`, `exclude` and `wrappers` in the configuration"


def _new_mistakes(old: ScanResult, new: ScanResult, target: Target) -> list[LintFinding]:
    """Findings are counted by rule and operator, so one that merely moved is not new."""
    touched = new.names_that_differ(old)
    before, after = (lint_found(side, target, touched) for side in (old, new))
    unchanged = {(finding.rule, finding.operator, finding.message) for finding in before}
    spare = Counter((finding.rule, finding.operator) for finding in before)
    fresh = []
    for finding in sorted(after, key=lambda each: (each.rule, each.operator, each.message) not in unchanged):
        spare[finding.rule, finding.operator] -= 1
        if spare[finding.rule, finding.operator] < 0:
            fresh.append(finding)
    return fresh


def _in_all(lists: Sequence[list[AnyFinding]]) -> list[AnyFinding]:
    """A merge answers only for what is wrong against each of its parents."""
    in_all = set.intersection(*({(finding.rule, finding.operator) for finding in findings} for findings in lists))
    return [finding for finding in lists[0] if (finding.rule, finding.operator) in in_all]
