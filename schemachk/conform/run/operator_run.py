"""Checks one operator on every device, and sums up the result."""

from __future__ import annotations

from collections.abc import Sequence

from schemachk.conform.run import unknown_reasons
from schemachk.conform.run.autograd_key import with_cpu_if_autograd_kernel_runs
from schemachk.conform.run.contract import Contract
from schemachk.conform.run.device_run import Budget, DeviceRun
from schemachk.conform.run.device_worker import DeviceWorker, Stopped
from schemachk.conform.run.failures import FailureLog
from schemachk.conform.run.fake_run import run_fake_only
from schemachk.conform.values.phase import ValueChecks, check_values
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.results.conform import OperatorResult, UnknownReason


def check_operator(name: str, workers: Sequence[DeviceWorker], budget: Budget) -> OperatorResult:
    """`workers` has one worker for each device, the CPU's first."""
    operator = workers[0].describe(name)
    if not any(operator.runs_on(worker.device) for worker in workers):
        operator = with_cpu_if_autograd_kernel_runs(operator, workers[0], budget)
    log = FailureLog(Contract(operator, budget.timeout))
    runs = [DeviceRun(operator, worker, budget, log) for worker in workers if operator.runs_on(worker.device)]
    values, has_run_only_fake = ValueChecks(), False
    try:
        for run in runs:
            run.run(list(runs[0].search.valid))
        if operator.devices and not runs:
            has_run_only_fake = run_fake_only(operator, workers[0], budget, log)
        valid = {worker: run.nonempty_trials for worker in workers for run in runs if run.device == worker.device}
        accepted = {run.device: run.search.valid for run in runs}
        values = check_values(operator, valid, log, budget.calls, budget.timeout, accepted)
        log.confirm(budget.timeout)
    except Stopped:
        reason: UnknownReason | None = unknown_reasons.INTERRUPTED
    else:
        reason = _unexplained_crash(runs, log)
    ran = _devices_that_ran(runs)
    findings = log.findings()
    # A kernel has run if it showed a defect, even if torch then rejected each of its results.
    with_defect = [run.device for run in runs if any(finding.device == run.device for finding in findings)]
    listed = ["meta"] if has_run_only_fake else ran or with_defect
    not_run = [device for device in _devices_with_kernel(operator, runs) if device not in listed]
    # A composite kernel may call operators that a device lacks. But a device's own kernel must accept some call.
    in_vain = [run.search for run in runs if not run.nonempty_trials and (not ran or run.device in operator.devices)]
    if reason is None and (in_vain or not ran):
        reason = unknown_reasons.not_run(operator, in_vain, not_run)
    reason = reason or _too_little_evidence(runs)
    calls = sum(len(run.search.valid) for run in runs)
    return OperatorResult(
        name, calls, tuple(listed), tuple(not_run), findings, reason or values.unknown_reason, values.entries
    )


def _unexplained_crash(runs: Sequence[DeviceRun], log: FailureLog) -> UnknownReason | None:
    if log.has_fault():
        return None
    return next((run.triage.unknown_reason for run in runs if run.triage.unknown_reason), None)


def _too_little_evidence(runs: Sequence[DeviceRun]) -> UnknownReason | None:
    for run in runs:
        if run.nonempty_trials and not run.has_done_work:
            return unknown_reasons.NO_WORK
        if run.was_cut_short:
            return unknown_reasons.cut_short(run.device, len(run.search.valid))
    return None


def _devices_that_ran(runs: Sequence[DeviceRun]) -> list[str]:
    devices = [run.device for run in runs if run.nonempty_trials]
    if devices and any(run.has_run_fake for run in runs):
        devices.append("meta")
    return devices


def _devices_with_kernel(operator: OperatorUnderTest, runs: Sequence[DeviceRun]) -> list[str]:
    devices = [*(run.device for run in runs), *operator.devices]
    if operator.has_fake:
        devices.append("meta")
    return list(dict.fromkeys(devices))
