"""Finds out whether an operator with no CPU kernel runs on the CPU all the same, through its autograd kernel."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice
from random import Random

from schemachk.conform.inputs.initial import first_calls, unsupported_argument
from schemachk.conform.run.device_run import Budget
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.experiments import RESULTS_ONLY
from schemachk.domain.kernels.observations import ResultsOnly
from schemachk.domain.kernels.operator import OperatorUnderTest

_MOST_CALLS = 12


def with_cpu_if_autograd_kernel_runs(
    operator: OperatorUnderTest, on_cpu: DeviceWorker, budget: Budget
) -> OperatorUnderTest:
    """Most autograd kernels hand the call on to a device's kernel. Some call other operators, which the CPU has."""
    if "Autograd" not in operator.keys:
        return operator
    calls = [operator.without_outs(example) for example in operator.examples]
    if not calls and unsupported_argument(operator) is None:
        calls = list(islice(first_calls(operator, Random(budget.seed)), _MOST_CALLS))
    # A call with no tensor is not sent to a device by its arguments, and an empty one may return early.
    calls = [call for call in calls if call.largest][:_MOST_CALLS]
    on_cpu.renew()
    trials = on_cpu.run(RESULTS_ONLY, operator, calls, budget.timeout) if calls else []
    if any(isinstance(trial.seen, ResultsOnly) for trial in trials):
        return replace(operator, devices=["cpu", *operator.devices])
    return operator
