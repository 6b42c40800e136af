"""The worker process of one device: sends it calls, times each step, and replaces it when it dies."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from schemachk.conform.inputs.outs import make_outs
from schemachk.conform.run import replies
from schemachk.conform.run.experiments import RESULTS_ONLY, Experiment
from schemachk.conform.run.library import LibraryContents, LibraryUnderTest
from schemachk.conform.run.step_clock import StepClock, remove_locks
from schemachk.domain.kernels.observations import FakeOnly, Hung, Observation, ProcessEnded, ResultsOnly, Returned
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipe_source import source_items
from schemachk.domain.kernels.recipes import ArgumentRecipes, CallRecipe
from schemachk.domain.kernels.trial import Trial
from schemachk.probe.kernels import steps
from schemachk.worker import Worker, WorkerLost, start_worker

# These steps get a multiple of the timeout. They import and compile things, and the timeout is meant for the kernel.
_TIMEOUT_FACTORS = {steps.AOT: 10, steps.AUTOGRAD: 3, steps.BACKWARD: 3, steps.INPUTS: 3}
# Until a call of an operator has returned, it may be compiling its kernel.
_FIRST_CALL_FACTOR = 6
_NO_TIMEOUT = float("inf")
_LOCKS = "locks"


class Stopped(Exception):
    """The run was interrupted."""


class DeviceWorker:
    """A process that has the library loaded and runs calls on one device. It starts when it is first needed.

    One thread uses it, but any thread may call `stop`.
    """

    def __init__(self, library: LibraryUnderTest, device: str = "cpu") -> None:
        self.library = library
        self.device = device
        # Whether kernels run in forks of the process. If not, a crash costs the whole process.
        self.forks = True
        self._stack = ExitStack()
        self._worker: Worker | None = None
        self._start_reply: replies.Reply = {}
        self._step_file: Path | None = None
        self._is_stopped = False
        self._has_run_kernels = False
        self._wants_new_fork = False
        self._timeout = _NO_TIMEOUT
        self._has_hung = False
        self._clock: tuple[float, StepClock] | None = None
        # For each operator: the wall time of its first call that returned, which a new process may need again.
        self._start_up_seconds: dict[str, float] = {}

    def start(self) -> Worker:
        """Start the process and load the library, unless that is done."""
        if self._worker is None and not self._is_stopped:
            self._worker = self._stack.enter_context(start_worker(self.library.python))
            self._start_reply = self._ask("host.start", **self.library.start_options())
        if self._worker is None or self._is_stopped:
            raise Stopped
        return self._worker

    def prepare(self) -> Path:
        """Get ready to run kernels, unless that is done. Returns the file in which the probe records its step."""
        folder = self.start().folder
        if self._step_file is None:
            step_file, scratch, locks = folder / "step", folder / "scratch", folder / _LOCKS
            step_file.write_bytes(bytes(steps.RECORD.size))
            scratch.mkdir()
            locks.mkdir()
            paths = {"folder": str(scratch), "step_file": str(step_file), "locks": str(locks)}
            self.forks = self._ask("host.prepare", device=self.device, **paths)
            self._step_file = step_file
        return self._step_file

    @cached_property
    def contents(self) -> LibraryContents:
        self.start()
        return self.library.read_contents(self._start_reply)

    def describe(self, name: str) -> OperatorUnderTest:
        self.start()
        return replies.read_operator(self._ask("registry.describe", name=name), self.contents.examples.get(name, ()))

    def devices_with_kernels(self, names: Sequence[str], devices: Sequence[str]) -> list[str]:
        self.start()
        return list(self._ask("registry.devices_with_kernels", names=names, devices=devices))

    def run(
        self, experiment: Experiment, operator: OperatorUnderTest, calls: Sequence[CallRecipe], timeout: float
    ) -> list[Trial[Observation]]:
        """A trial for each call, up to the first that ends its process. Without forks, only the first call runs."""
        batch = [(call, _in_schema_order(operator, call)) for call in calls]
        if operator.functional is not None and operator.outs and experiment.absent_device:
            batch = [(call, {**arguments, **make_outs(operator, call, {})}) for call, arguments in batch]
        elif operator.functional is not None and operator.outs:
            trials = self._run_batch(RESULTS_ONLY, OperatorUnderTest(operator.functional), batch, timeout)
            batch = [(trial.call, _with_outs(operator, trial)) for trial in trials]
        return self._run_batch(experiment, operator, batch, timeout)

    def rerun(self, experiment: Experiment, trial: Trial[Observation], timeout: float) -> Trial[Observation]:
        """The same call with the same out arguments, so that the functional operator does not run first."""
        return self.rerun_all(experiment, [trial], timeout)[0]

    def rerun_all(
        self, experiment: Experiment, trials: Sequence[Trial[Observation]], timeout: float
    ) -> list[Trial[Observation]]:
        batch = [(trial.call, trial.arguments) for trial in trials]
        return self._run_batch(experiment, trials[0].operator, batch, timeout) if trials else []

    def renew(self, even_without_forks: bool = False) -> None:
        """Make the next call in a process that has run no kernel. Without forks, that takes seconds."""
        self._wants_new_fork = True
        if even_without_forks and self._has_run_kernels and not self.forks:
            self.close()

    def stop(self) -> None:
        self._is_stopped = True

    def close(self) -> None:
        if self._worker is not None:
            self._worker.kill()
        if self._step_file is not None:
            remove_locks(self._step_file.with_name(_LOCKS))
        self._worker, self._step_file, self._has_run_kernels = None, None, False
        self._stack.close()

    def _run_batch(
        self,
        experiment: Experiment,
        operator: OperatorUnderTest,
        batch: Sequence[tuple[CallRecipe, ArgumentRecipes]],
        timeout: float,
    ) -> list[Trial[Observation]]:
        self.prepare()
        requests, device = [], experiment.absent_device or self.device
        for call, arguments in batch if self.forks else batch[:1]:
            inputs = f"{{{', '.join(source_items(arguments, self.device))}}}"
            options = experiment.options(operator, arguments, self.device)
            requests.append((experiment.observer, (operator.name, inputs, call.seed, device), options))
        start_up, began = self._start_up_seconds.get(operator.name), time.monotonic()
        limit = timeout * _FIRST_CALL_FACTOR if start_up is None else timeout + start_up
        observations = self._observe(requests, limit, timeout)
        if start_up is None and any(isinstance(seen, Returned | ResultsOnly | FakeOnly) for seen in observations):
            seconds = 0 if isinstance(observations[-1], Hung) else time.monotonic() - began
            self._start_up_seconds[operator.name] = 2 * seconds
        observed = zip(batch, observations, strict=False)
        return [Trial(operator, call, arguments, self.device, seen) for (call, arguments), seen in observed]

    def _observe(self, requests: Sequence[object], limit: float, timeout: float) -> list[Observation]:
        """A step that takes over `limit` is killed. It is reported as one that exceeded the user's `timeout`."""
        self._timeout, self._has_hung, self._has_run_kernels = limit, False, True
        in_new_fork, self._wants_new_fork = self._wants_new_fork, False
        observations: list[Observation]
        try:
            answers = self._ask("host.run", timeout=_NO_TIMEOUT, requests=requests, in_new_fork=in_new_fork)
        except WorkerLost:
            observations = [replies.read_exit_status(self.start().kill(), self._current_step())]
            is_unusable = True
        else:
            observations = [replies.read_observation(answer, self._current_step) for answer in answers]
            is_unusable = not self.forks and isinstance(observations[-1], ProcessEnded)
        if self._has_hung and isinstance(last := observations[-1], ProcessEnded):
            observations[-1] = Hung(last.step, timeout)
        self._timeout = _NO_TIMEOUT
        if is_unusable:
            self.close()
        elif isinstance(observations[-1], ProcessEnded):
            remove_locks(self.prepare().with_name(_LOCKS))
        return observations

    def _ask(self, function: str, **arguments: Any) -> Any:
        if self._worker is None or self._is_stopped:
            raise Stopped
        return self._worker.call(f"kernels.{function}", watch=self._kill_if_late, **arguments)

    def _kill_if_late(self) -> None:
        if self._is_stopped:
            raise Stopped
        if self._timeout == _NO_TIMEOUT or self._has_hung:
            return
        process, began, step = steps.read(self.prepare().read_bytes())
        if step == steps.IDLE:
            return
        if self._clock is None or self._clock[0] != began:
            self._clock = began, StepClock(process, self.prepare().with_name(_LOCKS))
        elif self._clock[1].has_exceeded(self._timeout * _TIMEOUT_FACTORS.get(step, 1)):
            self._has_hung = True
            # A deadlock may ignore other signals.
            with suppress(ProcessLookupError):
                os.kill(process, getattr(signal, "SIGKILL", signal.SIGTERM))

    def _current_step(self) -> str:
        _, _, step = steps.read(self.prepare().read_bytes())
        return step


def _in_schema_order(operator: OperatorUnderTest, call: CallRecipe) -> ArgumentRecipes:
    return {name: call.arguments[name] for name in operator.arguments if name in call.arguments}


def _with_outs(operator: OperatorUnderTest, functional_trial: Trial[Observation]) -> ArgumentRecipes:
    results = functional_trial.seen.results if isinstance(functional_trial.seen, ResultsOnly) else {}
    return {**functional_trial.arguments, **make_outs(operator, functional_trial.call, results)}
