"""Whether a kernel keeps something from one call that changes the next."""

from __future__ import annotations

from typing import Any

import torch

from . import steps
from .calls import Case, attempt
from .closeness import difference_at
from .values import is_inexact, is_plain, replaced, tensors_in

_REPEATS = 6


def observe_update(case: Case) -> dict[str, Any]:
    """Call the kernel, change its arguments in place, and call it again. Compare that with a call on new copies."""
    found = _differences_after_update(case)
    for _ in range(_REPEATS if found else 0):
        again = _differences_after_update(case)
        found = [difference for difference in found if difference in again]
    return {"kind": "updated", "differences": found}


def _differences_after_update(case: Case) -> list[dict[str, Any]]:
    arguments = case.arguments()
    if attempt(case, arguments, steps.REPEAT) is None:
        return []
    others = tensors_in(case._replace(seed=case.seed + 1).arguments())
    for path, tensor in tensors_in(arguments).items():
        if is_plain(tensor):
            # An example has the same values under every seed.
            tensor.copy_(others[path] * 0.5 + 0.125 if is_inexact(tensor) else others[path])
    calls = []
    for given in (arguments, replaced(arguments, lambda _, tensor: tensor.clone())):
        case.seed_generators()
        calls.append(attempt(case, given, steps.REPEAT))
    stale, fresh = calls
    if stale is None or fresh is None:
        return []
    return [found for path in stale.outputs() if (found := difference_at(stale, fresh, path, path))]


def observe_checksums(case: Case) -> dict[str, Any]:
    """Two numbers for each output, by which the calls of different processes can be compared."""
    call = attempt(case, case.arguments(), steps.REPEAT)
    outputs = call.outputs() if call else {}
    return {"kind": "checksums", "sums": {path: _checksum(tensor) for path, tensor in outputs.items()}}


def _checksum(tensor: torch.Tensor) -> list[float]:
    """A sum that depends on the order of the elements, and the sum of their sizes."""
    values = (torch.view_as_real(tensor) if tensor.is_complex() else tensor).double().flatten().nan_to_num(1, 2, 3)
    weights = torch.arange(values.numel(), dtype=torch.float64).cos()
    return [float(values @ weights), float(values.abs().sum())]
