"""The calls whose values are checked, and how they are run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from schemachk.conform.inputs.shrink import complexity
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.experiments import Experiment
from schemachk.domain.kernels.observations import Observation, ProcessEnded, Returned
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CallRecipe, TensorRecipe
from schemachk.domain.kernels.trial import Trial

_BATCH_SIZE = 8
_MOST_DEATHS = 3
_CALLS_WITH_SPECIAL_VALUES = 3
# Random floats never hit a threshold or a tie in rounding, and are too large for an epsilon to matter.
_SPECIAL_VALUES = (
    [0.5, 0.0, -0.5, 2.5, 1.0, -1.5, 1.5, -1.0, -2.5, 2.0, -2.0, 3.0, 0.25],
    [0.0, 1.0, 0.0, 0.5, 1.0, 2.5, 2.5],
    [0.0011, -0.0004, 0.0023, 0.0007, -0.0016, 0.0001, 0.0009],
)


def calls_to_check(trials: Sequence[Trial[Returned]]) -> list[CallRecipe]:
    """The valid calls, simplest first, and a few of them again with special values."""
    calls = [trial.call for trial in trials]
    with_free_values = [call for call in calls if any(map(_takes_any_values, call.tensors().values()))]
    special = [
        _with_values(call, values)
        for call in with_free_values[:_CALLS_WITH_SPECIAL_VALUES]
        for values in _SPECIAL_VALUES
    ]
    return sorted([*calls, *special], key=complexity)


def run_all(
    experiment: Experiment,
    operator: OperatorUnderTest,
    worker: DeviceWorker,
    calls: Sequence[CallRecipe],
    timeout: float,
) -> Iterator[Trial[Observation]]:
    """A trial for each call in turn. It gives up after a few calls have ended their process."""
    worker.renew()
    done = deaths = 0
    while done < len(calls) and deaths < _MOST_DEATHS:
        trials = worker.run(experiment, operator, calls[done : done + _BATCH_SIZE], timeout)
        done += len(trials)
        deaths += isinstance(trials[-1].seen, ProcessEnded)
        yield from trials


def _takes_any_values(tensor: TensorRecipe) -> bool:
    is_made_up = tensor.fill == "normal" and tensor.elements is None
    return is_made_up and tensor.dtype in ("float32", "float64", "float16", "bfloat16") and 4 <= tensor.size <= 1024


def _with_values(call: CallRecipe, values: list[float]) -> CallRecipe:
    def fill(_: str, tensor: TensorRecipe) -> TensorRecipe:
        if not _takes_any_values(tensor):
            return tensor
        flat = f"torch.tensor({values}, dtype=torch.{tensor.dtype}).repeat({tensor.size // len(values) + 1})"
        return tensor._replace(elements=f"{flat}[:{tensor.size}].reshape({list(tensor.shape)})")

    return call.with_tensors(fill)
