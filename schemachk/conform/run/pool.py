"""Owns the workers of one run, and spreads operators over them."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import NamedTuple

from schemachk.conform.run.device_run import Budget
from schemachk.conform.run.device_worker import DeviceWorker, Stopped
from schemachk.conform.run.operator_run import check_operator
from schemachk.conform.run.unknown_reasons import INTERRUPTED
from schemachk.results.conform import OperatorResult

# A worker takes seconds to start, and an operator takes less than a second to check.
_OPERATORS_PER_JOB = 4
# Each job has a context in the device's memory.
_JOBS_PER_ACCELERATOR = 4


class PoolResults(NamedTuple):
    results: list[OperatorResult]
    was_interrupted: bool


class WorkerPool:
    """The workers that check the operators in `names`. Close it after use.

    A job has one worker for each device, so that the CPU's worker can go on forking while an accelerator is in use.
    """

    def __init__(self, names: Sequence[str], on_cpu: DeviceWorker, accelerators: Sequence[str], budget: Budget) -> None:
        self.names = names
        self._library = on_cpu.library
        self._accelerators = accelerators
        self._budget = budget
        self._first_job = self._workers_of_job(on_cpu)

    def check(self, name: str) -> OperatorResult:
        """Check one operator, in this thread."""
        return check_operator(name, self._first_job, self._budget)

    def check_all(
        self, names: Sequence[str], jobs: int | None, on_result: Callable[[OperatorResult], None]
    ) -> PoolResults:
        """Check operators in parallel, with a thread for each job, and then end every worker.

        After Ctrl-C, the operators that were not finished are `unknown`.
        """
        waiting = iter(names)
        results = {name: OperatorResult(name, unknown_reason=INTERRUPTED) for name in names}
        lock = threading.Lock()

        def next_name() -> str | None:
            with lock:
                return next(waiting, None)

        def run_job(workers: Sequence[DeviceWorker]) -> None:
            try:
                with suppress(Stopped):
                    workers[0].start()
                    for name in iter(next_name, None):
                        results[name] = check_operator(name, workers, self._budget)
                        with lock:
                            on_result(results[name])
            finally:
                _close(workers)

        more_jobs = self._number_of_jobs(len(names), jobs) - 1
        all_jobs = [self._first_job, *(self._workers_of_job(DeviceWorker(self._library)) for _ in range(more_jobs))]
        was_interrupted = False
        with ThreadPoolExecutor(len(all_jobs)) as threads:
            futures = [threads.submit(run_job, workers) for workers in all_jobs]
            try:
                wait(futures, return_when=FIRST_EXCEPTION)
            except KeyboardInterrupt:
                was_interrupted = True
            finally:
                for workers in all_jobs:
                    for worker in workers:
                        worker.stop()
        for future in futures:
            future.result()
        return PoolResults(list(results.values()), was_interrupted)

    def close(self) -> None:
        _close(self._first_job)

    def _workers_of_job(self, on_cpu: DeviceWorker) -> list[DeviceWorker]:
        return [on_cpu, *(DeviceWorker(self._library, device) for device in self._accelerators)]

    def _number_of_jobs(self, operators: int, requested: int | None) -> int:
        if requested:
            return min(requested, operators)
        most = min(_usable_cores(), _JOBS_PER_ACCELERATOR) if self._accelerators else _usable_cores()
        return min(most, math.ceil(operators / _OPERATORS_PER_JOB))


def _close(workers: Sequence[DeviceWorker]) -> None:
    for worker in workers:
        worker.close()


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
