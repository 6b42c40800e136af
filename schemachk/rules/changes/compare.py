"""Applies the rules to two runtimes, and works out whom each change breaks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from schemachk.domain.operators import Operator, OperatorSet
from schemachk.domain.runtime import Runtime
from schemachk.results.diff import DIRECTIONS, Breaks, ChangeFinding, Consumer, Direction
from schemachk.results.finding import most_severe_first
from schemachk.rule import Rule
from schemachk.rules.changes.aliasing import marks, views
from schemachk.rules.changes.arguments import argument_lists, each_argument
from schemachk.rules.changes.calls import EVERYONE, Audience, Fault, Outcome, replay, survives
from schemachk.rules.changes.change import Change
from schemachk.rules.changes.implementations import RuntimePair, implementations
from schemachk.rules.changes.operators import Fate, fates
from schemachk.rules.changes.pairing import OperatorPair, SchemaPair, pair_operators, pair_schemas
from schemachk.rules.changes.results import results
from schemachk.rules.changes.unresolved import Lost, hiding_places, losses
from schemachk.schema.model import Schema

_FEW_CHANGES = 32
_SCRIPTED: Audience = ("backward", "torchscript")


class Scope(NamedTuple):
    """The consumers and directions whose breaks are errors. For the operators in `executorch`, so are its."""

    consumers: tuple[Consumer, ...]
    directions: tuple[Direction, ...]
    executorch: frozenset[str] = frozenset()

    def covers(self, audience: Audience, operator: str | None) -> bool:
        direction, consumer = audience
        is_chosen = consumer in self.consumers or (consumer == "executorch" and operator in self.executorch)
        return is_chosen and direction in self.directions


def compare(old: Runtime, new: Runtime, scope: Scope) -> list[ChangeFinding]:
    every_pair = pair_operators(old.operators, new.operators)
    pairs, findings = _set_aside_unresolved(every_pair, old.operators, new.operators, scope)
    successors = _successors(pairs)
    renamed = set(successors.values())
    for pair in pairs:
        if pair.old is None and pair.new in renamed:
            continue
        remaining = new.operators.overloads(pair.old.name) if pair.old else []
        changes = list(fates.apply(Fate(pair.old, pair.new, remaining, pair.old and successors.get(pair.old))))
        if pair.old and pair.new:
            changes += _schema_changes(pair_schemas(pair.old.schema, pair.new.schema))
        for rule, change in _spare_torchscript(changes, pair, old.operators, new.operators):
            findings.append(_finding(rule, change, pair, scope))
    for rule, change in implementations.apply(RuntimePair(old, new)):
        if new.build is None and change.risks:  # source does not show the kernels that other projects register
            change = change._replace(faults={})
        was, now = (side.operators.definitions.get(change.operator or "", (None,))[0] for side in (old, new))
        findings.append(_finding(rule, change, OperatorPair(was, now), scope))
    return sorted(findings, key=most_severe_first)


def _set_aside_unresolved(
    pairs: Iterable[OperatorPair], old: OperatorSet, new: OperatorSet, scope: Scope
) -> tuple[list[OperatorPair], list[ChangeFinding]]:
    """The pairs that can be judged, and a finding for each definition that may have moved into a gap."""
    places = hiding_places(old, new)
    judged, findings = [], []
    for pair in pairs:
        gone, gap = pair.old, None
        if gone is not None and (pair.new is None or pair.is_stand_in):
            gap = next((gap for gap, spot in places if spot.may_hide(gone.name, gone.location)), None)
        if gone is None or gap is None:
            judged.append(pair)
            continue
        for rule, change in losses.apply(Lost(gone, gap)):
            finding = _finding(rule, change, OperatorPair(gone, None), scope)
            findings.append(replace(finding, severity="warning", location=gap.location or gone.location))
    return judged, findings


def _successors(pairs: list[OperatorPair]) -> dict[Operator, Operator]:
    """Each removed operator that alone shares its signature with one new operator of a like name."""
    from difflib import SequenceMatcher

    alike: dict[str, list[OperatorPair]] = {}
    for pair in pairs:
        if (pair.old is None or pair.new is None) and (operator := pair.old or pair.new):
            alike.setdefault(operator.text.partition("(")[2], []).append(pair)
    successors = {}
    for group in alike.values():
        gone, came = group[0].old, group[-1].new
        if len(group) == 2 and gone and came:
            was, now = (operator.schema.base_name.rpartition(":")[2] for operator in (gone, came))
            if SequenceMatcher(None, was, now).ratio() >= 0.6:
                successors[gone] = came
    return successors


def _schema_changes(pair: SchemaPair) -> list[tuple[Rule, Change]]:
    changes = list(argument_lists.apply(pair))
    for argument in pair.arguments():
        if argument.old is not argument.new and argument.old != argument.new:
            changes += [*each_argument.apply(argument), *marks.apply(argument)]
    changes += [*results.apply(pair), *views.apply(pair)]
    return _with_faults(changes, pair)


def _with_faults(changes: list[tuple[Rule, Change]], whole: SchemaPair) -> list[tuple[Rule, Change]]:
    """The whole edit decides who breaks. Each change answers for those whom it would break alone."""
    played = [(change.message, change.alone) for _, change in changes if change.alone]
    if not played:
        return changes
    broken = replay(whole)
    apart = [broken] if len(played) == 1 else list(_replay_apart(played, broken, whole))
    # Changes that are harmless apart can break together; the first one answers for that.
    unexplained = broken.keys() - set().union(*apart)
    apart[0] = apart[0] | {audience: broken[audience] for audience in broken if audience in unexplained}
    # What a change would do alone is shown only if it also happens in the whole edit.
    shares = (
        {
            audience: fault if fault.effect in broken[audience].effects else broken[audience].fault
            for audience, (fault, _) in outcomes.items()
        }
        for outcomes in apart
    )
    return [(rule, change._replace(faults=next(shares)) if change.alone else change) for rule, change in changes]


def _replay_apart(
    played: list[tuple[str, SchemaPair]], broken: dict[Audience, Outcome], whole: SchemaPair
) -> Iterator[dict[Audience, Outcome]]:
    """Each replay reads every argument. So of very many changes, those that read alike are replayed once."""
    if len(played) <= _FEW_CHANGES:
        yield from (replay(alone, broken) for _, alone in played)
        return
    names = {argument.name for schema in (whole.old, whole.new) for argument in schema.arguments}
    shared: dict[tuple[str, ...], dict[Audience, Outcome]] = {}
    for message, alone in played:
        kind = tuple(word for word in re.findall(r"[^\W\d]\w*|[=?]", message) if word not in names)
        if kind not in shared:
            shared[kind] = replay(alone, broken)
        yield shared[kind]


def _spare_torchscript(
    changes: list[tuple[Rule, Change]], pair: OperatorPair, old: OperatorSet, new: OperatorSet
) -> Iterator[tuple[Rule, Change]]:
    """TorchScript picks an overload by type, so a call that one refuses can still run through another."""
    spared = set()
    for direction, saver, runtime in zip(DIRECTIONS, (pair.old, pair.new), (new, old), strict=True):
        audience: Audience = (direction, "torchscript")
        faults = [(change, change.faults[audience]) for _, change in changes if audience in change.faults]
        is_refused = pair.new is None or any(change.alone and not fault.is_silent for change, fault in faults)
        if saver and faults and is_refused:
            others = (other.schema for other in runtime.overloads(saver.name) if other.name != saver.name)
            if any(_serves_torchscript(saver.schema, other) for other in others):
                spared.add(audience)
    for rule, change in changes:
        yield rule, change._replace(faults={a: fault for a, fault in change.faults.items() if a not in spared})


def _serves_torchscript(saved: Schema, other: Schema) -> bool:
    if len(other.returns) < len(saved.returns) or (len(other.arguments) < len(saved.arguments) and not other.is_vararg):
        return False
    pair = pair_schemas(saved, other)
    return survives(pair, "torchscript") and not any(_SCRIPTED in change.faults for _, change in _schema_changes(pair))


def _finding(rule: Rule, change: Change, pair: OperatorPair, scope: Scope) -> ChangeFinding:
    risks = {audience: fault for audience, fault in change.risks.items() if audience not in change.faults}
    named = pair.old or pair.new
    operator = change.operator or (named and named.name)
    chosen, at_risk = (_within(faults, scope, operator) if faults else [] for faults in (change.faults, risks))
    silent = [fault for fault in chosen if fault.is_silent]
    shown = next(iter([*silent, *chosen, *at_risk, *change.faults.values(), *risks.values()]), None)
    placed = pair.new or pair.old
    return ChangeFinding(
        rule=rule.id,
        severity="error" if chosen else "warning" if at_risk else "info",
        operator=operator,
        message=change.message + "; this can silently change results" * bool(silent),
        fix=change.fix,
        location=placed and placed.location,
        breaks=_breaks(frozenset(change.faults)),
        silently=_breaks(frozenset(audience for audience, fault in change.faults.items() if fault.is_silent)),
        may_break=_breaks(frozenset(risks)),
        witness=shown and shown.witness,
        effect=shown and shown.effect,
        old_schema=pair.old and pair.old.text,
        new_schema=pair.new and pair.new.text,
    )


def _within(faults: Mapping[Audience, Fault], scope: Scope, operator: str | None) -> list[Fault]:
    return [faults[audience] for audience in EVERYONE if audience in faults and scope.covers(audience, operator)]


@cache
def _breaks(audiences: frozenset[Audience]) -> Breaks:
    ordered = [audience for audience in EVERYONE if audience in audiences]
    return Breaks(*(tuple(consumer for way, consumer in ordered if way == direction) for direction in DIRECTIONS))
