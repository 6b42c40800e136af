"""`diff`: what a change of operators breaks."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from schemachk.api.sources import SourceText
from schemachk.config.settings import NO_SETTINGS, Settings
from schemachk.domain.operators import OperatorSet
from schemachk.domain.runtime import Runtime
from schemachk.errors import InputError
from schemachk.loading.load import LoadedSource, load_together, require_operators
from schemachk.loading.parse import parse_pair
from schemachk.loading.source import PACKAGES, Source
from schemachk.results.diff import CONSUMERS, DEFAULT_CONSUMERS, DIRECTIONS, ChangeFinding
from schemachk.results.finding import most_severe_first
from schemachk.rules.changes.compare import DiffScope, compare
from schemachk.rules.changes.unread_code import unread_code_changed, unread_code_findings
from schemachk.rules.changes.unresolved import operator_unresolved, with_removed_unreadable
from schemachk.text import listing

if TYPE_CHECKING:
    from schemachk.results.lint import LintFinding


class Comparison(NamedTuple):
    """Two sets of operators, and the findings about their differences.

    `left_behind` are the findings about calls and kernels in NEW's code that do not agree with a changed operator.
    """

    old: Runtime
    new: Runtime
    scope: DiffScope
    findings: list[ChangeFinding]
    left_behind: Sequence[LintFinding] = ()

    @property
    def checked(self) -> int:
        """How many operators either side has."""
        return len(self.old.operators.definitions.keys() | self.new.operators.definitions.keys())


def diff(
    old: SourceText, new: SourceText, *, direction: str = "backward", consumers: Iterable[str] | None = None
) -> list[ChangeFinding]:
    """Every difference between two SOURCEs, most severe first.

    A finding is an error if it breaks one of `consumers` in `direction`: `backward`, `forward` or `both`.
    """
    return compare_sources(*parse_pair(os.fspath(old), os.fspath(new)), direction, consumers).findings


def compare_sources(
    old: Source, new: Source, direction: str, consumers: Iterable[str] | None, settings: Settings = NO_SETTINGS
) -> Comparison:
    scope = choose_scope(direction, consumers)
    before, after = load_together([old, new], settings)
    if not before.runtime.operators.gaps or not after.runtime.operators:
        require_operators(before.runtime, old)
    if not after.runtime.operators.gaps:
        require_operators(after.runtime, new)
    scope = scope._replace(is_between_releases=_is_release(before.runtime) and _is_release(after.runtime))
    comparison = compare_loaded(before, after, scope, has_default_consumers=consumers is None)
    if scope.is_between_releases or (before.scan is None) != (after.scan is None):
        from schemachk.api.change_advice import with_advice

        comparison = comparison._replace(findings=with_advice(comparison.findings, (old, before), (new, after), scope))
    if _records_unread_code(before) and _records_unread_code(after):
        comparison = with_unread_changes(comparison, before.runtime.operators)
    if after.scan is None or not comparison.findings:
        return comparison
    from schemachk.api.left_behind import left_behind, with_callers

    findings = with_callers(comparison.findings, comparison.old.operators, comparison.new.operators, scope, after.scan)
    return comparison._replace(findings=findings, left_behind=left_behind(before.scan, after.scan, findings))


def compare_loaded(old: LoadedSource, new: LoadedSource, scope: DiffScope, has_default_consumers: bool) -> Comparison:
    """With the default consumers, `executorch` counts too for the operators that ExecuTorch YAML mentions."""
    before, after = _with_own_aten_operators(old, new), _with_own_aten_operators(new, old)
    # A plain list never has an operator whose schema could not be read, so there its absence proves nothing.
    if new.scan is not None or after.build is not None:
        before = replace(before, operators=with_removed_unreadable(before.operators, after.operators))
    if has_default_consumers:
        mentioned = [name for side in (old, new) if side.scan for name in side.scan.executorch]
        scope = scope._replace(executorch=frozenset(mentioned))
    return Comparison(before, after, scope, compare(before, after, scope))


def with_unread_changes(comparison: Comparison, old: OperatorSet) -> Comparison:
    """Adds a finding for each file whose unread code is not the same as in `old`."""
    unread = unread_code_findings(old, comparison.new.operators, comparison.findings)
    return comparison._replace(findings=sorted([*comparison.findings, *unread], key=most_severe_first))


def is_undecided(finding: ChangeFinding) -> bool:
    """Whether the finding says that something could not be compared. Any such finding makes the exit status 3."""
    return operator_unresolved.made(finding) or unread_code_changed.made(finding)


def _is_release(runtime: Runtime) -> bool:
    """Whether it is torch or ExecuTorch as released, with no operators of the user's."""
    build = runtime.build
    return build is not None and build.package in PACKAGES and not build.imports and not build.libraries


def _records_unread_code(side: LoadedSource) -> bool:
    """Code does, and so does a snapshot of code with gaps. A build or a list has nothing to compare such code with."""
    return side.scan is not None or any(spot.fingerprint for spot in side.runtime.operators.blind_spots.values())


def _with_own_aten_operators(side: LoadedSource, other: LoadedSource) -> Runtime:
    """Between two projects, an ExecuTorch `op:` entry that only one of them has is an added or removed operator."""
    if side.scan is None or other.scan is None:
        return side.runtime
    from schemachk.loading.aten import with_aten_operators

    own = {name: location for name, location in side.scan.bindings.items() if name not in other.scan.bindings}
    return replace(side.runtime, operators=with_aten_operators(side.runtime.operators, own))


def choose_scope(direction: str, consumers: Iterable[str] | None) -> DiffScope:
    if direction not in (*DIRECTIONS, "both"):
        raise InputError(f"`{direction}` is not a direction; choose backward, forward or both")
    if isinstance(consumers, str):
        consumers = [name.strip() for name in consumers.split(",")]
    names = list(DEFAULT_CONSUMERS if consumers is None else consumers)
    for name in names or [""]:
        if name not in CONSUMERS:
            raise InputError(f"`{name}` is not a consumer; choose from {listing(CONSUMERS)}")
    return DiffScope(
        tuple(consumer for consumer in CONSUMERS if consumer in names),
        tuple(known for known in DIRECTIONS if direction in (known, "both")),
    )
