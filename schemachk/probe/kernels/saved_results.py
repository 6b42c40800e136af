"""Saves a call for `--save`, and compares a call with its saved results for `--against`."""

from __future__ import annotations

from typing import Any

import torch

from ..recording.encoding import Exactness, Unsupported, encode_arguments, require_supported
from ..recording.memory import copy_to_cpu
from ..recording.results import (
    MOST_VALUES,
    SAMPLES,
    blocks_of,
    by_path,
    numbers_in,
    outputs_of,
    repeatable_results,
    sample_positions,
    summarise,
    type_and_shape,
)
from . import steps
from .calls import Case
from .devices import DeviceError
from .errors import describe_error
from .expected_values import RepeatedCall, distance, error_scale, first_real_difference
from .registry import find
from .values import tensors_in

# The most elements that keep their values: of made-up floats, and of what may have a structure.
_MADE_UP_FLOATS, _STRUCTURED = 8, 4200
_SEEDS = 16
# The root mean square of the weights of a checksum.
_WEIGHT = 5**0.5


def observe_arguments(case: Case, exact_paths: list[str]) -> dict[str, Any]:
    """The arguments as a calls file holds them. `exact_paths` are the tensors whose values were chosen."""
    arguments = case.arguments()
    try:
        require_supported(list(arguments.values()))
    except Unsupported as value:
        return {"kind": "compared", "obstacle": f"it takes {value}"}
    devices = {path: tensor.device.type for path, tensor in tensors_in(arguments).items() if not tensor.is_cpu}
    exactness = Exactness(_MADE_UP_FLOATS, _STRUCTURED, dict.fromkeys(exact_paths, _STRUCTURED))
    return {"kind": "encoded", "json": encode_arguments(copy_to_cpu(arguments), exactness, devices)}


def observe_results(case: Case) -> dict[str, Any]:
    results = repeatable_results(find(case.operator), case.arguments, lambda given: case.run(given, steps.REPEAT))
    return {"kind": "encoded", "json": results}


def observe_change(case: Case, saved: dict[str, list[Any]]) -> dict[str, Any]:
    """`saved` has the type, the shape and the values of each output."""
    case.arguments()  # that this torch cannot make them is not a refusal by the kernel
    try:
        call = RepeatedCall(case, nudges_round_numbers=False)
    except DeviceError:
        raise
    except (Exception, SystemExit) as error:
        refusal = ": ".join(filter(None, describe_error(error)))
        return {"kind": "compared", "difference": {"path": "", "aspect": "refusal", "actual": refusal, "expected": ""}}
    for path, (type_name, shape, values) in saved.items():
        if path in call.outputs and (found := _change(case, call, path, type_name, shape, values)):
            return {"kind": "compared", "difference": {"path": path, **found}}
    return {"kind": "compared"}


def _change(
    case: Case, call: RepeatedCall, path: str, type_name: str, shape: list[int] | None, values: list[Any] | None
) -> dict[str, Any] | None:
    now = type_and_shape(call.outputs[path])
    if now["type"] != type_name:
        return {"aspect": "type", "actual": now["type"], "expected": type_name, "output": now}
    if shape is not None and now.get("shape") != shape:
        others = [*call.reruns(path), *(_with_other_seeds(case, path) if call.is_random else ())]
        if any(type_and_shape(other) != now for other in others):
            return None
        return {"aspect": "shape", "actual": str(now.get("shape")), "expected": str(shape), "output": now}
    found = _changed_value(call, path, values) if values else None
    return {**found, "output": now} if found else None


def _changed_value(call: RepeatedCall, path: str, values: list[float | None]) -> dict[str, Any] | None:
    numbers = numbers_in(call.outputs[path])
    if numbers is None or len(actual := summarise(numbers)) != len(values):
        return None
    expected = torch.tensor([value or 0.0 for value in values], dtype=torch.float64)
    scale = error_scale(numbers)
    if len(numbers) > MOST_VALUES:
        of_checksums = torch.stack([_WEIGHT * block.norm() for block in blocks_of(scale)])
        scale = torch.cat([scale[sample_positions(len(numbers))], of_checksums])
    # A sum of large integers is rounded too.
    allowed = max(call.tolerance(call.outputs[path]), 1e-13) * scale
    is_unknown = torch.tensor([value is None for value in values])
    excess = (distance(actual, expected) - allowed).masked_fill(is_unknown, 0)

    def reruns() -> list[torch.Tensor | None]:
        return [None if other is None else summarise(other) for other in map(numbers_in, call.reruns(path))]

    index = first_real_difference(actual, excess, reruns, is_integer=not call.tolerance(call.outputs[path]))
    if index is None:
        return None
    found = {"actual": float(actual[index]), "expected": values[index], "allowed": float(allowed[index])}
    if len(numbers) <= MOST_VALUES:
        return {"aspect": "value", "position": index, **found}
    if index < SAMPLES:
        return {"aspect": "value", "position": sample_positions(len(numbers))[index], **found}
    start, end = (len(numbers) * block // SAMPLES for block in (index - SAMPLES, index - SAMPLES + 1))
    return {"aspect": "checksum", "position": start, "end": end, **found}


def _with_other_seeds(case: Case, path: str) -> list[Any]:
    others = (case._replace(seed=case.seed + step + 1) for step in range(_SEEDS))
    calls = ((other, other.arguments()) for other in others)
    operator = find(case.operator)
    return [by_path(outputs_of(operator, given, other.run(given, steps.REPEAT))).get(path) for other, given in calls]
