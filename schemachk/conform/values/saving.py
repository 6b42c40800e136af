"""Chooses the calls for `--save`, and gets their results."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from schemachk.conform.calls_file.document import Entry, read_entry
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.experiments import Experiment
from schemachk.conform.values.calls import run_all
from schemachk.conform.values.reference import describe_obstacle
from schemachk.conform.values.replay import run_exactly
from schemachk.domain.kernels.observations import ProcessEnded
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import ArgumentRecipes, CallRecipe, TensorRecipe, tensors_in, walk
from schemachk.domain.kernels.saved_calls import Encoded
from schemachk.results.conform import UnknownReason

# Calls that show nothing new are saved until the arguments have this many bytes for each of `--calls`.
_BYTES_PER_CALL = 100
_MOST_DEATHS = 3


def _chosen_tensors(operator: OperatorUnderTest, arguments: ArgumentRecipes, device: str) -> dict[str, list[str]]:
    return {"exact_paths": [path for path, tensor in tensors_in(arguments).items() if tensor.elements]}


_ARGUMENTS = Experiment("encode-arguments", 0, _chosen_tensors)
_RESULTS = Experiment("encode-results", 0)


def save_calls(
    operator: OperatorUnderTest, worker: DeviceWorker, calls: Sequence[CallRecipe], budget: int, timeout: float
) -> tuple[list[Entry], UnknownReason | None]:
    """Made-up values are saved as their range. So the results come from a new call, on the arguments as saved."""
    trials = list(run_all(_ARGUMENTS, operator, worker, calls, timeout))
    encoded = [(trial.call, trial.seen) for trial in trials if isinstance(trial.seen, Encoded)]
    obstacle = None if encoded else describe_obstacle(trials[0].seen)
    device = {} if worker.device == "cpu" else {"device": worker.device}
    entries: list[Entry] = []
    deaths = 0
    for arguments in _most_varied(encoded, budget * _BYTES_PER_CALL):
        entry = {"operator": operator.name, "arguments": arguments.json, **device}
        seen = run_exactly(_RESULTS, operator, worker, read_entry(entry), timeout).seen
        if isinstance(seen, Encoded):
            entries.append({**entry, "results": seen.json})
            continue
        obstacle = describe_obstacle(seen)
        deaths += isinstance(seen, ProcessEnded)
        if deaths == _MOST_DEATHS:
            break
    if entries:
        return entries, None
    return [], UnknownReason(f"no call could be saved, as {obstacle}", "leave it out with a PATTERN")


def _most_varied(encoded: Sequence[tuple[CallRecipe, Encoded]], room: int) -> list[Encoded]:
    """Each call that has a new feature, and then the shortest others for which there is room."""
    texts = {json.dumps(arguments.json): (call, arguments) for call, arguments in encoded}
    shortest_first = sorted(texts, key=len)
    chosen: set[str] = set()
    covered: set[object] = set()
    for text in shortest_first:
        if not covered.issuperset(features := set(_features(texts[text][0]))):
            chosen.add(text)
            covered |= features
    room -= sum(map(len, chosen))
    for text in shortest_first:
        if text not in chosen and len(text) <= room:
            chosen.add(text)
            room -= len(text)
    return [arguments for text, (_, arguments) in texts.items() if text in chosen]


def _features(call: CallRecipe) -> Iterator[object]:
    """The facts about a call that may make a kernel take another path."""
    tensors = call.tensors().values()
    yield tuple(tensor.dtype for tensor in tensors)
    yield tuple(call.arguments)
    for name, argument in call.arguments.items():
        for path, value in walk(argument, name):
            if not isinstance(value, TensorRecipe):
                yield path, len(value) if isinstance(value, list) else repr(value)
                continue
            magnitude = value.size.bit_length()
            yield path, value.dtype, magnitude // 4
            yield path, value.actual_layout, magnitude // 4
            yield path, value.fill, (value.elements or "")[:40], value.dtype in ("float32", "float64"), magnitude > 2
            yield path, "rank", len(value.shape)
            yield from ((path, axis, size.bit_length(), size % 2) for axis, size in enumerate(reversed(value.shape)))
