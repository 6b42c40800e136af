"""Makes the calls of the `--against` file again, and checks them against their saved results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from schemachk.conform.inputs.shrink import complexity
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.experiments import Experiment
from schemachk.conform.run.failures import FailureLog, failures_in
from schemachk.domain.kernels.observations import NotTried, Observation, ProcessEnded, Survived
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CallRecipe
from schemachk.domain.kernels.saved_calls import Compared, SavedCall
from schemachk.domain.kernels.trial import Trial
from schemachk.results.conform import UnknownReason
from schemachk.rule import Rule
from schemachk.rules.kernels.defect import Defect
from schemachk.rules.kernels.expected_values import REPLAYS, Replay
from schemachk.text import count, listing


def replay_calls(
    operator: OperatorUnderTest, workers: Sequence[DeviceWorker], log: FailureLog, timeout: float
) -> UnknownReason | None:
    """Logs the simplest call that changed. Returns a reason if some could not be made."""
    by_device = {worker.device: worker for worker in workers}
    saved = sorted(workers[0].library.against.get(operator.name, ()), key=lambda c: complexity(CallRecipe(c.arguments)))
    not_made: list[NotTried] = []
    for worker in workers:
        worker.renew()
    for call in saved:
        if call.device not in by_device:
            continue
        worker, experiment = by_device[call.device], _replaying(call)
        trial = run_exactly(experiment, operator, worker, call, timeout)
        if failures := failures_in(trial, experiment, worker):
            log.add(failures[0])
            return None
        if isinstance(trial.seen, NotTried):
            not_made.append(trial.seen)
    if absent := sorted({call.device for call in saved} - by_device.keys()):
        reason = f"its saved calls for {listing(absent)} were not replayed"
        return UnknownReason(reason, "run it where that device is present, or save the file again with `--device cpu`")
    if not_made:
        reason = f"{count(len(not_made), 'saved call')} cannot be made here: {not_made[0].error}"
        return UnknownReason(reason, "save the file with the oldest torch on which it is replayed")
    return None


def run_exactly(
    experiment: Experiment, operator: OperatorUnderTest, worker: DeviceWorker, call: SavedCall, timeout: float
) -> Trial[Observation]:
    """With just the saved arguments, even if the schema now has others."""
    planned = Trial(operator, CallRecipe(call.arguments), call.arguments, worker.device, Survived())
    return worker.rerun(experiment, planned, timeout)


def _replaying(call: SavedCall) -> Experiment:
    def judge(trial: Trial[Observation]) -> Iterator[tuple[Rule, Defect]]:
        if isinstance(trial.seen, Compared | ProcessEnded):
            yield from REPLAYS.apply(Replay(trial.seen, call.location))

    # A smaller call has no saved result, so there is no shrinking.
    return Experiment("change", 0, lambda *_: {"saved": call.results}, judge)
