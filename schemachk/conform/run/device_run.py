"""Checks one operator on one device: first many plain calls, then gradients and AOT dispatch on a few of them."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

from schemachk.conform.inputs.edits import main_tensor, with_dtype
from schemachk.conform.inputs.search import InputSearch
from schemachk.conform.run import experiments
from schemachk.conform.run.crash_triage import CrashTriage
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.experiments import Experiment
from schemachk.conform.run.failures import Failure, FailureLog, failures_in
from schemachk.domain.kernels.observations import (
    Death,
    DeviceAssert,
    DeviceFault,
    FakeReturned,
    NotTried,
    Observation,
    OutOfMemory,
    Refused,
    Returned,
)
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CONTIGUOUS, CallRecipe, TensorRecipe, argument_of
from schemachk.domain.kernels.trial import Trial
from schemachk.domain.kernels.values import tensors_among
from schemachk.rules.kernels.aot import RULES_THAT_BREAK_TRACING, aot_error, aot_unsupported
from schemachk.rules.kernels.autograd import autograd_missing, gradient_wrong
from schemachk.rules.kernels.defect import Cause
from schemachk.rules.kernels.fakes import fake_kernel_ran
from schemachk.rules.kernels.rule_sets import CLAIMS

_BATCH_SIZE = 12
_TRIES_FOR_FIRST_CALL = 300
_TRIES_PER_CALL = 5
_SECONDS = 120
_CALLS_TO_DISPROVE_CLAIM = 10
_CALLS_PER_GRADIENT_CHECK = 25
_CALLS_PER_TRACE = 60
_LARGEST_PLAIN_TENSOR = 128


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
        # The valid calls that had elements to work on.
        self.nonempty_trials: list[Trial[Returned]] = []
        self.has_run_fake = False
        self._operator = operator
        self._worker = worker
        self._budget = budget
        self._log = log
        self._shown_claims: set[Cause] = set()
        self._unshown_claims: list[Failure] = []

    def run(self, known_calls: Iterable[CallRecipe]) -> None:
        """`known_calls` are those that another device accepted. They are tried first."""
        self._worker.renew()
        self.search.begin_with(known_calls)
        self._make_calls()
        self._log_false_claims()
        # What follows is slow, so it gets only a few calls.
        plain = _one_of_each_form(filter(_is_plain, self.nonempty_trials)) or self.nonempty_trials[:1]
        self._check_gradients([trial.call for trial in plain if _is_differentiable(trial)])
        self._check_tracing([t for t in plain if isinstance(t.seen.fake, FakeReturned) and t.seen.inputs])

    def _make_calls(self) -> None:
        wanted, search = self._budget.calls, self.search
        # A slow kernel gets fewer calls.
        deadline = time.monotonic() + max(_SECONDS, 4 * self._budget.timeout, wanted / 10)
        pending: list[CallRecipe] = []
        tries_left = _TRIES_FOR_FIRST_CALL + 3 * wanted
        while tries_left > 0 and not self.triage.has_too_many_deaths and time.monotonic() < deadline:
            had_valid_call = search.base is not None
            if had_valid_call and len(search.valid) >= wanted:
                return
            # Until a call is valid, batches are small, so that each refusal can guide the next call.
            size = _BATCH_SIZE if had_valid_call else min(1 + search.refusals.total() // 4, _BATCH_SIZE)
            pending = pending or search.propose(size)
            if not pending:
                return
            trials = self._run(experiments.CALL, pending[: max(1, wanted - len(search.valid))])
            del pending[: len(trials)]
            for trial in trials:
                self._learn_from(trial)
            if search.base is not None and not had_valid_call:
                tries_left = _TRIES_PER_CALL * wanted
            else:
                tries_left -= len(trials)

    def _run(self, experiment: Experiment, calls: Sequence[CallRecipe]) -> list[Trial[Observation]]:
        """Run the calls, apply the rules, and log what they find."""
        self._worker.prepare()
        began = time.monotonic()
        trials = self._worker.run(experiment, self._operator, calls, self.triage.next_timeout)
        self.triage.review(experiment, trials, time.monotonic() - began)
        for trial in trials:
            if not isinstance(trial.seen, Death):
                for failure in failures_in(trial, experiment, self._worker):
                    self._log.add(failure)
        return trials

    def _learn_from(self, trial: Trial[Observation]) -> None:
        seen = trial.seen
        if isinstance(seen, Returned):
            self._learn_from_valid_call(trial.narrowed(seen))
        elif isinstance(seen, Refused):
            self.search.refused(trial.call, seen.error, seen.lines)
        elif isinstance(seen, NotTried | DeviceAssert | DeviceFault | OutOfMemory):
            self.search.refused(trial.call, seen.error, ())

    def _learn_from_valid_call(self, trial: Trial[Returned]) -> None:
        has_elements = _has_elements(trial)
        self.search.accepted(trial.call, has_elements)
        if has_elements:
            self.nonempty_trials.append(trial)
        if fake_kernel_ran(trial):
            self.has_run_fake = True
        for rule, claim in CLAIMS.apply(trial):
            if claim.is_shown:
                self._shown_claims.add(Cause(rule, claim.defect.kind))
            elif has_elements:
                self._unshown_claims.append(Failure(rule, claim.defect, trial, experiments.CLAIM, self._worker))

    def _log_false_claims(self) -> None:
        if len(self.nonempty_trials) >= _CALLS_TO_DISPROVE_CLAIM:
            for failure in self._unshown_claims:
                if Cause(failure.rule, failure.defect.kind) not in self._shown_claims:
                    self._log.add(failure)

    def _check_gradients(self, calls: Sequence[CallRecipe]) -> None:
        if self._operator.has_autograd_kernel:
            takes_double = any(main_tensor(trial.call).dtype == "float64" for trial in self.nonempty_trials)
            for call in calls[: 2 + self._budget.calls // _CALLS_PER_GRADIENT_CHECK]:
                self._run(experiments.GRADIENTS, [with_dtype(call, "float32", "float64") if takes_double else call])
        elif calls and not self._operator.is_decomposed:
            self._run(experiments.AUTOGRAD_GRAPH, calls[:1])

    def _check_tracing(self, trials: Sequence[Trial[Returned]]) -> None:
        """Dynamic shapes come first, because they ask more of a kernel."""
        has_gradients = self._operator.has_autograd_kernel and not self._log.has(autograd_missing, gradient_wrong)
        traces = [(trial, dynamic) for trial in trials for dynamic in (True, False)]
        for trial, dynamic in traces[: 1 + self._budget.calls // _CALLS_PER_TRACE]:
            if self._log.has(*RULES_THAT_BREAK_TRACING, aot_unsupported, aot_error):
                return
            self._run(experiments.tracing(dynamic, has_gradients and _is_differentiable(trial)), [trial.call])


def _has_elements(trial: Trial[Returned]) -> bool:
    """Whether the kernel had work to do. An out argument may be empty, and so may a tensor that means "absent"."""
    tensors = trial.call.tensors().items()
    sizes = [tensor.size for path, tensor in tensors if argument_of(path) not in trial.operator.declared_outs]
    if all(sizes):
        return True
    return sizes[0] > 0 and any(not result.is_empty for result in tensors_among(trial.seen.results).values())


def _is_plain(trial: Trial[Returned]) -> bool:
    """Whether its tensors are small, and its floats are precise and ordinary enough for finite differences."""
    for tensor in trial.call.tensors().values():
        is_ordinary = tensor.dtype in ("float32", "float64") and tensor.fill in ("normal", "unit")
        if not 0 < tensor.size <= _LARGEST_PLAIN_TENSOR or (tensor.is_inexact and not is_ordinary):
            return False
    return trial.call.out == CONTIGUOUS


def _is_differentiable(trial: Trial[Returned]) -> bool:
    takes_floats = any("float" in tensor.before.dtype for tensor in trial.seen.inputs.values())
    gives_floats = any("float" in tensor.dtype for tensor in tensors_among(trial.seen.results).values())
    return takes_floats and gives_floats and not trial.operator.declared_outs


def _one_of_each_form(trials: Iterable[Trial[Returned]]) -> list[Trial[Returned]]:
    """The first trial for each combination of shapes and other arguments."""
    firsts: dict[str, Trial[Returned]] = {}
    for trial in trials:
        form = trial.call.with_tensors(lambda _, tensor: TensorRecipe(tensor.shape))
        firsts.setdefault(repr(form.arguments), trial)
    return list(firsts.values())
