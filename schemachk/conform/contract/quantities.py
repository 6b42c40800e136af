"""The numbers of a call that a kernel may take for granted: ranks, sizes, counts and the range of indices."""

from __future__ import annotations

from collections.abc import Mapping
from math import ceil, prod
from typing import Literal, NamedTuple

from schemachk.domain.kernels.recipes import CallRecipe, TensorRecipe, walk

Kind = Literal["one", "rank", "size", "elements", "length", "number", "lowest", "highest", "total", "sorted", "given"]


class Quantity(NamedTuple):
    """One number of the argument at `path`. An axis means something else in another rank, so a size has both."""

    kind: Kind
    path: str = ""
    rank: int = 0
    axis: int = 0

    def describe(self, value: float) -> str:
        """For a message, such as "`x.size(1)` is 3"."""
        names = {
            "rank": f"`{self.path}.dim()`",
            "size": f"`{self.path}.size({self.axis})`",
            "elements": f"`{self.path}.numel()`",
            "length": f"`len({self.path})`",
            "total": f"`{self.path}.sum()`",
        }
        if self.kind in ("size", "elements", "length") and not value:
            return f"`{self.path}` is empty"
        if self.kind in ("lowest", "highest"):
            return f"`{self.path}` can hold {value:g}"
        return f"{names.get(self.kind, f'`{self.path}`')} is {value:g}"


# The constant 1, so that a bound can be written as a relation between two quantities.
ONE = Quantity("one")

Quantities = Mapping[Quantity, float]


def quantities_of(call: CallRecipe) -> Quantities:
    found: dict[Quantity, float] = {ONE: 1}
    for name, argument in call.arguments.items():
        for path, value in walk(argument, name):
            if isinstance(value, TensorRecipe):
                found.update(_of_tensor(path, value))
            elif isinstance(value, list):
                found[Quantity("length", path)] = len(value)
            elif isinstance(value, int | float) and not isinstance(value, bool):
                found[Quantity("number", path)] = value
    return found


def _of_tensor(path: str, tensor: TensorRecipe) -> dict[Quantity, float]:
    rank = len(tensor.shape)
    found: dict[Quantity, float] = {Quantity("size", path, rank, axis): size for axis, size in enumerate(tensor.shape)}
    found[Quantity("rank", path)] = rank
    found[Quantity("elements", path)] = tensor.size
    if not tensor.size:
        return found
    # Whether it has the values of an example, which may be special in ways that nothing here can see.
    found[Quantity("given", path)] = tensor.elements is not None or (tensor.is_sorted and tensor.fill == "unit")
    if tensor.highest_index is not None and tensor.elements is not None:
        found[Quantity("highest", path)] = tensor.highest_index
    if tensor.dtype != "bool" and (span := _span(tensor)):
        found[Quantity("lowest", path)], found[Quantity("highest", path)] = span
        found[Quantity("total", path)] = _total(tensor, span[1])
        is_in_order = tensor.is_sorted and tensor.fill == "unit" and not tensor.elements_shape
        found[Quantity("sorted", path)] = is_in_order or tensor.fill == "ramp" or span[0] == span[1]
    return found


def _span(tensor: TensorRecipe) -> tuple[int, int] | None:
    """The least and the greatest value that a tensor of integers can hold."""
    if tensor.is_inexact:
        return None
    exact = {"zeros": (0, 0), "ones": (1, 1), "ramp": (0, tensor.size - 1), "diagonal": (0, 2)}
    return exact.get(tensor.fill) or tensor.drawn_from


def _total(tensor: TensorRecipe, highest: int) -> int:
    """The most that its elements can add up to."""
    if tensor.total is None or tensor.elements is None:
        return tensor.size * highest
    original = tensor.elements_shape or tensor.shape
    return tensor.total * prod(ceil(new / old) for new, old in zip(tensor.shape, original, strict=True))
