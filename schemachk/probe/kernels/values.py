"""Takes the values of a call apart, describes them, and tells whether two differ."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Callable

import torch

_TOLERANCES = {"float64": 1e-6, "complex128": 1e-6, "float32": 1e-4, "complex64": 1e-4, "float16": 1e-2}
_COARSE_TOLERANCE = 5e-2


def walk(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The value and everything inside it, each with its path."""
    yield path, value
    if isinstance(value, (list, tuple)):
        for index, part in enumerate(value):
            yield from walk(part, f"{path}[{index}]")


def tensors_in(arguments: dict[str, Any]) -> dict[str, torch.Tensor]:
    parts = (part for name, value in arguments.items() for part in walk(value, name))
    return {path: value for path, value in parts if isinstance(value, torch.Tensor)}


def replaced(arguments: dict[str, Any], change: Callable[[str, torch.Tensor], Any]) -> dict[str, Any]:
    """The arguments with `change(path, tensor)` for each tensor."""

    def visit(value: Any, path: str) -> Any:
        if isinstance(value, (list, tuple)):
            return [visit(part, f"{path}[{index}]") for index, part in enumerate(value)]
        return change(path, value) if isinstance(value, torch.Tensor) else value

    return {name: visit(value, name) for name, value in arguments.items()}


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).partition(".")[2]


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether it is a dense tensor, whose sizes and strides fully describe its layout."""
    return tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized)


def is_inexact(tensor: torch.Tensor) -> bool:
    return bool(tensor.dtype.is_floating_point or tensor.dtype.is_complex)


def describe_value(value: Any, number: Callable[[Any], Any] = lambda number: number) -> dict[str, Any]:
    """A description of the value as JSON. `number` converts a size or an integer, which may be symbolic."""
    if isinstance(value, torch.Tensor):
        return _describe_tensor(value, number)
    if isinstance(value, (list, tuple)):
        return {"type": "list", "length": len(value)}
    kind = type(value).__name__
    if kind in ("int", "bool", "SymInt"):
        return {"type": "bool" if kind == "bool" else "int", "value": number(value)}
    return {"type": {"NoneType": "None", "SymBool": "bool", "SymFloat": "float"}.get(kind, kind)}


def _describe_tensor(tensor: torch.Tensor, number: Callable[[Any], Any]) -> dict[str, Any]:
    found: dict[str, Any] = {"type": "Tensor", "dtype": dtype_name(tensor), "device": tensor.device.type}
    if not tensor.is_nested:
        found["shape"] = [number(size) for size in tensor.shape]
    if is_plain(tensor):
        storage = tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else tensor.storage()
        found["storage"] = storage._cdata
        # A backend that keeps its data elsewhere has no strides of its own.
        if found["device"] == "cpu" or type(tensor) is not torch.Tensor or storage.size():
            found["stride"] = [number(step) for step in tensor.stride()]
    return found


def contents(tensor: torch.Tensor) -> torch.Tensor | None:
    """A copy of its elements on the CPU, or None where they cannot be read."""
    try:
        if not tensor.is_cpu:
            tensor = tensor.cpu()
        if not is_plain(tensor):
            tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
        return (tensor.detach() if tensor.requires_grad else tensor).clone() if is_plain(tensor) else None
    except Exception:
        return None


def are_identical(first: torch.Tensor, second: torch.Tensor) -> bool:
    """NaN equals NaN."""
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    try:
        return bool(torch.equal(first, second) or ((first == second) | (first.isnan() & second.isnan())).all())
    except RuntimeError:  # a dtype that has no arithmetic
        return bool(torch.equal(*(tensor.reshape(-1).view(torch.uint8) for tensor in (first, second))))


def tolerance(tensors: list[torch.Tensor]) -> float:
    """The tolerance of the least precise dtype among the tensors."""
    inexact = [_TOLERANCES.get(dtype_name(tensor), _COARSE_TOLERANCE) for tensor in tensors if is_inexact(tensor)]
    return max(inexact, default=0.0)


def first_difference(actual: torch.Tensor, expected: torch.Tensor, allowed: float) -> list[str] | None:
    """The first two elements that differ by more than rounding explains. The shapes are equal."""
    if are_identical(actual, expected):
        return None
    if is_inexact(actual):
        wide = torch.complex128 if actual.is_complex() or expected.is_complex() else torch.float64
        actual, expected = actual.to(wide), expected.to(wide)
        finite = expected.isfinite()
        # A sum that cancels is small, but its error is that of the terms.
        scale = max(1.0, float(expected[finite].abs().mean())) if finite.any() else 1.0
        # Another order of summation can turn an infinity into NaN.
        wrong = ~torch.isclose(actual, expected, allowed, allowed * scale) & (finite | actual.isfinite())
    else:
        wrong = actual != expected.to(actual.dtype)
    if not wrong.any():
        return None
    pair = (tensor[wrong][0].item() for tensor in (actual, expected))
    return [str(number) if isinstance(number, int) else f"{number:.6g}" for number in pair]
