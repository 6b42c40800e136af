"""Decides whether a change reaches one particular use of an operator: a Python call, or a call in a saved model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from schemachk.domain.operators import OperatorSet
from schemachk.location import Location
from schemachk.results.diff import CallFault, ChangeFinding, Consumer
from schemachk.results.finding import SEVERITIES, Severity
from schemachk.rule import Rule
from schemachk.rules.changes.change import Change
from schemachk.rules.changes.compare import DiffScope
from schemachk.rules.changes.operators import operator_removed, overload_renamed
from schemachk.rules.changes.replay import replay_call
from schemachk.rules.changes.results import result_count_changed, result_type_changed
from schemachk.rules.changes.schema_changes import schema_changes
from schemachk.rules.changes.schema_pairs import SchemaPair, pair_schemas
from schemachk.schema.conversions import Fit
from schemachk.schema.literals import PassedValue, can_unpack, check_source_call
from schemachk.schema.model import Schema, base_name_of
from schemachk.schema.parser import parse_schema

if TYPE_CHECKING:
    from schemachk.domain.usage import Call, CallSite


class Use(NamedTuple):
    """One use of an operator by a consumer. `site.call` is None if it is not known how the operator is called."""

    consumer: Consumer
    site: CallSite

    @classmethod
    def in_model(
        cls, consumer: Consumer, name: str, values: Sequence[PassedValue] | None, file: str, has_overload: bool
    ) -> Use:
        """Without `has_overload`, the loader chooses one."""
        from schemachk.domain.usage import Call, CallSite  # every `diff` imports this module, and few need these

        overload = (name.partition(".")[2] or "default") if has_overload else None
        call = Call(None if values is None else tuple(values))
        return cls(consumer, CallSite(base_name_of(name), overload, call, Location(file)))


class _Hit(NamedTuple):
    """A change reaches a use. It is not certain if that depends on something unknown. `fault` is what happens there."""

    is_certain: bool
    fault: CallFault | None = None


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
            is_this_overload = site.overload is None or site.name == finding.operator
            hit = self._hit(finding, use) if level and is_this_overload else None
            if level is None or hit is None:
                continue
            level = level if hit.is_certain and not site.is_guarded else "warning"
            located = replace(
                finding, severity=max(level, finding.severity, key=SEVERITIES.index), location=site.location
            )
            own = {audience: fault for audience, fault in finding.chosen_faults.items() if audience[1] == use.consumer}
            located = replace(located, chosen_faults=own)
            if hit.fault:
                own = own | {("backward", use.consumer): hit.fault}
                located = replace(located, witness=hit.fault.witness, effect=hit.fault.effect, chosen_faults=own)
            elif not hit.is_certain and site.call is None:
                located = replace(located, message=f"{finding.message}; it is only mentioned here, not called")
            yield located

    def _level(self, finding: ChangeFinding, consumer: Consumer) -> Severity | None:
        directions = [each for each in self._scope.directions if self._scope.covers((each, consumer), finding.operator)]
        if any(consumer in getattr(finding.breaks, each) for each in directions):
            return "error"
        return "warning" if any(consumer in getattr(finding.may_break, each) for each in directions) else None

    def _hit(self, finding: ChangeFinding, use: Use) -> _Hit | None:
        site = use.site
        if finding.old_schema is None:
            return _Hit(is_certain=True)
        old = parse_schema(finding.old_schema)
        if not _may_call(use, old):
            return None
        overloads = () if site.overload else self._old.overloads(site.operator)
        choices = list(dict.fromkeys(each.name for each in overloads if _may_call(use, each.schema))) or [old.name]
        if operator_removed.made(finding) or overload_renamed.made(finding):
            return self._loses_overload(use, old.name, choices)
        if site.call is None:
            return None if site.operator in self._followed else _Hit(is_certain=False)
        hit: _Hit | None = _Hit(is_certain=True)
        # A forward break is in what a later save writes, which the present call does not show.
        is_forward = "forward" in self._scope.directions and use.consumer in finding.breaks.forward
        if finding.new_schema and not is_forward:
            hit = _hits_call(finding, *_changes(finding.old_schema, finding.new_schema), site.call, use.consumer)
        return hit and hit._replace(is_certain=hit.is_certain and len(choices) == 1)

    def _loses_overload(self, use: Use, name: str, choices: Sequence[str]) -> _Hit | None:
        """`choices` are the old overloads that the use can mean. If all are lost, only the first is reported."""
        site, remaining = use.site, self._new.overloads(use.site.operator)
        if site.overload is not None or not remaining:
            is_first = name == min(choices, key=len)
            return _Hit(is_certain=True) if is_first and not site.is_alias else None  # an alias fails where it is made
        if site.call is None:
            return None
        if not any(_may_call(use, each.schema) for each in remaining):
            return _Hit(is_certain=True)
        return None if len(choices) == 1 else _Hit(is_certain=False)


def _hits_call(
    finding: ChangeFinding, pair: SchemaPair, changes: Sequence[tuple[Rule, Change]], call: Call, consumer: Consumer
) -> _Hit | None:
    if result_count_changed.made(finding) or result_type_changed.made(finding):
        return _Hit(is_certain=True) if _needs_old_results(call, pair, finding) else None
    own = (change for rule, change in changes if rule.made(finding) and change.detail == finding.detail)
    isolated = next((change.isolated for change in own), None)
    if isolated is None:
        return _Hit(is_certain=True)
    if call.values is None:
        # ExecuTorch and compiled code always pass every argument. For Python, see if even the plainest call breaks.
        required = [each for each in pair.old.arguments if each.default is None]
        plainest = [PassedValue(each.name if each.kwarg_only else "") for each in required]
        return _Hit(is_certain=consumer != "python" or replay_call(isolated, plainest, consumer) is not None)
    values = call.values
    fault = replay_call(pair, values, consumer)
    # A fault is blamed on each change that causes one alone. If none does, they cause it together.
    culprits = [each.isolated for _, each in changes if each.isolated and replay_call(each.isolated, values, consumer)]
    is_blamed = not culprits or any(each is isolated for each in culprits)
    return _Hit(is_certain=True, fault=fault) if fault and is_blamed else None


@cache
def _changes(old: str, new: str) -> tuple[SchemaPair, list[tuple[Rule, Change]]]:
    pair = pair_schemas(parse_schema(old), parse_schema(new))
    return pair, schema_changes(pair)


def _may_call(use: Use, schema: Schema) -> bool:
    """False for a call that was not written for this schema. Only Python and TorchScript choose among overloads."""
    call = use.site.call
    if use.consumer not in ("python", "torchscript") or call is None:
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
