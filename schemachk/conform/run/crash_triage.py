"""Finds out which call is to blame when a process crashes or hangs."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence

from schemachk.conform.run import unknown_reasons
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.experiments import CALL, FAKE_ALONE, KERNEL_ALONE, Experiment
from schemachk.conform.run.failures import FailureLog, failures_in
from schemachk.domain.kernels.observations import Death, Hung, Observation, OutOfMemory, ProcessEnded
from schemachk.domain.kernels.recipes import CallRecipe
from schemachk.domain.kernels.trial import Trial
from schemachk.probe.kernels import steps
from schemachk.results.conform import UnknownReason
from schemachk.rules.kernels.crashes import crash, hang

_RECENT_CALLS = 24
_SHORTEST_TIMEOUT = 0.25
# Each death costs a fork, or without forks a whole worker. So their number is limited.
_FEWEST_DEATHS_ALLOWED = 6
_CALLS_PER_DEATH = 12
# Running out of memory takes longer than other deaths.
_DEATHS_PER_OUT_OF_MEMORY = 2


class CrashTriage:
    """The crashes and hangs of one operator on one device. Each is logged only after one call alone repeats it."""

    def __init__(self, worker: DeviceWorker, log: FailureLog, timeout: float, calls: int) -> None:
        # Set by a crash that no call repeats.
        self.unknown_reason: UnknownReason | None = None
        self._worker = worker
        self._log = log
        self._timeout = timeout
        self._recent: deque[CallRecipe] = deque(maxlen=_RECENT_CALLS)
        self._deaths = 0
        self._deaths_allowed_with_forks = max(_FEWEST_DEATHS_ALLOWED, calls // _CALLS_PER_DEATH)
        self._slowest_batch = 0.0

    @property
    def has_too_many_deaths(self) -> bool:
        return self._deaths >= (self._deaths_allowed_with_forks if self._worker.forks else _FEWEST_DEATHS_ALLOWED)

    @property
    def next_timeout(self) -> float:
        """Once a hang is confirmed, there is no need to wait in full for other calls that hang."""
        return self._short_timeout if self._log.has(hang) else self._timeout

    def review(self, experiment: Experiment, trials: Sequence[Trial[Observation]], seconds: float) -> None:
        """Remember a batch that took `seconds`. If it ended its process, find the call that is to blame."""
        last = trials[-1]
        if experiment is CALL and not isinstance(last.seen, Hung):
            self._slowest_batch = max(self._slowest_batch, seconds)
        self._recent.extend(trial.call for trial in trials)
        if not isinstance(last.seen, ProcessEnded):
            return
        self._deaths += _DEATHS_PER_OUT_OF_MEMORY if isinstance(last.seen, OutOfMemory) else 1
        if isinstance(last.seen, Hung):
            if not self._log.has(hang):
                self._confirm(_only_step(experiment, last.seen), last)
        elif isinstance(last.seen, Death) and not self._log.has(crash):
            self._find_crashing_call(experiment, last.narrowed(last.seen))
        self._recent.clear()

    @property
    def _short_timeout(self) -> float:
        return min(self._timeout, max(_SHORTEST_TIMEOUT, 3 * self._slowest_batch))

    def _find_crashing_call(self, experiment: Experiment, trial: Trial[Death]) -> None:
        for replay, again in self._replays(experiment, trial):
            if isinstance(again.seen, Death) and self._confirm(replay, again):
                return
        # A functional operator that crashes gets its own finding.
        if trial.seen.step != steps.REFERENCE or trial.operator.functional is None:
            _, defect = next(experiment.judge(trial))
            self.unknown_reason = unknown_reasons.unrepeatable_crash(defect.message)

    def _replays(self, experiment: Experiment, trial: Trial[Death]) -> Iterator[tuple[Experiment, Trial[Observation]]]:
        """A write out of bounds kills whatever runs next. So try the kernel, the step that died, then earlier calls."""
        for replay in dict.fromkeys((KERNEL_ALONE, _only_step(experiment, trial.seen))):
            self._worker.renew()
            yield replay, self._worker.rerun(replay, trial, self._timeout)
        suspects = list(self._recent)[:-1] if self._worker.forks else []
        while suspects:
            self._worker.renew()
            trials = self._worker.run(KERNEL_ALONE, trial.operator, suspects, self._timeout)
            del suspects[: len(trials)]
            yield KERNEL_ALONE, trials[-1]

    def _confirm(self, experiment: Experiment, trial: Trial[Observation]) -> bool:
        """Log each defect of a death that happens again. Returns whether there was one."""
        failures = failures_in(trial, experiment, self._worker)
        confirmed = [again for failure in failures if (again := failure.confirmed(self._timeout, self._short_timeout))]
        for failure in confirmed:
            self._log.add(failure)
        return bool(confirmed)


def _only_step(experiment: Experiment, death: Death) -> Experiment:
    """The experiment that runs only the step that died, as the script of the finding will."""
    if experiment is not CALL:
        return experiment
    return FAKE_ALONE if death.step == steps.FAKE else KERNEL_ALONE
