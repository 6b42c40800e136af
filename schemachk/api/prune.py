"""`prune`: the `allow` entries that are no longer needed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from schemachk.api.changes import compare_sources
from schemachk.api.explain import rules_of
from schemachk.api.lint import lint
from schemachk.config.policy import Policy
from schemachk.config.settings import AllowEntry, Settings
from schemachk.config.stale_entries import PresentOperators
from schemachk.domain.declarations import Target
from schemachk.loading.load import load_together, require_operators
from schemachk.loading.source import CodeOnDisk, Source
from schemachk.rules.changes.operators import operator_removed
from schemachk.rules.changes.rule_sets import runtime_rules


class StaleEntries(NamedTuple):
    """`causes` says why each stale entry is stale, by its index. `undecided` counts those that need a baseline."""

    causes: dict[int, str]
    undecided: int


def find_stale_entries(settings: Settings, baseline: Source | None, targets: Sequence[Target]) -> StaleEntries:
    """An entry is kept if a run that is not made here could need it, such as `check` or a `diff` of two builds."""
    project, policy = CodeOnDisk(settings.folder), Policy(settings)
    lint_rules, diff_rules = ({rule.id for rule in rules_of(command)} for command in ("lint", "diff"))
    if baseline is None:
        operators = require_operators(load_together([project], settings)[0].runtime, project).operators
    else:
        comparison = compare_sources(baseline, project, "both", None, settings)
        policy.apply([*comparison.findings, *comparison.left_behind])
        operators = comparison.new.operators
    if any(entry.rule is None or entry.rule in lint_rules for entry in settings.allow):
        policy.apply(lint([project], targets, settings).findings)
    unused = policy.unused_entries()
    present = PresentOperators(operators, list(unused.values()))
    source_rules = diff_rules - {rule.id for rule in runtime_rules.rules}

    def depends_on_baseline(entry: AllowEntry) -> bool:
        if entry.rule is None:
            return present.has_namespace_of(entry) and not present.has_match(entry)
        return entry.rule in source_rules and (present.has_namespace_of(entry) or entry.operator == "*")

    causes = {index: f"it expired on {each.until}" for index, each in enumerate(settings.allow) if each.has_expired}
    undecided = 0
    for index, entry in unused.items():
        if index in causes:
            continue
        if entry.rule in lint_rules:
            causes[index] = "`lint` no longer finds it"
        elif (entry.rule is None or entry.rule in diff_rules) and present.contradict(entry, [operator_removed.id]):
            causes[index] = "the operator has changed again"
        elif depends_on_baseline(entry) and baseline is not None:
            causes[index] = f"it covers no change since {baseline.label}"
        elif depends_on_baseline(entry):
            undecided += 1
    return StaleEntries(dict(sorted(causes.items())), undecided)
