"""The tensors of the trials: their dtypes, their seeded content, and their bytes in a given dim order."""

from __future__ import annotations

import ctypes
import math
from functools import lru_cache
from typing import Any, Sequence

import torch

from .calls import Shape

# By their numbers in c10's `ScalarType`, which ExecuTorch uses too.
DTYPE_NUMBERS = {
    "float32": 6,
    "int64": 4,
    "float16": 5,
    "bfloat16": 15,
    "float64": 7,
    "int32": 3,
    "int16": 2,
    "int8": 1,
    "uint8": 0,
    "bool": 11,
    "complex64": 9,
    "complex128": 10,
    "uint16": 27,
    "uint32": 28,
}
USUAL_DTYPES = tuple(DTYPE_NUMBERS)[:10]
ALL_DTYPES = tuple(name for name in DTYPE_NUMBERS if hasattr(torch, name))


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).rpartition(".")[2]


@lru_cache(maxsize=4096)
def filled(shape: Shape, values: Any, dtype: str, seed: int) -> torch.Tensor:
    """The same tensor for the same arguments. Its numbers are small, and exact in every dtype."""
    torch_dtype = getattr(torch, dtype)
    generator = torch.Generator().manual_seed(seed)
    is_real = torch_dtype.is_floating_point or torch_dtype.is_complex
    if isinstance(values, tuple):
        content = _positions(shape, bound=values[1])
    elif dtype == "bool" and values not in ("rare", "ones"):
        content = (torch.randperm(math.prod(shape), generator=generator) + 1) % 2
    else:
        content = _numbers(math.prod(shape), values, is_real, generator)
    if dtype.startswith("uint"):
        content = content.abs()
    if torch_dtype.is_complex:
        content = content + 1j * content.flip(0)
    return content.to(torch_dtype).reshape(shape)


def _numbers(count: int, kind: str, is_real: bool, generator: torch.Generator) -> torch.Tensor:
    def between(low: int, high: int) -> torch.Tensor:
        """In steps of an eighth, if the dtype can hold that."""
        steps = 8 if is_real else 1
        return torch.randint(low * steps, high * steps + 1, (count,), generator=generator) / steps

    shuffled = torch.randperm(count, generator=generator)
    makers = {
        "positive": lambda: between(1, 3),
        "signed": lambda: between(-3, 3),
        "fraction": lambda: (shuffled % 7 + 1) / 8 if is_real else shuffled % 2,
        "sparse": lambda: (shuffled + 1) % 3,
        "rare": lambda: (shuffled % 5 == 0).long(),
        "near one": lambda: (shuffled < 3) + 1,
        "ones": lambda: torch.ones(count),
        "ascending": lambda: torch.arange(1, count + 1),
        "distinct": lambda: shuffled / 32 if is_real else shuffled % 127,
        "special": lambda: torch.tensor([1, math.inf, math.nan] if is_real else [0, 1, 2])[shuffled % 3],
    }
    return makers[kind]()


def _positions(shape: Shape, bound: int) -> torch.Tensor:
    """The sum of each element's coordinates, so that a scatter along any dimension writes each place once."""
    total = torch.ones((), dtype=torch.int64)
    for size in shape:
        total = total.unsqueeze(-1) + torch.arange(size)
    return total % bound


def bytes_of(tensor: torch.Tensor, dim_order: Sequence[int] = ()) -> bytes:
    stored = (tensor.permute(*dim_order) if dim_order else tensor).resolve_conj().contiguous()
    return ctypes.string_at(stored.data_ptr(), stored.numel() * stored.element_size()) if stored.numel() else b""


def tolerance(result: torch.Tensor, inputs: Sequence[torch.Tensor], rounds: bool) -> tuple[float, float]:
    """Relative and absolute. It must accept another order of summation, and still see elements in the wrong place."""
    if not (result.is_floating_point() or result.is_complex()):
        return (0, 1) if rounds else (0, 0)
    is_half_precision = any(tensor.dtype in (torch.float16, torch.bfloat16) for tensor in (result, *inputs))
    return (0.08, 0.04) if is_half_precision else (0.002, 0.002)


def are_close(actual: bytes, expected: bytes, dtype: str, relative: float, absolute: float) -> bool:
    if actual == expected or not absolute:
        return actual == expected
    torch_dtype = getattr(torch, dtype)
    wide = torch.complex128 if torch_dtype.is_complex else torch.float64
    first, second = (torch.frombuffer(bytearray(data), dtype=torch_dtype).to(wide) for data in (actual, expected))
    return bool(torch.allclose(first, second, relative, absolute, equal_nan=True))
