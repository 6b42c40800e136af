"""Runs the checks of values that the user asked for, on one operator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from schemachk.conform.calls_file.document import Entry
from schemachk.conform.inputs.edits import main_tensor
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.failures import FailureLog
from schemachk.conform.values.calls import calls_to_check
from schemachk.conform.values.reference import check_reference
from schemachk.conform.values.replay import replay_calls
from schemachk.conform.values.saving import save_calls
from schemachk.domain.kernels.observations import Returned
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CallRecipe
from schemachk.domain.kernels.trial import Trial
from schemachk.results.conform import UnknownReason


class ValueChecks(NamedTuple):
    """`entries` are the calls for `--save`. `unknown_reason` is set if something that was asked for was not done."""

    entries: Sequence[Entry] = ()
    unknown_reason: UnknownReason | None = None


def check_values(
    operator: OperatorUnderTest,
    valid: Mapping[DeviceWorker, Sequence[Trial[Returned]]],
    log: FailureLog,
    calls: int,
    timeout: float,
    accepted: Mapping[str, Sequence[CallRecipe]] = {},
) -> ValueChecks:
    """`valid` has the calls with elements that are inside the contract, for the worker of each device with a kernel.

    `accepted` has all calls that returned, by device.
    """
    entries: list[Entry] = []
    reasons: list[UnknownReason | None] = []
    for worker, trials in valid.items():
        if trials and operator.name in worker.contents.references:
            reasons.append(check_reference(operator, worker, calls_to_check(trials), log, timeout))
        if trials and worker.library.saves_calls:
            empty = [call for call in accepted.get(worker.device, ()) if not main_tensor(call).size]
            saved, reason = save_calls(operator, worker, [*calls_to_check(trials), *empty], calls, timeout)
            entries += saved
            reasons.append(reason)
    if valid:
        reasons.append(replay_calls(operator, list(valid), log, timeout))
    return ValueChecks(entries, next(filter(None, reasons), None))
