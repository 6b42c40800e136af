"""Finds the changes between two schemas, and works out which of them is to blame for each break."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Set

from schemachk.results.diff import Audience, CallFault
from schemachk.rule import Rule
from schemachk.rules.changes.change import Change
from schemachk.rules.changes.replay import ReplayResult, replay
from schemachk.rules.changes.rule_sets import argument_rules, schema_rules
from schemachk.rules.changes.schema_pairs import SchemaPair, argument_kind

# Each replay reads every argument. So above this many changes in one operator, similar changes share one replay.
_MAX_SEPARATE_REPLAYS = 32

_Broken = dict[Audience, ReplayResult]


def schema_changes(pair: SchemaPair) -> list[tuple[Rule, Change]]:
    """Every change, with its `faults` filled in."""
    changes = list(schema_rules.apply(pair))
    for argument in pair.changed_arguments():
        key = argument_kind(argument.old), argument_kind(argument.new)
        for rule, change in argument_rules.apply(argument):
            changes.append((rule, change._replace(detail=argument.old.name, replay_key=key)))
    if not any(change.isolated for _, change in changes):
        return changes
    broken = replay(pair)
    replayed = _faults(changes, broken)
    return [
        (rule, change._replace(faults=replayed[index] if change.isolated else _after_binding(change.faults, broken)))
        for index, (rule, change) in enumerate(changes)
    ]


def _after_binding(faults: Mapping[Audience, CallFault], broken: _Broken) -> dict[Audience, CallFault]:
    """A change of a result or an annotation is shown with the shortest call, which must bind before that matters."""
    return {
        audience: fault._replace(is_hidden=audience in broken and broken[audience].refuses_shortest)
        for audience, fault in faults.items()
    }


def _faults(changes: list[tuple[Rule, Change]], broken: _Broken) -> dict[int, dict[Audience, CallFault]]:
    """The faults of each change that has an `isolated` schema, by its index.

    All changes together decide who breaks. Each change is blamed for those of them that it would also break alone.
    """
    isolated = {index: change.isolated for index, (_, change) in enumerate(changes) if change.isolated}
    replays: dict[Hashable, _Broken] = {}
    broken_alone: dict[int, _Broken] = {}
    for index, pair in isolated.items():
        rule, change = changes[index]
        key = index if len(isolated) <= _MAX_SEPARATE_REPLAYS else (rule, change.replay_key)
        if key not in replays:
            replays[key] = broken if len(isolated) == 1 else replay(pair, broken)
        broken_alone[index] = replays[key]

    # Changes that are harmless alone can break together. The first one is blamed for that.
    explained = set().union(*replays.values())
    first = min(isolated)
    broken_alone[first] = broken_alone[first] | {each: broken[each] for each in broken if each not in explained}
    own_effects = {
        (audience, result.fault.effect)
        for index, pair in isolated.items()
        if pair.has_same_layout
        for audience, result in broken_alone[index].items()
    }
    return {index: _faults_to_show(alone, broken, own_effects) for index, alone in broken_alone.items()}


def _faults_to_show(
    alone: _Broken, together: _Broken, own_effects: Set[tuple[Audience, str]]
) -> dict[Audience, CallFault]:
    """What a change would do alone is shown only if that also happens with all the changes together.

    `own_effects` are those that a change of only a default or a type has. A silent one is not blamed on another change.
    """
    faults = {}
    for audience, result in alone.items():
        fault, whole = result.fault, together[audience]
        if fault.effect not in whole.effects:
            is_of_another = whole.fault.is_silent and (audience, whole.fault.effect) in own_effects
            fault = fault._replace(is_hidden=True) if is_of_another else whole.fault
        elif fault.is_silent and fault.effect not in whole.silent_effects:
            fault = fault._replace(is_hidden=True)
        faults[audience] = fault
    return faults
