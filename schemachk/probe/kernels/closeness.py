"""How far the outputs of two calls may differ, and how far they do."""

from __future__ import annotations

from typing import Any

import torch

from .calls import FinishedCall
from .values import dtype_name, first_difference, is_inexact, is_plain, replaced, tolerance

_LOOSEST_TOLERANCE = 0.25
_QUICK_DTYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16)


def difference_at(
    call: FinishedCall, reference: FinishedCall, path: str, other: str, allowed: float | None = None
) -> dict[str, Any] | None:
    """How the tensor at `path` differs from the reference's at `other`. With `allowed`, their dtypes may differ."""
    actual, expected = call.contents(path), reference.contents(other)
    if actual is None or expected is None:
        return None
    may_differ_in_dtype = allowed is not None or path in call.inputs
    if allowed is None:
        usual = tolerance([actual, expected, *call.inputs.values()])
        allowed = max(usual, min(_LOOSEST_TOLERANCE, summation_error(call, actual)))
    found = {"path": path, "reference_path": other, "tolerance": allowed}
    if actual.shape != expected.shape:
        return {**found, "aspect": "shape", "actual": str(list(actual.shape)), "expected": str(list(expected.shape))}
    if actual.dtype != expected.dtype and not may_differ_in_dtype:
        return {**found, "aspect": "dtype", "actual": dtype_name(actual), "expected": dtype_name(expected)}
    expected = expected.to(actual.dtype)
    # The usual case, which is much quicker to see.
    if actual.dtype in _QUICK_DTYPES and actual.numel() and float((actual - expected).abs_().max()) <= allowed:
        return None
    values = first_difference(actual, expected, allowed)
    return {**found, "aspect": "value", "actual": values[0], "expected": values[1]} if values else None


def summation_error(call: FinishedCall, output: torch.Tensor) -> float:
    """The relative error that adding up the longest row of the call one by one can have, in its coarsest dtype."""
    tensors = [tensor for tensor in (output, *call.inputs.values()) if is_plain(tensor)]
    epsilon = max((torch.finfo(tensor.dtype).eps for tensor in tensors if is_inexact(tensor)), default=0.0)
    terms = max(max((tensor.numel() // max(1, output.numel()), *tensor.shape)) for tensor in tensors)
    return float(epsilon * terms / 4)


def gaps(actual: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    """The distance between each pair of elements, relative for large ones. NaN is infinitely far from a number."""
    wide = torch.complex128 if actual.is_complex() or expected.is_complex() else torch.float64
    first, second = actual.to(wide), expected.to(wide)
    distance = ((first - second).abs() / second.abs().clamp(min=1)).nan_to_num(float("inf"), float("inf"))
    return distance.masked_fill(~first.isfinite() & ~second.isfinite(), 0)


def is_within_noise(actual: torch.Tensor, expected: torch.Tensor, noise: torch.Tensor, allowed: float) -> bool:
    """Whether rounding explains how the two differ, given that a nudge of the input causes the gaps in `noise`.

    It does if the nudge moves a comparable number of elements, or moves some about as far.
    """
    difference, is_continuous = gaps(actual, expected), is_inexact(actual)
    limit = allowed if is_continuous else 0
    if 16 * int((noise > limit).sum()) >= max(1, int((difference > limit).sum())):
        return True
    return is_continuous and bool(difference.max() <= 4 * noise.max())


def nudged(arguments: dict[str, Any], units: int) -> dict[str, Any]:
    """Each element is moved by up to that many units in its last place. The layouts stay."""

    def nudge(_: str, tensor: torch.Tensor) -> torch.Tensor:
        if not (is_plain(tensor) and is_inexact(tensor)) or tensor.element_size() == 1:
            return tensor
        values = tensor.cpu()
        # Neighbours move apart, in the other order when the sign changes.
        pattern = torch.arange(1, tensor.numel() + 1).mul(abs(units)).add(abs(units) - 3).cos().reshape(tensor.shape)
        moved = values + pattern * (units * torch.finfo(tensor.dtype).eps) * values.abs().clamp(min=1e-3)
        return torch.empty_like(tensor).copy_(torch.where(_index_columns(values), values, moved.to(tensor.dtype)))

    return replaced(arguments, nudge)


def _index_columns(table: torch.Tensor) -> torch.Tensor:
    """Which columns hold whole numbers while others do not, as the batch index of boxes does. Those are exact."""
    if table.dim() != 2 or table.dtype not in (torch.float32, torch.float64):
        return torch.tensor(False)
    is_whole = (table == table.round()).all(0)
    return is_whole & ~is_whole.all()


def is_tie(call: FinishedCall, actual: torch.Tensor, expected: torch.Tensor) -> bool:
    """Whether the two are indices that pick equal elements of an input, as two right answers of an argmax do."""
    if actual.dtype not in (torch.int32, torch.int64) or not actual.numel():
        return False
    for source in (tensor for tensor in map(call.before, call.inputs) if tensor is not None):
        for axis in (None, *range(source.dim())):
            first, second = (_picked(source, axis, indices.long()) for indices in (actual, expected))
            if first is not None and second is not None and bool(gaps(first, second).eq(0).all()):
                return True
    return False


def _picked(source: torch.Tensor, axis: int | None, indices: torch.Tensor) -> torch.Tensor | None:
    if axis is None:
        source, axis, indices = source.flatten(), 0, indices.flatten()
    elif indices.dim() == source.dim() - 1:
        indices = indices.unsqueeze(axis)
    try:
        return source.gather(axis, indices)
    except (RuntimeError, IndexError):  # they are no indices into this axis
        return None
