"""What the probe saw when it ran a call with known bytes around its tensors and in newly allocated memory."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from schemachk.domain.kernels.values import TensorInfo


class Overrun(NamedTuple):
    """The kernel wrote past the end of a tensor, or before its start. A temporary tensor has no `path`."""

    path: str | None
    is_before: bool = False


class Dependence(NamedTuple):
    """The output at `path` changes with memory that is no input. `values` are with `byte` there, and with zeros.

    That memory is newly allocated if `is_fresh`, and `unwritten` then counts the elements that were left as they were.
    Otherwise it lies around the arguments, and `argument` is the one, if a single one is enough.
    """

    path: str
    values: Sequence[str]
    is_fresh: bool
    byte: int
    unwritten: int = 0
    argument: str | None = None


class MemoryUse(NamedTuple):
    """`kept` are the results that are at the same address as a result of an earlier call."""

    overruns: Sequence[Overrun] = ()
    dependences: Sequence[Dependence] = ()
    kept: Sequence[str] = ()

    @property
    def is_out_of_bounds(self) -> bool:
        return bool(self.overruns) or any(not dependence.is_fresh for dependence in self.dependences)


class Coverage(NamedTuple):
    """How many elements of a written argument are `replaced` whatever they were, and how many are `left` alone.

    The others are updated: their new value depends on the old one.
    """

    replaced: int
    left: int


def count_elements(tensor: TensorInfo) -> int:
    """Only for a real tensor, whose sizes are all known."""
    return prod(size for size in tensor.shape or () if isinstance(size, int))
