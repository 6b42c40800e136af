"""Checks the fake kernel of an operator whose device is absent."""

from __future__ import annotations

from random import Random

from schemachk.conform.inputs.search import InputSearch
from schemachk.conform.run import experiments
from schemachk.conform.run.device_run import Budget
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.failures import FailureLog, failures_in
from schemachk.domain.kernels.observations import Death, FakeOnly, FakeRaised, FakeReturned
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.rules.kernels.fakes import meta_missing

# With no kernel to compare with, few calls show all that can be seen.
_MOST_CALLS = 40
_TRIES_PER_CALL = 4
_BATCH_SIZE = 4


def run_fake_only(operator: OperatorUnderTest, worker: DeviceWorker, budget: Budget, log: FailureLog) -> bool:
    """Call it on fake tensors of its first device, in the CPU's worker. Returns whether any such call returned."""
    wanted = min(budget.calls, _MOST_CALLS)
    search = InputSearch(operator, Random(f"{budget.seed}/{operator.name}"), wanted)
    experiment = experiments.fake_on(operator.devices[0])
    worker.renew()
    for _ in range(len(operator.examples) + wanted * _TRIES_PER_CALL // _BATCH_SIZE):
        calls = search.propose(_BATCH_SIZE)
        if not calls or len(search.valid) >= wanted + len(operator.examples) or log.has(meta_missing):
            break
        for trial in worker.run(experiment, operator, calls, budget.timeout):
            for failure in failures_in(trial, experiment, worker):
                log.add(failure)
            if isinstance(trial.seen, Death):
                return bool(search.valid)
            fake = trial.seen.fake if isinstance(trial.seen, FakeOnly) else None
            if isinstance(fake, FakeReturned):
                search.accepted(trial.call, all(tensor.size for tensor in trial.call.tensors().values()))
            elif isinstance(fake, FakeRaised):
                search.refused(trial.call, fake.error, ())
    return bool(search.valid)
