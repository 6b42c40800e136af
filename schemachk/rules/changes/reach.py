"""Decides whether a change reaches one particular use of an operator: a Python call, or a call in a saved model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from schemachk.domain.operators import OperatorSet
from schemachk.domain.usage import Call, CallSite
from schemachk.location import Location
from schemachk.results.diff import ChangeFinding, Consumer
from schemachk.results.finding import SEVERITIES, Severity
from schemachk.rule import Rule
from schemachk.rules.changes.change import Change
from schemachk.rules.changes.compare import DiffScope
from schemachk.rules.changes.operators import operator_removed, overload_renamed
from schemachk.rules.changes.replay import CallFault, replay_call
from schemachk.rules.changes.results import result_count_changed, result_type_changed
from schemachk.rules.changes.schema_changes import schema_changes
from schemachk.rules.changes.schema_pairs import SchemaPair, pair_schemas
from schemachk.schema.conversions import Fit
from schemachk.schema.literals import PassedValue, can_unpack, check_source_call
from schemachk.schema.model import Schema, base_name_of
from schemachk.schema.parser import parse_schema


class Use(NamedTuple):
    """One use of an operator by a consumer. `site.call` is None if it is not known how the operator is called."""

    consumer: Consumer
    site: CallSite

    @classmethod
    def in_model(
        cls, consumer: Consumer, name: str, values: Sequence[PassedValue] | None, file: str, has_overload: bool
    ) -> Use:
        """Without `has_overload`, the loader chooses one."""
        overload = (name.partition(".")[2] or "default") if has_overload else None
        call = Call(None if values is None else tuple(values))
        return cls(consumer, CallSite(base_name_of(name), overload, call, Location(file)))


class Reach:
    """Matches the findings of one comparison with uses."""

    def __init__(self, old: OperatorSet, new: OperatorSet, scope: DiffScope, uses: Sequence[Use]) -> None:
        self._old, self._new, self._scope = old, new, scope
        self._uses: dict[str, list[Use]] = {}
        for use in uses:
            self._uses.setdefault(use.site.operator, []).append(use)
        self._followed = {use.site.operator for use in uses if use.site.is_alias}

    def at_each_use(self, finding: ChangeFinding) -> Iterator[ChangeFinding]:
        """A copy of the finding for each use that it breaks or may break, located there."""
        for use in self._uses.get(base_name_of(finding.operator or ""), ()):
            site, level = use.site, self._level(finding, use.consumer)
            if level is None or (site.overload is not None and site.name != finding.operator):
                continue
            is_certain, fault = self._effect(finding, use)
            if is_certain is None:
                continue
            if not is_certain or site.is_guarded:
                level = "warning"
            shown = {"witness": fault.witness, "effect": fault.effect} if fault else {}
            severity = max(level, finding.severity, key=SEVERITIES.index)
            yield replace(finding, severity=severity, location=site.location, **shown)  # type: ignore[arg-type]

    def _level(self, finding: ChangeFinding, consumer: Consumer) -> Severity | None:
        directions = [each for each in self._scope.directions if self._scope.covers((each, consumer), finding.operator)]
        if any(consumer in getattr(finding.breaks, each) for each in directions):
            return "error"
        return "warning" if any(consumer in getattr(finding.may_break, each) for each in directions) else None

    def _effect(self, finding: ChangeFinding, use: Use) -> tuple[bool | None, CallFault | None]:
        """True if the use certainly meets the change, False if it may, and None if it does not."""
        site = use.site
        if finding.old_schema is None:
            return True, None
        old = parse_schema(finding.old_schema)
        if not _may_call(use, old):
            return None, None
        others = [each.schema for each in self._old.overloads(site.operator) if each.name != old.name]
        is_only_choice = site.overload is not None or not any(_may_call(use, other) for other in others)
        if operator_removed.made(finding) or overload_renamed.made(finding):
            return self._loses_operator(use, is_only_choice), None
        if site.call is None:  # it is only mentioned here, and is called elsewhere
            return (None if site.operator in self._followed else False), None
        if finding.new_schema is None or use.consumer not in (*finding.breaks.backward, *finding.may_break.backward):
            return is_only_choice, None
        pair, changes = _changes(finding.old_schema, finding.new_schema)
        if result_count_changed.made(finding) or result_type_changed.made(finding):
            return (is_only_choice if _needs_old_results(site.call, pair, finding) else None), None
        isolated = next((c.isolated for rule, c in changes if rule.made(finding) and c.detail == finding.detail), None)
        if isolated is None or site.call.values is None:
            return is_only_choice, None
        values = site.call.values
        fault = replay_call(pair, values, use.consumer)
        # A fault is blamed on each change that causes one alone. If none does, they cause it together.
        culprits = [c.isolated for _, c in changes if c.isolated and replay_call(c.isolated, values, use.consumer)]
        if fault is None or (culprits and not any(each is isolated for each in culprits)):
            is_forward = "forward" in self._scope.directions and use.consumer in finding.breaks.forward
            return (is_only_choice if is_forward else None), None
        return is_only_choice, fault

    def _loses_operator(self, use: Use, is_only_choice: bool) -> bool | None:
        site = use.site
        if site.is_alias and site.overload is not None:
            return None  # the lookup fails first, and is reported
        remaining = self._new.overloads(site.operator)
        if site.overload is not None or not remaining:
            return None if site.is_alias else True
        if site.call is None:
            return None
        if not any(_may_call(use, each.schema) for each in remaining):
            return True
        return None if is_only_choice else False


@cache
def _changes(old: str, new: str) -> tuple[SchemaPair, list[tuple[Rule, Change]]]:
    pair = pair_schemas(parse_schema(old), parse_schema(new))
    return pair, schema_changes(pair)


def _may_call(use: Use, schema: Schema) -> bool:
    """False for a Python call that was not written for this schema."""
    call = use.site.call
    if use.consumer != "python" or call is None:
        return True
    if call.unpacking and not can_unpack(schema, call.unpacking):
        return False
    return call.values is None or check_source_call(schema, call.values).fit is not Fit.FAILS


def _needs_old_results(call: Call, pair: SchemaPair, finding: ChangeFinding) -> bool:
    if call.unpacking and result_count_changed.made(finding) and len(pair.new.returns) > 1:
        # One tensor unpacks into its rows, which the new results are not.
        was_sequence = len(pair.old.returns) > 1 or pair.is_list_and_tuple
        return not (was_sequence and can_unpack(pair.new, call.unpacking))
    return not call.is_discarded
