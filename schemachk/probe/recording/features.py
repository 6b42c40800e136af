"""Decides which calls of an operator are worth keeping."""

from __future__ import annotations

from typing import Any

import torch

from ..kernels.values import walk
from . import MOST_CALLS, USUAL_CALLS
from .memory import byte_size, shared_memory

# A call whose tensors have more bytes than this is shrunk.
SMALL_CALL = 1 << 14
_LONGEST_LIST = 4


def features_of(arguments: dict[str, Any]) -> set[str]:
    """The facts about a call that may make a kernel take another path."""
    found = {f"{path} shares memory" for path in shared_memory(arguments)}
    for name, argument in arguments.items():
        for _, value in walk(argument):
            found.update(f"{name} {fact}" for fact in _facts(value))
    if byte_size(arguments) <= SMALL_CALL:
        found.add("small")
    return found


def outline_of(arguments: dict[str, Any]) -> str:
    """Equal for calls that differ only in the elements of their tensors."""
    parts = (part for name, value in arguments.items() for part in walk(value, name))
    return repr([(path, _outline(value)) for path, value in parts]) + repr(shared_memory(arguments))


def _outline(value: Any) -> object:
    if isinstance(value, torch.Tensor):
        return value.dtype, tuple(value.shape), value.stride(), value.device.type
    return len(value) if isinstance(value, (list, tuple)) else value


def _facts(value: Any) -> list[str]:
    if isinstance(value, torch.Tensor):
        layout = "empty" if not value.numel() else "contiguous" if value.is_contiguous() else "strided"
        return [f"{value.dtype} on {value.device.type}", f"rank {value.dim()}", layout]
    if isinstance(value, (list, tuple)):
        return [f"length {min(len(value), _LONGEST_LIST)}"]
    if type(value) is int:  # a small one is often a mode or a dimension
        return [str(max(-2, min(value, 4)))]
    if isinstance(value, float):
        return ["zero" if value == 0 else "positive" if value > 0 else "negative"]
    return [str(value)]


class Selection:
    """The calls of one operator that have been kept so far."""

    def __init__(self) -> None:
        self._outlines: set[str] = set()
        self._features: set[str] = set()

    def wants(self, outline: str, features: set[str]) -> bool:
        if outline in self._outlines:
            return False
        new = features - self._features
        return "small" in new or len(self._outlines) < (MOST_CALLS if new else USUAL_CALLS)

    def add(self, outline: str, features: set[str]) -> None:
        self._outlines.add(outline)
        self._features |= features
