"""Check a commit: what it breaks, and the lint findings that it brings.

It compares the index with HEAD. Under `pre-commit run --from-ref A --to-ref B`,
and before a push, it compares B with the merge base.

example:
  schemachk hook --against git:v1.2.0
"""

from __future__ import annotations

import gc
from argparse import ArgumentParser, Namespace

from schemachk.api.commits import find_commit
from schemachk.api.projects import Workspace
from schemachk.cli.changes import add_change_options, add_target_option, change_outcome, chosen_scope
from schemachk.cli.outcome import Outcome
from schemachk.report.lines import line


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--against", metavar="SOURCE", help="the baseline, such as git:v1.2.0 (default: HEAD)")
    add_target_option(parser)
    add_change_options(parser)


def run(arguments: Namespace) -> Outcome:
    settings = arguments.policy.settings
    with Workspace(settings) as workspace:
        commit = find_commit(workspace, arguments.against or settings.baseline)
        if not commit.can_matter:
            summary = f"no change that can affect an operator between {commit.new_label} and {commit.label}"
            return Outcome({"findings": [], "checked": 0, "unresolved": []}, lambda: [line(summary)], summary=summary)
        from schemachk.api.hook import review_commit

        review = review_commit(workspace, commit, *chosen_scope(arguments), arguments.target or settings.target)
        gc.freeze()  # the process ends soon, and collecting the syntax trees first would take a seventh of the run
        if commit.is_empty:
            advice = "; in CI, pass `--against git:origin/main...`, with `fetch-depth: 0`"
            arguments.policy.warn(
                f"nothing differs between {commit.new_label} and {commit.label}, so no change was checked{advice}"
            )
    return change_outcome(
        review.comparison, review.lint, review.gaps, (), arguments, f" in {commit.new_label} against {commit.label}"
    )
