"""Check a commit: what it breaks, and the lint findings that it introduces.

It compares the index with HEAD. Under `pre-commit run --from-ref A --to-ref B`,
and before a push, it compares B with the merge base.

example:
  schemachk hook --against git:v1.2.0
"""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from functools import partial

from schemachk.cli.changes import add_change_options, change_outcome, chosen_scope, source_lines
from schemachk.cli.outcome import Outcome
from schemachk.cli.targets import add_target_option, chosen_targets
from schemachk.config.policy import Policy
from schemachk.files import decode
from schemachk.loading.pending_commit import PendingCommit, find_pending_commit
from schemachk.loading.source import Source
from schemachk.loading.workspace import Workspace
from schemachk.location import Location
from schemachk.report.lines import line


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--against", metavar="SOURCE", help="the baseline, such as git:v1.2.0 (default: HEAD)")
    add_target_option(parser)
    add_change_options(parser)


def run(arguments: Namespace) -> Outcome:
    policy: Policy = arguments.policy
    with Workspace(policy.settings) as workspace:
        commit = find_pending_commit(workspace, _chosen_baseline(arguments))
        if not commit.needs_review:
            summary = f"no change that can affect an operator between {commit.new_label} and {commit.baseline_label}"
            return Outcome({"findings": [], "checked": 0, "unresolved": []}, lambda: [line(summary)], summary=summary)
        from schemachk.api.hook import review_commit

        review = review_commit(
            workspace, commit, *chosen_scope(arguments), chosen_targets(arguments, policy.settings.folder)
        )
    _warn_of_what_was_not_checked(commit, policy)
    compared = f" in {commit.new_label} against {commit.baseline_label}"
    read_lines = partial(source_lines, read=partial(_committed_text, commit))
    return change_outcome(review.comparison, review.lint, review.gaps, (), arguments, compared, read_lines=read_lines)


def _committed_text(commit: PendingCommit, path: str) -> str:
    """The file on disk may have edits that are not staged."""
    return decode(commit.new.tree.read(path) or b"", path)


def _chosen_baseline(arguments: Namespace) -> Source | None:
    """The flag wins over the configuration. Most commits have neither, and need not import the parser."""
    settings = arguments.policy.settings
    if arguments.against:
        from schemachk.loading.parse import parse_baseline

        return parse_baseline(arguments.against)
    if settings.against:
        from schemachk.loading.configured import configured_baseline

        return configured_baseline(settings)
    return None


def _warn_of_what_was_not_checked(commit: PendingCommit, policy: Policy) -> None:
    for path, reason, _ in commit.new.unread:
        if path in commit.new.roots:
            policy.warn(f"this source was not checked: {reason}", Location(path))
    if not commit.is_empty:
        return
    if commit.is_against_head and not os.environ.get("CI"):
        policy.warn("nothing is staged, so no change was checked; run `git add` first")
    else:
        advice = "in CI, pass `--against git:origin/main...`, with `fetch-depth: 0`"
        sides = f"{commit.new_label} and {commit.baseline_label}"
        policy.warn(f"nothing differs between {sides}, so no change was checked; {advice}")
