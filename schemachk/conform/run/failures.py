"""Keeps the simplest call that shows each defect. In the end it shrinks that call, replays it and makes a finding."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from schemachk.conform.inputs.shrink import complexity, shrink
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.experiments import Experiment
from schemachk.conform.run.repro import write_repro
from schemachk.domain.kernels.observations import Death, Hung, Observation, OutOfMemory
from schemachk.domain.kernels.recipe_source import describe_arguments
from schemachk.domain.kernels.recipes import CallRecipe
from schemachk.domain.kernels.trial import Trial
from schemachk.results.conform import KernelFinding
from schemachk.rule import Rule
from schemachk.rules.kernels.defect import Cause, Defect

# For a defect that takes seconds to show: running out of memory, or a death that costs a whole worker.
_SHRINK_TRIES_IF_SLOW = 3


class Failure(NamedTuple):
    """A defect and the call that showed it, with what is needed to run that call again."""

    rule: Rule
    defect: Defect
    trial: Trial[Observation]
    experiment: Experiment
    worker: DeviceWorker
    is_confirmed: bool = False

    def confirmed(self, timeout: float, hang_timeout: float) -> Failure | None:
        """The smallest call that fails again in a new process, where no earlier call can have corrupted memory.

        Shrinking a hang waits only `hang_timeout` for each call. The replay waits for the full `timeout`.
        """
        if self.is_confirmed or self.rule.level == "info":
            return self
        smallest = self._shrunk(hang_timeout if isinstance(self.trial.seen, Hung) else timeout)
        candidates = [self] if smallest is self else [smallest, self]
        for candidate in candidates:
            self.worker.renew(even_without_forks=isinstance(self.trial.seen, Death))
            if replayed := self._same_defect_in(self.worker.rerun(self.experiment, candidate.trial, timeout)):
                return replayed._replace(is_confirmed=True)
        return None

    def _shrunk(self, timeout: float) -> Failure:
        operator, seen = self.trial.operator, self.trial.seen
        smallest = self

        def shows_defect(call: CallRecipe) -> bool:
            nonlocal smallest
            (trial,) = self.worker.run(self.experiment, operator, [call], timeout)
            found = self._same_defect_in(trial)
            smallest = found or smallest
            return found is not None

        is_slow = isinstance(seen, OutOfMemory) or (isinstance(seen, Death) and not self.worker.forks)
        tries = _SHRINK_TRIES_IF_SLOW if is_slow else self.experiment.shrink_tries
        shrink(operator, self.trial.call, shows_defect, tries)
        return smallest

    def _same_defect_in(self, trial: Trial[Observation]) -> Failure | None:
        for rule, defect in self.experiment.judge(trial):
            if rule is self.rule and defect.kind == self.defect.kind:
                return self._replace(defect=defect, trial=trial)
        return None


def failures_in(trial: Trial[Observation], experiment: Experiment, worker: DeviceWorker) -> list[Failure]:
    return [Failure(rule, defect, trial, experiment, worker) for rule, defect in experiment.judge(trial)]


class FailureLog:
    """The failures of one operator, on all devices."""

    def __init__(self) -> None:
        self._simplest: dict[Cause, Failure] = {}
        self._confirmed: dict[Rule, list[Failure]] = {}

    def add(self, failure: Failure) -> None:
        key = Cause(failure.rule, failure.defect.kind)
        known = self._simplest.get(key)
        if known is None or complexity(failure.trial.call) < complexity(known.trial.call):
            self._simplest[key] = failure

    def has(self, *rules: Rule) -> bool:
        """Whether any of these rules has found a defect."""
        return any(logged.rule in rules for logged in self._simplest)

    def confirm(self, timeout: float) -> None:
        """For each rule, keep the first failure that happens again, and any that are combined with it."""
        for rule, failures in self._by_rule().items():
            kept: list[Failure] = []
            for failure in failures:
                is_wanted = not kept or (failure.defect.is_combined and kept[0].defect.is_combined)
                if is_wanted and (confirmed := failure.confirmed(timeout, timeout)):
                    kept.append(confirmed)
            self._confirmed[rule] = kept

    def findings(self) -> list[KernelFinding]:
        """One for each rule. After an interruption, a failure that was not yet confirmed is reported as it was seen."""
        unconfirmed = {rule: failures[:1] for rule, failures in self._by_rule().items()}
        return [_finding(failures) for failures in (unconfirmed | self._confirmed).values() if failures]

    def _by_rule(self) -> dict[Rule, list[Failure]]:
        grouped: dict[Rule, list[Failure]] = {}
        for failure in sorted(self._simplest.values(), key=_most_useful_first):
            if not self._has_any(failure.defect.explained_by):
                grouped.setdefault(failure.rule, []).append(failure)
        return grouped

    def _has_any(self, causes: Iterable[Cause]) -> bool:
        return any(self.has(cause.rule) if cause.kind is None else cause in self._simplest for cause in causes)


def _most_useful_first(failure: Failure) -> tuple[bool, tuple[int, ...]]:
    has_lower_severity = failure.defect.severity is not None
    return has_lower_severity, complexity(failure.trial.call)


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
        device=trial.device,
        call=f"{operator.name.partition('::')[2]}({describe_arguments(trial.arguments)})",
        repro=write_repro(first.worker.library, trial, first.defect.script),
    )
