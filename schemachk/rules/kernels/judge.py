"""Applies to a trial the rules for what was observed."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.kernels.observations import (
    AfterOtherCall,
    AutogradGraph,
    Death,
    FakeOnly,
    Gradients,
    LaunchFailed,
    Observation,
    Refused,
    Returned,
    Traced,
    Updated,
)
from schemachk.domain.kernels.trial import Trial
from schemachk.domain.kernels.values import TensorInfo
from schemachk.rule import Rule, RuleSet
from schemachk.rules.kernels import rule_sets
from schemachk.rules.kernels.defect import Claim, Defect
from schemachk.rules.kernels.outputs import TensorPair, ValuePair, fake_output, real_output


def find_defects(trial: Trial[Observation]) -> Iterator[tuple[Rule, Defect]]:
    """The defects that this one call proves."""
    seen = trial.seen
    if isinstance(seen, Returned):
        yield from _defects_of_returned_call(trial.narrowed(seen))
    elif isinstance(seen, Refused):
        yield from rule_sets.REFUSALS.apply(trial.narrowed(seen))
    elif isinstance(seen, Death):
        yield from rule_sets.DEATHS.apply(trial.narrowed(seen))
    elif isinstance(seen, AutogradGraph):
        yield from rule_sets.AUTOGRAD_GRAPHS.apply(trial.narrowed(seen))
    elif isinstance(seen, Gradients):
        yield from rule_sets.GRADIENTS.apply(trial.narrowed(seen))
    elif isinstance(seen, Traced):
        yield from rule_sets.TRACES.apply(trial.narrowed(seen))
    elif isinstance(seen, Updated | AfterOtherCall):
        yield from rule_sets.LATER_CALLS.apply(trial.narrowed(seen))
    elif isinstance(seen, LaunchFailed):
        yield from rule_sets.FAILED_LAUNCHES.apply(trial.narrowed(seen))


def find_defects_of_fake(trial: Trial[Observation]) -> Iterator[tuple[Rule, Defect]]:
    """The defects that a call of only the fake kernel proves."""
    if isinstance(trial.seen, FakeOnly):
        yield from rule_sets.FAKE_CALLS.apply(trial.narrowed(trial.seen))
    elif isinstance(trial.seen, Death):
        yield from rule_sets.DEATHS.apply(trial.narrowed(trial.seen))


def find_unshown_claims(trial: Trial[Observation]) -> Iterator[tuple[Rule, Defect]]:
    """The defects that the operator has if every other call is like this one."""
    return _unshown(rule_sets.CLAIMS, trial)


def find_broken_habits(trial: Trial[Observation]) -> Iterator[tuple[Rule, Defect]]:
    """The defects that this call has if other calls are not like it."""
    return _unshown(rule_sets.HABITS, trial)


def _unshown(rules: RuleSet[Trial[Returned], Claim], trial: Trial[Observation]) -> Iterator[tuple[Rule, Defect]]:
    if isinstance(trial.seen, Returned):
        for rule, claim in rules.apply(trial.narrowed(trial.seen)):
            if not claim.is_shown:
                yield rule, claim.defect


def _defects_of_returned_call(trial: Trial[Returned]) -> Iterator[tuple[Rule, Defect]]:
    yield from rule_sets.ALL_CALLS.apply(trial)
    # A result of the wrong type would set off most other rules too.
    if not real_output(trial).has_declared_types:
        return
    yield from rule_sets.CALLS.apply(trial)
    fake = fake_output(trial)
    if fake is None or not fake.has_declared_types or not trial.operator.schema.returns:
        return
    for path, real_value in trial.seen.results.items():
        fake_value = fake.results.get(path)
        if isinstance(real_value, TensorInfo) and isinstance(fake_value, TensorInfo):
            yield from rule_sets.FAKE_TENSORS.apply(TensorPair(path, real_value, fake_value))
        elif fake_value is not None:
            yield from rule_sets.FAKE_VALUES.apply(ValuePair(path, real_value, fake_value))
