"""Applies the rules of `diff` to OLD and NEW, and turns their changes into findings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from schemachk.domain.operators import OperatorSet
from schemachk.domain.runtime import Runtime
from schemachk.results.diff import DIRECTIONS, Audience, Breaks, CallFault, ChangeFinding, Consumer, Direction
from schemachk.results.finding import Severity, most_severe_first
from schemachk.rule import Rule
from schemachk.rules.changes.change import Change
from schemachk.rules.changes.fixes import full_fix
from schemachk.rules.changes.operator_pairs import OperatorPair, find_renames, pair_operators
from schemachk.rules.changes.replay import EVERYONE
from schemachk.rules.changes.rule_sets import OperatorChange, RuntimePair, operator_rules, runtime_rules
from schemachk.rules.changes.schema_changes import schema_changes
from schemachk.rules.changes.schema_pairs import pair_schemas
from schemachk.rules.changes.script_fallback import ScriptFallbacks
from schemachk.rules.changes.unresolved import UnreadOperator, gaps_that_may_define, unread_operator_rules
from schemachk.schema.model import base_name_of

_PYTHON: Audience = ("backward", "python")


class DiffScope(NamedTuple):
    """The consumers and directions whose breaks are errors. ExecuTorch counts for the operators in `executorch`.

    With `is_between_releases`, the user calls the operators and cannot change them.
    """

    consumers: tuple[Consumer, ...]
    directions: tuple[Direction, ...]
    executorch: frozenset[str] = frozenset()
    is_between_releases: bool = False

    def covers(self, audience: Audience, operator: str | None) -> bool:
        direction, consumer = audience
        is_chosen = consumer in self.consumers or (consumer == "executorch" and operator in self.executorch)
        return is_chosen and direction in self.directions


def compare(old: Runtime, new: Runtime, scope: DiffScope) -> list[ChangeFinding]:
    old, new = _fully_read(old), _fully_read(new)
    every_pair = pair_operators(old.operators, new.operators)
    pairs, findings = _set_aside_unresolved(every_pair, old.operators, new.operators, scope)
    findings += _operator_findings(pairs, old.operators, new.operators, scope)
    for rule, change in runtime_rules.apply(RuntimePair(old, new)):
        was, now = (side.operators.definitions.get(change.operator or "", (None,))[0] for side in (old, new))
        findings.append(_finding(rule, change, OperatorPair(was, now), scope))
    return sorted(findings, key=most_severe_first)


def _fully_read(runtime: Runtime) -> Runtime:
    """A bundled release looks up each operator on demand, which is slow when all of them are needed."""
    operators = runtime.operators
    if isinstance(operators.definitions, dict):
        return runtime
    return replace(runtime, operators=replace(operators, definitions=dict(operators.definitions.items())))


def _set_aside_unresolved(
    pairs: Iterable[OperatorPair], old: OperatorSet, new: OperatorSet, scope: DiffScope
) -> tuple[list[OperatorPair], list[ChangeFinding]]:
    """The pairs that can be compared, and a finding for each definition that may have moved into unreadable code."""
    places = gaps_that_may_define(old, new)
    judged, findings = [], []
    for pair in pairs:
        gone, gap = pair.old, None
        if gone is not None and (pair.new is None or pair.is_stand_in):
            gap = next((gap for gap, spot in places if spot.may_hide(gone.name, gone.location)), None)
        if gone is None or gap is None:
            judged.append(pair)
            continue
        for rule, change in unread_operator_rules.apply(UnreadOperator(gone, gap)):
            finding = _finding(rule, change, OperatorPair(gone, None), scope)
            findings.append(replace(finding, severity=rule.level, location=gap.location or gone.location))
    return judged, findings


def _operator_findings(
    pairs: list[OperatorPair], old: OperatorSet, new: OperatorSet, scope: DiffScope
) -> Iterator[ChangeFinding]:
    successors, lookalikes = find_renames(pairs)
    renamed = set(successors.values())
    has_overloads = cache(lambda base_name: bool(new.overloads(base_name)))
    # Backward, a call that was saved under OLD runs on NEW. Forward, it is the reverse.
    fallbacks = {"backward": ScriptFallbacks(new), "forward": ScriptFallbacks(old)}
    for pair in pairs:
        if pair.old:
            has_others = pair.new is not None or has_overloads(base_name_of(pair.old.name))
            subject = OperatorChange(pair.old, pair.new, has_others, successors.get(pair.old), lookalikes.get(pair.old))
        elif pair.new in renamed:  # the finding of the removed operator names it
            continue
        else:
            subject = OperatorChange(None, pair.new)
        changes = list(operator_rules.apply(subject))
        if pair.old and pair.new:
            changes += schema_changes(pair_schemas(pair.old.schema, pair.new.schema))

        spared = set()
        for direction, saved in zip(DIRECTIONS, (pair.old, pair.new), strict=True):
            audience: Audience = (direction, "torchscript")
            if saved and _is_refused(changes, pair, audience) and fallbacks[direction].exists_for(saved):
                spared.add(audience)
        is_ambiguous = pair.old is not None and _has_rivals(pair.old.name, new)
        for rule, change in changes:
            faults = {audience: fault for audience, fault in change.faults.items() if audience not in spared}
            if is_ambiguous and _PYTHON in faults:
                faults[_PYTHON] = _naming_default(faults[_PYTHON])
            yield _finding(rule, change._replace(faults=faults) if change.faults else change, pair, scope)


def _has_rivals(name: str, new: OperatorSet) -> bool:
    """Whether a Python call of this overload, which has no name, could run through another overload."""
    return name == base_name_of(name) and any(each.name != name for each in new.overloads(name))


def _naming_default(fault: CallFault) -> CallFault:
    function, _, values = fault.witness.partition("(")
    return fault._replace(witness=f"{function.removesuffix('.default')}.default({values}")


def _is_refused(changes: list[tuple[Rule, Change]], pair: OperatorPair, audience: Audience) -> bool:
    """Whether a saved call no longer finds the operator or no longer binds, so that another overload is tried."""
    return any(
        pair.new is None or (change.isolated and not (fault.is_silent or fault.is_hidden))
        for _, change in changes
        if (fault := change.faults.get(audience))
    )


def _finding(rule: Rule, change: Change, pair: OperatorPair, scope: DiffScope) -> ChangeFinding:
    oldest, newest = pair.old or pair.new, pair.new or pair.old
    operator = change.operator or (oldest and oldest.name)
    risks = {audience: fault for audience, fault in change.risks.items() if audience not in change.faults}
    faults_in_scope, risks_in_scope = _in_scope(change.faults, scope, operator), _in_scope(risks, scope, operator)
    chosen = faults_in_scope | risks_in_scope
    silent = [fault for fault in faults_in_scope.values() if fault.is_silent]
    shown = next(iter([*silent, *chosen.values(), *change.faults.values(), *risks.values()]), None)
    is_silent = any(not fault.is_hidden for fault in silent)
    severity: Severity = "info"
    if faults_in_scope:
        severity = rule.level
    elif risks_in_scope:
        severity = "warning"
    return ChangeFinding(
        rule=rule.id,
        severity=severity,
        operator=operator,
        message=f"{change.message}; this can silently change results" if is_silent else change.message,
        fix=full_fix(change, faults_in_scope, scope.is_between_releases),
        location=newest and newest.location,
        detail=change.detail,
        new_name=change.new_name,
        breaks=_breaks(frozenset(change.faults)),
        silently=_breaks(frozenset(audience for audience, fault in change.faults.items() if fault.is_silent)),
        may_break=_breaks(frozenset(risks)),
        witness=shown and shown.witness,
        effect=shown and shown.effect,
        old_schema=pair.old and pair.old.text,
        new_schema=pair.new and pair.new.text,
        chosen_faults=chosen,
        directions=scope.directions,
    )


def _in_scope(
    faults: Mapping[Audience, CallFault], scope: DiffScope, operator: str | None
) -> dict[Audience, CallFault]:
    chosen = _chosen(scope.consumers, scope.directions, operator in scope.executorch) if faults else ()
    return {audience: faults[audience] for audience in chosen if audience in faults}


@cache
def _chosen(consumers: tuple[Consumer, ...], directions: tuple[Direction, ...], executorch: bool) -> list[Audience]:
    scope = DiffScope((*consumers, "executorch") if executorch else consumers, directions)
    return [audience for audience in EVERYONE if scope.covers(audience, None)]


@cache
def _breaks(audiences: frozenset[Audience]) -> Breaks:
    ordered = [audience for audience in EVERYONE if audience in audiences]
    return Breaks(*(tuple(consumer for way, consumer in ordered if way == direction) for direction in DIRECTIONS))
