"""Checks one operator on one device: first many plain calls, then the slower checks on a few of them."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

from schemachk.conform.inputs.search import InputSearch
from schemachk.conform.run import experiments
from schemachk.conform.run.claims import ClaimTally
from schemachk.conform.run.crash_triage import CrashTriage
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.experiments import Experiment
from schemachk.conform.run.failures import FailureLog, failures_in
from schemachk.conform.run.slow_checks import SlowChecks
from schemachk.domain.kernels.memory import count_elements
from schemachk.domain.kernels.observations import (
    Death,
    DeviceAssert,
    DeviceFault,
    LaunchFailed,
    NotTried,
    Observation,
    OutOfMemory,
    ProcessEnded,
    Refused,
    Returned,
)
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CallRecipe, argument_of
from schemachk.domain.kernels.trial import Trial
from schemachk.domain.kernels.values import tensors_among
from schemachk.rules.kernels.fakes import fake_kernel_ran
from schemachk.rules.kernels.layouts import layout_dependent
from schemachk.rules.kernels.memory import did_work, is_faulty

_BATCH_SIZE = 12
_TRIES_FOR_FIRST_CALL = 300
# After the first valid call. The fixed part lets a small budget get past a kernel that refuses most calls.
_TRIES_PER_CALL, _SPARE_TRIES = 2, 250
_SECONDS = 120
# The share of the calls that must be made before deaths end the search. With forks, many more deaths are allowed.
_ENOUGH_WITH_FORKS, _ENOUGH_WITHOUT_FORKS = 0.1, 0.5
# Variations are often malformed. They may use this share of the deaths, and the rest is kept for the large calls.
_DEATHS_FOR_VARIATIONS = 0.6
# Once large calls have taken the kernel this much CPU time, they get smaller.
_SECONDS_FOR_LARGE_CALLS = 0.3
# After a call that gives this many elements or tensors, no call is larger.
_LARGE_RESULT, _MANY_RESULTS = 1 << 18, 256
_ALWAYS_SMALL = 512


class Budget(NamedTuple):
    """`calls` is how many valid calls to make on each device. `timeout` is the seconds that one may take."""

    calls: int
    seed: int
    timeout: float


class DeviceRun:
    """The calls of one operator on one device. Their failures go to a log that all devices share."""

    def __init__(self, operator: OperatorUnderTest, worker: DeviceWorker, budget: Budget, log: FailureLog) -> None:
        self.device = worker.device
        self.search = InputSearch(operator, Random(f"{budget.seed}/{operator.name}"), budget.calls)
        self.triage = CrashTriage(worker, log, budget.timeout, budget.calls)
        self.search.is_avoided = self.triage.is_likely_fatal
        # The valid calls that had elements to work on. Once the search is over, only those inside the contract.
        self.nonempty_trials: list[Trial[Returned]] = []
        self.has_run_fake = False
        self.has_done_work = False
        # Whether deaths ended the search before it had made enough calls.
        self.was_cut_short = False
        self._operator = operator
        self._worker = worker
        self._budget = budget
        self._log = log
        self._evidence = log.contract.evidence
        self._claims = ClaimTally(worker)
        self._seconds_on_large_calls = 0.0

    def run(self, known_calls: Iterable[CallRecipe]) -> None:
        """`known_calls` are those that another device accepted. They are tried first."""
        self._worker.renew()
        self.search.begin_with(known_calls)
        self._make_calls()
        enough = self._budget.calls * (_ENOUGH_WITH_FORKS if self._worker.forks else _ENOUGH_WITHOUT_FORKS)
        self.was_cut_short = self.triage.deaths_used >= 1 and len(self.search.valid) < enough
        self._log_claims()
        self.nonempty_trials = [trial for trial in self.nonempty_trials if self._is_inside(trial)]
        sound = [trial for trial in self.nonempty_trials if not is_faulty(trial)]
        SlowChecks(self._operator, self._worker, self._run, self._log, self._budget.calls).run(
            sound, self._budget.timeout
        )
        self.triage.investigate()

    def _make_calls(self) -> None:
        search = self.search
        wanted = max(self._budget.calls, len(search.examples))
        # A slow kernel gets fewer calls.
        deadline = time.monotonic() + max(_SECONDS, 4 * self._budget.timeout, wanted / 10)
        pending: list[CallRecipe] = []
        tries_left = _TRIES_FOR_FIRST_CALL + 3 * wanted
        while tries_left > 0 and self.triage.deaths_used < 1 and time.monotonic() < deadline:
            had_valid_call = search.base is not None
            if had_valid_call and len(search.valid) >= wanted:
                return
            # Until a call is valid, batches are small, so that each refusal can guide the next call.
            size = _BATCH_SIZE if had_valid_call else min(1 + search.obstacles.total // 4, _BATCH_SIZE)
            search.must_move_on = self.triage.deaths_used > _DEATHS_FOR_VARIATIONS
            pending = pending or search.propose(size)
            if not pending:
                return
            trials = self._run(experiments.CALL, pending[: max(1, wanted - len(search.valid))])
            pending = [
                call for call in pending[len(trials) :] if call in search.examples or not search.is_avoided(call)
            ]
            pending[:0] = self.triage.calls_to_retry()
            for trial in trials:
                self._learn_from(trial)
            if search.base is not None and not had_valid_call:
                tries_left = _TRIES_PER_CALL * wanted + _SPARE_TRIES
            else:
                tries_left -= len(trials)

    def _run(self, experiment: Experiment, calls: Sequence[CallRecipe]) -> list[Trial[Observation]]:
        """Run the calls, apply the rules, and log what they find."""
        if self._operator.skipped_steps != self.triage.skipped_steps:
            self._operator = replace(self._operator, skipped_steps=self.triage.skipped_steps)
        trials = self._worker.run(experiment, self._operator, calls, self.triage.next_timeout)
        self.triage.review(experiment, trials)
        for trial in trials:
            if not isinstance(trial.seen, Death):
                for failure in failures_in(trial, experiment, self._worker):
                    self._log.add(failure)
                    # A call with other shapes may yet turn out to be malformed.
                    if failure.rule is layout_dependent and self.search.has_shapes_of_base(trial.call):
                        self._operator = replace(self._operator, is_layout_dependent=True)
        return trials

    def _learn_from(self, trial: Trial[Observation]) -> None:
        seen = trial.seen
        if isinstance(seen, ProcessEnded) or (isinstance(seen, Returned) and is_faulty(trial.narrowed(seen))):
            self.search.went_wrong(trial.call)
        if isinstance(seen, Returned):
            self._learn_from_returned_call(trial.narrowed(seen))
        elif isinstance(seen, Refused):
            self.search.refused(trial.call, seen.error, seen.lines)
        elif isinstance(seen, NotTried | DeviceAssert | DeviceFault | OutOfMemory | LaunchFailed):
            self.search.refused(trial.call, seen.error, ())
        if self.triage.is_only_too_large(trial):
            self.search.largest = trial.call.largest // 2

    def _learn_from_returned_call(self, trial: Trial[Returned]) -> None:
        self.has_run_fake |= fake_kernel_ran(trial)
        has_work, has_fault = did_work(trial), is_faulty(trial)
        if has_fault:
            self._evidence.note_faulty(trial.call)
        if refusal := self._log.contract.refusal_by_fake(trial, self._worker):
            self.search.refused(trial.call, refusal, ())
            return
        has_elements = _has_elements(trial)
        if has_work and not has_fault:
            self._evidence.note_sound(trial.call)
        self.search.accepted(trial.call, has_elements, is_sound=has_work and not has_fault)
        self._claims.add(trial, has_elements)
        if has_elements:
            self.nonempty_trials.append(trial)
            self.has_done_work |= has_work
        if trial.call.largest > _ALWAYS_SMALL:
            self._limit_size_after(trial)

    def _limit_size_after(self, trial: Trial[Returned]) -> None:
        self._seconds_on_large_calls += trial.seen.seconds
        largest_result = max(map(count_elements, tensors_among(trial.seen.results).values()), default=0)
        if self._seconds_on_large_calls > _SECONDS_FOR_LARGE_CALLS:
            self.search.largest = min(self.search.largest, max(_ALWAYS_SMALL, trial.call.largest // 2))
        elif largest_result > _LARGE_RESULT or len(trial.seen.results) > _MANY_RESULTS:
            self.search.largest = min(self.search.largest, trial.call.largest)

    def _log_claims(self) -> None:
        # A kernel that never wrote anything may have refused every call by logging.
        if self.has_done_work or self._operator.examples:
            for failure in self._claims.false_claims():
                self._log.add(failure)
        for failure in self._claims.broken_habits():
            self._evidence.note_faulty(failure.trial.call)
            self._log.add(failure)

    def _is_inside(self, trial: Trial[Returned]) -> bool:
        return self._evidence.oddity(trial.call, is_faulty(trial)) is None


def _has_elements(trial: Trial[Returned]) -> bool:
    """Whether the kernel had work to do. An out argument may be empty, and so may a tensor that means "absent"."""
    tensors = trial.call.tensors().items()
    sizes = [tensor.size for path, tensor in tensors if argument_of(path) not in trial.operator.declared_outs]
    if all(sizes):
        return True
    has_result = any(not result.is_empty for result in tensors_among(trial.seen.results).values())
    has_written = any(tensor.is_written for tensor in trial.seen.inputs.values())
    return (sizes[0] > 0 or trial.call in trial.operator.examples) and (has_result or has_written)
