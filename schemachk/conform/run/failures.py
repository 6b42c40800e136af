"""Keeps the calls that show each defect. In the end it picks the best of them, shrinks and replays it, and reports."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from schemachk.conform.inputs.shrink import complexity, shorten_values, shrink
from schemachk.conform.run.contract import Contract
from schemachk.conform.run.device_worker import DeviceWorker, Stopped
from schemachk.conform.run.experiments import FAKE_ALONE, Experiment
from schemachk.conform.run.repro import write_repro
from schemachk.domain.kernels.observations import Death, Hung, Observation, OutOfMemory, Returned
from schemachk.domain.kernels.recipe_source import describe_arguments
from schemachk.domain.kernels.recipes import CallRecipe
from schemachk.domain.kernels.trial import Trial
from schemachk.results.conform import KernelFinding
from schemachk.rule import Rule
from schemachk.rules.kernels.defect import Cause, Defect, Objection
from schemachk.rules.kernels.fakes import REFUSED_BY_FAKE
from schemachk.rules.kernels.rule_sets import OUTSIDE_CONTRACT

# For a defect that takes seconds to show: running out of memory, or a death that costs a whole worker.
_SHRINK_TRIES_IF_SLOW = 3
# A malformed call needs less shrinking, as the message says what is wrong with it.
_SHRINK_TRIES_IF_OUTSIDE = 8
# How many calls that showed a defect are replayed before it is dropped.
_MOST_REPLAYS = 2


class Failure(NamedTuple):
    """A defect and the call that showed it, with what is needed to run that call again.

    `objection` is set once the call is known to be outside the contract.
    """

    rule: Rule
    defect: Defect
    trial: Trial[Observation]
    experiment: Experiment
    worker: DeviceWorker
    is_confirmed: bool = False
    objection: Objection | None = None

    def judged(self, contract: Contract) -> Failure:
        seen = self.trial.seen
        is_faulty = self.defect.is_fault or (isinstance(seen, Returned) and seen.memory.is_out_of_bounds)
        is_judged = self.experiment.follows_contract
        return self._replace(objection=contract.objection(self.trial, self.worker, is_faulty) if is_judged else None)

    def confirmed(self, contract: Contract, timeout: float, hang_timeout: float) -> Failure | None:
        """The smallest call that fails again in a new process, where no earlier call can have corrupted memory.

        Shrinking a hang waits only `hang_timeout` for each call. The replay waits for the full `timeout`.
        """
        if self.is_confirmed or self.rule.level == "info":
            return self
        is_example = contract.evidence.is_example(self.trial.call)
        smallest = (
            self
            if is_example
            else self._shrunk(contract, hang_timeout if isinstance(self.trial.seen, Hung) else timeout)
        )
        candidates = [self] if smallest is self else [smallest, self]
        return next(filter(None, (candidate._replayed(timeout) for candidate in candidates)), None)

    def with_short_values(self, contract: Contract, timeout: float) -> Failure:
        """The same failure with a shorter script. It may cease to be an example, so do not judge it again."""
        is_slow = self._is_slow or isinstance(self.trial.seen, Hung)
        if is_slow or self.rule.level == "info" or not self.experiment.shrink_tries:
            return self
        shortest = self

        def shows_defect(call: CallRecipe) -> bool:
            nonlocal shortest
            found = self._with_call(call, contract, timeout)
            if found is None or found.objection != self.objection:
                return False
            shortest = found
            return True

        shorten_values(self.trial.call, shows_defect)
        return self if shortest is self else shortest._replayed(timeout) or self

    @property
    def _is_slow(self) -> bool:
        seen = self.trial.seen
        return isinstance(seen, OutOfMemory) or (isinstance(seen, Death) and not self.worker.forks)

    def _replayed(self, timeout: float) -> Failure | None:
        self.worker.renew(even_without_forks=isinstance(self.trial.seen, Death))
        replayed = self._same_defect_in(self.worker.rerun(self.experiment, self.trial, timeout))
        return replayed and replayed._replace(is_confirmed=True)

    def _shrunk(self, contract: Contract, timeout: float) -> Failure:
        smallest = self

        def shows_defect(call: CallRecipe) -> bool:
            nonlocal smallest
            found = self._with_call(call, contract, timeout)
            smallest = found or smallest
            return found is not None

        tries = self.experiment.shrink_tries
        if self._is_slow:
            tries = min(tries, _SHRINK_TRIES_IF_SLOW)
        elif self.objection:
            tries = min(tries, _SHRINK_TRIES_IF_OUTSIDE)
        shrink(self.trial.operator, self.trial.call, contract.evidence.novelty, shows_defect, tries)
        return smallest

    def _with_call(self, call: CallRecipe, contract: Contract, timeout: float) -> Failure | None:
        """The same defect on another call, if that call shows it and is on the same side of the contract."""
        if self.objection is None and contract.evidence.oddity(call, is_faulty=self.defect.is_fault):
            return None
        (trial,) = self.worker.run(self.experiment, self.trial.operator, [call], timeout)
        found = self._same_defect_in(trial)
        found = found and found.judged(contract)
        if found is None or (found.objection is None) != (self.objection is None):
            return None
        return found if self.experiment.follows_contract or self._is_inside(call, contract, timeout) else None

    def _is_inside(self, call: CallRecipe, contract: Contract, timeout: float) -> bool:
        """For an experiment that does not run the fake kernel, which may refuse the call."""
        if self.experiment.absent_device or not self.trial.operator.has_fake:
            return True
        (trial,) = self.worker.run(FAKE_ALONE, self.trial.operator, [call], timeout)
        return contract.refusal_by_fake(trial, self.worker) is None

    def _same_defect_in(self, trial: Trial[Observation]) -> Failure | None:
        for rule, defect in self.experiment.judge(trial):
            if rule is self.rule and defect.kind == self.defect.kind:
                return self._replace(defect=defect, trial=trial)
        return None


def failures_in(trial: Trial[Observation], experiment: Experiment, worker: DeviceWorker) -> list[Failure]:
    return [Failure(rule, defect, trial, experiment, worker) for rule, defect in experiment.judge(trial)]


class FailureLog:
    """The failures of one operator, on all devices."""

    def __init__(self, contract: Contract) -> None:
        self.contract = contract
        self._failures: dict[Cause, list[Failure]] = {}
        self._confirmed: dict[Rule, list[Failure]] = {}
        self._outside: list[Failure] = []
        self._is_confirmed = False

    def add(self, failure: Failure) -> None:
        self._failures.setdefault(Cause(failure.rule, failure.defect.kind), []).append(failure)

    def has(self, *rules: Rule) -> bool:
        """Whether any of these rules has found a defect inside the contract."""
        return self._has_any(map(Cause, rules))

    def has_fault(self) -> bool:
        """Whether some call crashed or went out of bounds, inside the contract or not."""
        return any(failures[0].defect.is_fault for failures in self._failures.values())

    def confirm(self, timeout: float) -> None:
        """For each rule, keep the first failure that happens again, and any that are combined with it.

        Of the failures outside the contract, one is kept for the whole operator.
        """
        for rule, groups in self._by_rule().items():
            kept: list[Failure] = []
            for group in groups:
                if not kept or (group[0].defect.is_combined and kept[0].defect.is_combined):
                    kept += self._first_confirmed(group, timeout)
            self._confirmed[rule] = kept
        serious = (cause for cause in self._failures if cause.rule.level != "info")
        outside = [failure for cause in serious for failure in islice(self._judged(cause, is_inside=False), 1)]
        # If well-formed calls have the same defect, a broken relation is no cause of it.
        outside = [each for each in outside if not self._is_also_inside(each)]
        outside = [each for each in outside if not self._has_any(each.defect.explained_by)]
        self._outside = self._first_confirmed(sorted(outside, key=_worst_first), timeout)
        self._is_confirmed = True

    def findings(self) -> list[KernelFinding]:
        """One for each rule. After an interruption, a failure that was not yet confirmed is reported as it was seen."""
        unconfirmed = {} if self._is_confirmed else self._seen_inside()
        inside = [failures for failures in (unconfirmed | self._confirmed).values() if failures]
        return [*map(_finding, inside), *(_finding([_as_missing_check(failure)]) for failure in self._outside)]

    def _seen_inside(self) -> dict[Rule, list[Failure]]:
        """The workers have been stopped. A failure that only they could judge is left out, unless it is confirmed."""
        inside = {}
        for group in self._failures.values():
            best = min(group, key=self._most_useful_first)
            with suppress(Stopped):
                judged = best if best.is_confirmed else best.judged(self.contract)
                if judged.objection is None:
                    inside[judged.rule] = [judged]
        return inside

    def _is_also_inside(self, failure: Failure) -> bool:
        is_from_fake = failure.objection is not None and failure.objection.is_from_fake
        return not is_from_fake and bool(self._confirmed.get(failure.rule))

    def _first_confirmed(self, failures: Iterable[Failure], timeout: float) -> list[Failure]:
        confirmed = (failure.confirmed(self.contract, timeout, timeout) for failure in failures)
        return [first.with_short_values(self.contract, timeout) for first in islice(filter(None, confirmed), 1)]

    def _judged(self, cause: Cause, is_inside: bool) -> Iterator[Failure]:
        """The failures on that side of the contract: examples first, then the simplest."""
        judged = (
            failure.judged(self.contract) for failure in sorted(self._failures[cause], key=self._most_useful_first)
        )
        return (failure for failure in judged if (failure.objection is None) == is_inside)

    def _by_rule(self) -> dict[Rule, list[list[Failure]]]:
        """For each kind of defect of each rule, its best few failures inside the contract."""
        groups = filter(
            None, (list(islice(self._judged(cause, is_inside=True), _MOST_REPLAYS)) for cause in self._failures)
        )
        grouped: dict[Rule, list[list[Failure]]] = {}
        for group in sorted(groups, key=lambda group: self._most_useful_first(group[0])):
            if not self._has_any(group[0].defect.explained_by):
                grouped.setdefault(group[0].rule, []).append(group)
        return grouped

    def _has_any(self, causes: Iterable[Cause]) -> bool:
        logged = (
            each
            for cause in causes
            for each in self._failures
            if each.rule is cause.rule and cause.kind in (None, each.kind)
        )
        failures = (failure for cause in logged for failure in self._failures[cause])
        return any(failure.judged(self.contract).objection is None for failure in failures)

    def _most_useful_first(self, failure: Failure) -> tuple[bool, int, tuple[int, ...]]:
        has_lower_severity = failure.defect.severity is not None
        call = failure.trial.call
        return has_lower_severity, self.contract.evidence.distance(call), complexity(call)


def _worst_first(failure: Failure) -> tuple[bool, bool, bool]:
    is_death = isinstance(failure.trial.seen, Death)
    return not is_death, not failure.defect.is_fault, failure.defect.kind == REFUSED_BY_FAKE


def _as_missing_check(failure: Failure) -> Failure:
    assert failure.objection is not None
    ((rule, defect),) = OUTSIDE_CONTRACT.apply((failure.defect, failure.objection))
    return failure._replace(rule=rule, defect=defect)


def _finding(failures: list[Failure]) -> KernelFinding:
    first = failures[0]
    trial, operator = first.trial, first.trial.operator
    return KernelFinding(
        rule=first.rule.id,
        severity=first.defect.severity or first.rule.level,
        operator=operator.name,
        message="; ".join(failure.defect.message for failure in failures),
        fix=first.defect.fix,
        location=operator.location,
        schema=str(operator.schema),
        device=first.experiment.absent_device or trial.device,
        call=f"{operator.name.partition('::')[2]}({describe_arguments(trial.arguments)})",
        repro=write_repro(first.worker.library, trial, first.defect.script),
        is_outside_contract=first.objection is not None,
    )
