"""Checks an operator against its function in the `--reference` file."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence

from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.experiments import Experiment
from schemachk.conform.run.failures import FailureLog, failures_in
from schemachk.conform.values.calls import run_all
from schemachk.domain.kernels.observations import NotTried, Observation
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CallRecipe
from schemachk.domain.kernels.saved_calls import Compared
from schemachk.domain.kernels.trial import Trial
from schemachk.results.conform import UnknownReason
from schemachk.rule import Rule
from schemachk.rules.kernels.defect import Defect
from schemachk.rules.kernels.expected_values import REFERENCE_CHECKS, ReferenceCheck

_SHRINK_TRIES = 40


def check_reference(
    operator: OperatorUnderTest, worker: DeviceWorker, calls: Sequence[CallRecipe], log: FailureLog, timeout: float
) -> UnknownReason | None:
    """Logs the first mismatch. Returns a reason if no call could be compared."""
    file = os.path.abspath(worker.library.reference or "")

    def judge(trial: Trial[Observation]) -> Iterator[tuple[Rule, Defect]]:
        if isinstance(trial.seen, Compared):
            yield from REFERENCE_CHECKS.apply(ReferenceCheck(trial.seen, operator.name, file))

    experiment = Experiment("reference", _SHRINK_TRIES, judge=judge)
    obstacles: Counter[str | None] = Counter()
    for trial in run_all(experiment, operator, worker, calls, timeout):
        obstacles[describe_obstacle(trial.seen)] += 1
        if failures := failures_in(trial, experiment, worker):
            log.add(failures[0])
            break
    if None in obstacles:
        return None
    reason = f"no call could be compared with its reference, as {obstacles.most_common(1)[0][0]}"
    return UnknownReason(reason, "correct the function in the `--reference` file, or remove it")


def describe_obstacle(seen: Observation) -> str | None:
    """Why a call was not compared, or None if it was."""
    if isinstance(seen, Compared):
        return seen.obstacle
    return f"it raises {seen.error}" if isinstance(seen, NotTried) else "the call crashes or hangs"
