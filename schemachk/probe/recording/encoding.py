"""Writes the arguments of a call as the JSON of a calls file. docs/calls.md describes each key."""

from __future__ import annotations

import base64
import ctypes
import math
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from ..kernels.values import dtype_name, is_inexact, is_plain
from .memory import shared_memory

NUMBER_DTYPES = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64")
_MOST_NUMBERS = 256
# Values that a range cannot describe are cut to this many, which then repeat.
_PERIOD = 13
_MOST_PACKED_BYTES = 1 << 18
_MOST_EXACT_BYTES = 1 << 20


class Unsupported(Exception):
    """A calls file cannot hold this value. The message names it, as in "a sparse tensor"."""


class Exactness(NamedTuple):
    """The most elements that a tensor may have and keep its values. A larger one keeps only their range."""

    floats: float = math.inf
    integers: float = math.inf
    # Limits that override these two, by tensor path.
    exceptions: Mapping[str, float] = {}

    def allows(self, path: str, tensor: torch.Tensor) -> bool:
        return bool(tensor.numel() <= self.exceptions.get(path, self.floats if is_inexact(tensor) else self.integers))


def require_supported(value: Any) -> None:
    if isinstance(value, (list, tuple)):
        for part in value:
            require_supported(part)
    elif not isinstance(value, torch.Tensor):
        encode_scalar(value)
    elif not is_plain(value):
        raise Unsupported("a sparse, nested or quantized tensor")
    elif torch._C._dispatch_key_set(value).count("Python,") or value.device.type in ("xla", "lazy"):
        raise Unsupported(f"a tensor without memory of its own ({type(value).__name__})")


def encode_arguments(arguments: dict[str, Any], exactness: Exactness, devices: dict[str, str]) -> dict[str, Any]:
    """The tensors are on the CPU. `devices` has the path of each that the program had somewhere else."""
    memory = shared_memory(arguments)

    def encode(value: Any, path: str) -> Any:
        if isinstance(value, (list, tuple)):
            return [encode(part, f"{path}[{index}]") for index, part in enumerate(value)]
        if not isinstance(value, torch.Tensor):
            return encode_scalar(value)
        place = {"memory": memory.get(path), "device": devices.get(path)}
        found = {"dtype": dtype_name(value), "shape": list(value.shape), **encode_layout(value)}
        found.update((key, given) for key, given in place.items() if given is not None)
        return {**found, **_elements(value, exactness.allows(path, value), seed=zlib.crc32(path.encode()) % 1000)}

    return {name: encode(value, name) for name, value in arguments.items()}


def encode_layout(tensor: torch.Tensor) -> dict[str, Any]:
    """The strides and the offset, unless they are those of a new contiguous tensor."""
    layout: dict[str, Any] = {}
    if tensor.numel() and tensor.stride() != torch.empty(tensor.shape, device="meta").stride():
        layout["strides"] = list(tensor.stride())
    if tensor.numel() and tensor.storage_offset():
        layout["offset"] = tensor.storage_offset()
    return layout


def encode_scalar(value: Any) -> Any:
    if value is None or isinstance(value, (bool, str)):
        return value
    if isinstance(value, (torch.dtype, torch.layout, torch.memory_format)):
        return {"torch": str(value).partition(".")[2]}
    if isinstance(value, torch.device):
        return {"device": value.type}
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"float": str(float(value))}
    if isinstance(value, complex):
        return {"complex": [number_or_word(value.real), number_or_word(value.imag)]}
    if hasattr(value, "__index__"):
        return int(value)
    raise Unsupported(f"a {type(value).__name__}")


def number_or_word(number: float) -> float | str:
    """JSON has no `nan`, `inf` or `-inf`, so they are strings."""
    return number if math.isfinite(number) else str(number)


def _elements(tensor: torch.Tensor, is_exact: bool, seed: int) -> dict[str, Any]:
    flat = tensor.reshape(-1).contiguous()
    if not flat.numel():
        return {"values": []}
    has_numbers = dtype_name(flat) in NUMBER_DTYPES
    if has_numbers and bool((flat == flat[0]).all()):
        return {"values": _shortest_numbers(flat[:1])}
    if is_exact and has_numbers and flat.numel() <= _MOST_NUMBERS:
        return {"values": _shortest_numbers(flat)}
    if is_exact and flat.numel() * flat.element_size() <= _MOST_EXACT_BYTES:
        packed = _packed(flat)
        if len(packed) <= _MOST_PACKED_BYTES:
            return {"zlib": packed}
    return _stand_in(flat, seed)


def _packed(flat: torch.Tensor) -> str:
    data = ctypes.string_at(flat.data_ptr(), flat.numel() * flat.element_size())
    return base64.b64encode(zlib.compress(data, 9)).decode()


def _stand_in(flat: torch.Tensor, seed: int) -> dict[str, Any]:
    """Other values of the same kind, which take little room."""
    if flat.is_complex():
        return {"zlib": _packed(flat[:_PERIOD])}
    if dtype_name(flat) not in NUMBER_DTYPES:
        try:
            flat = flat.to(torch.float32 if flat.is_floating_point() else torch.int64)
        except RuntimeError:  # a dtype that has no arithmetic
            return {"zlib": _packed(flat[:_PERIOD])}
    if flat.is_floating_point():
        wide = flat.double() if flat.element_size() < 4 else flat
        if not wide.isfinite().all():
            return {"values": _shortest_numbers(flat[:_PERIOD])}
        return {"range": [float(f"{float(end):.3g}") for end in (wide.min(), wide.max())], "seed": seed}
    span = [int(flat.min()), int(flat.max())]
    # Sorted integers may be offsets, so they get no seed and stay sorted.
    return {"range": span} if bool((flat[1:] >= flat[:-1]).all()) else {"range": span, "seed": seed}


def _shortest_numbers(flat: torch.Tensor) -> list[Any]:
    """Each float has no more digits than are needed to read it back exactly."""
    numbers: list[Any] = flat.tolist()
    if not flat.is_floating_point():
        return [int(number) for number in numbers]
    exact = list(numbers)
    for digits in (9, 8, 7, 5, 4, 3, 2):
        rounded = [float(f"{number:.{digits}g}") for number in exact]
        read_back = torch.tensor(rounded, dtype=flat.dtype, device="cpu").tolist()
        numbers = [new if back == true else old for new, back, true, old in zip(rounded, read_back, exact, numbers)]
    return [number_or_word(number) for number in numbers]
