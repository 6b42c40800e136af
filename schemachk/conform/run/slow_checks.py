"""The checks that cost too much for every call: guard pages, state between calls, gradients and AOT dispatch."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence

from schemachk.conform.inputs.edits import main_tensor, with_dtype
from schemachk.conform.run import experiments
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.experiments import Experiment
from schemachk.conform.run.failures import FailureLog
from schemachk.conform.run.history import HistoryCheck
from schemachk.domain.kernels.observations import FakeReturned, Observation, ProcessEnded, Returned
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CONTIGUOUS, CallRecipe, TensorRecipe, repeated_tensors
from schemachk.domain.kernels.trial import Trial
from schemachk.domain.kernels.values import tensors_among
from schemachk.rules.kernels.aot import RULES_THAT_BREAK_TRACING, aot_error, aot_unsupported
from schemachk.rules.kernels.autograd import autograd_missing, gradient_wrong
from schemachk.rules.kernels.layouts import layout_dependent
from schemachk.rules.kernels.state import state_kept

_CALLS_PER_GUARDED_CALL = 20
_CALLS_PER_UPDATE = 50
_CALLS_PER_CHECKSUM = 8
_CALLS_PER_GRADIENT_CHECK = 25
_CALLS_PER_TRACE = 200
_LARGEST_PLAIN_TENSOR = 128

Run = Callable[[Experiment, Sequence[CallRecipe]], list[Trial[Observation]]]


class SlowChecks:
    """`run` runs calls and logs what they find. `calls` is the budget of plain calls, of which each gets a share."""

    def __init__(
        self, operator: OperatorUnderTest, worker: DeviceWorker, run: Run, log: FailureLog, calls: int
    ) -> None:
        self._operator = operator
        self._worker = worker
        self._run = run
        self._log = log
        self._calls = calls

    def run(self, trials: Sequence[Trial[Returned]], timeout: float) -> None:
        """`trials` are inside the contract, and stayed in bounds."""
        # On strided input, a kernel that ignores strides would fail these checks too, for that same reason.
        if self._log.has(layout_dependent):
            trials = [trial for trial in trials if _is_dense(trial)]
        ordinary = [trial for trial in trials if _is_ordinary(trial)]
        self._check_guard_pages(ordinary)
        self._check_updates([trial for trial in ordinary if _is_repeatable(trial)])
        plain = _one_of_each_form(filter(_is_plain, trials)) or list(trials[:1])
        # A kernel that does not check its indices and offsets also accepts ones that do not belong together.
        if self._log.contract.evidence.is_unchecked():
            plain = [trial for trial in plain if _has_integers_of_example(trial)] or plain
        takes_double = any(main_tensor(trial.call).dtype == "float64" for trial in trials)
        self._check_gradients([trial.call for trial in plain if _is_differentiable(trial)], takes_double)
        self._check_tracing([t for t in plain if isinstance(t.seen.fake, FakeReturned) and t.seen.inputs])
        # It takes new processes, so only where they are cheap.
        if self._worker.forks and not self._operator.is_random and not self._log.has(state_kept):
            repeatable = [trial for trial in ordinary if _is_repeatable(trial)]
            for failure in HistoryCheck(self._worker, timeout).failures(
                repeatable[: 2 + self._calls // _CALLS_PER_CHECKSUM]
            ):
                self._log.add(failure)

    def _check_guard_pages(self, trials: Sequence[Trial[Returned]]) -> None:
        if self._worker.device == "cpu" and os.name == "posix":
            dense = [trial for trial in trials if _is_dense(trial)]
            self._run_until_death(experiments.GUARDED, _spread(dense, 2 + self._calls // _CALLS_PER_GUARDED_CALL))

    def _check_updates(self, trials: Sequence[Trial[Returned]]) -> None:
        # The copies that it compares with are dense, and a kernel may depend on that.
        dense = [trial for trial in trials if _is_dense(trial)] or list(trials[:1])
        writable = [t for t in dense if not any(each.is_overlapping for each in t.call.tensors().values())]
        self._run_until_death(experiments.UPDATE, _spread(writable, 2 + self._calls // _CALLS_PER_UPDATE))

    def _run_until_death(self, experiment: Experiment, calls: list[CallRecipe]) -> None:
        while calls:
            trials = self._run(experiment, calls)
            calls = [] if isinstance(trials[-1].seen, ProcessEnded) else calls[len(trials) :]

    def _check_gradients(self, calls: Sequence[CallRecipe], takes_double: bool) -> None:
        if self._operator.has_autograd_kernel:
            for call in calls[: 2 + self._calls // _CALLS_PER_GRADIENT_CHECK]:
                self._run(experiments.GRADIENTS, [with_dtype(call, "float32", "float64") if takes_double else call])
        elif calls and not self._operator.is_decomposed:
            self._run(experiments.AUTOGRAD_GRAPH, calls[:1])

    def _check_tracing(self, trials: Sequence[Trial[Returned]]) -> None:
        """Dynamic shapes come first, because they ask more of a kernel."""
        has_gradients = self._operator.has_autograd_kernel and not self._log.has(autograd_missing, gradient_wrong)
        traces = [(trial, dynamic) for trial in trials for dynamic in (True, False)]
        for trial, dynamic in traces[: 1 + (self._calls + 140) // _CALLS_PER_TRACE]:
            if self._log.has(*RULES_THAT_BREAK_TRACING, aot_unsupported, aot_error):
                return
            self._run(experiments.tracing(dynamic, has_gradients and _is_differentiable(trial)), [trial.call])


def _spread(trials: Sequence[Trial[Returned]], number: int) -> list[CallRecipe]:
    """The first call, and others at even steps, so that large ones are among them."""
    return [trial.call for trial in trials[:: max(1, len(trials) // number)]]


def _is_ordinary(trial: Trial[Returned]) -> bool:
    tensors = trial.call.tensors().values()
    return all(each.is_ordinary for each in tensors) and not _has_repeats(trial)


def _is_dense(trial: Trial[Returned]) -> bool:
    return all(tensor.actual_layout == CONTIGUOUS for tensor in trial.call.tensors().values())


def _has_integers_of_example(trial: Trial[Returned]) -> bool:
    integers = (tensor for tensor in trial.call.tensors().values() if not tensor.is_inexact)
    return all(tensor.elements is not None and tensor.elements_shape is None for tensor in integers)


def _has_repeats(trial: Trial[Returned]) -> bool:
    return bool(repeated_tensors(trial.arguments))


def _is_repeatable(trial: Trial[Returned]) -> bool:
    """Whether nothing but its arguments should decide its results."""
    return not trial.seen.memory.dependences and not trial.call.has_objects


def _is_plain(trial: Trial[Returned]) -> bool:
    """Whether its tensors are small, and its floats are precise and ordinary enough for finite differences."""
    for tensor in trial.call.tensors().values():
        is_ordinary = tensor.dtype in ("float32", "float64") and tensor.fill in ("normal", "unit")
        if not 0 < tensor.size <= _LARGEST_PLAIN_TENSOR or (tensor.is_inexact and not is_ordinary):
            return False
    return trial.call.out == CONTIGUOUS and not _has_repeats(trial)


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
