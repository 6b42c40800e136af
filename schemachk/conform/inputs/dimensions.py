"""The sizes of a call that must change together."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from math import gcd
from typing import NamedTuple

from schemachk.conform.inputs.name_hints import number_kind
from schemachk.domain.kernels.recipes import CallRecipe, Recipe, TensorRecipe, walk

_MOST_CANDIDATES = 40


class Size(NamedTuple):
    """The size of an axis of a tensor, or with no `axis` an integer argument. Offsets have `extra` = 1 more."""

    path: str
    axis: int | None
    value: int
    extra: int = 0


class Dimension(NamedTuple):
    """Sizes that are fixed multiples of one number, such as the batch size. In the call, that number is `unit`."""

    sizes: frozenset[Size]

    @property
    def unit(self) -> int:
        return gcd(*(size.value for size in self.sizes))

    @property
    def spread(self) -> int:
        """The smallest of its sizes, in units."""
        return min(size.value for size in self.sizes) // self.unit

    def resized(self, call: CallRecipe, unit: int) -> CallRecipe:
        """Offsets that end at one of the old sizes end at the new one. Indices stay below it."""
        old = self.unit
        ends = {size.value: size.value // old * unit for size in self.sizes}
        new = {(size.path, size.axis): ends[size.value] + size.extra for size in self.sizes}

        def visit(value: Recipe, path: str) -> Recipe:
            if isinstance(value, list):
                return [visit(part, f"{path}[{index}]") for index, part in enumerate(value)]
            if not isinstance(value, TensorRecipe):
                return new.get((path, None), value)
            tensor = value.shaped(tuple(new.get((path, axis), size) for axis, size in enumerate(value.shape)))
            lowest, highest = tensor.span
            if tensor.is_sorted and highest in ends:
                return tensor._replace(span=(lowest, ends[highest]), elements=None)
            return tensor

        return call._replace(arguments={name: visit(value, name) for name, value in call.arguments.items()})


def candidate_dimensions(call: CallRecipe) -> list[Dimension]:
    """Guesses at which sizes go together, the likeliest first. The kernel's answer to a doubled size decides."""
    tensors = call.tensors()
    axes = [Size(path, axis, n) for path, tensor in tensors.items() for axis, n in enumerate(tensor.shape) if n]
    parts = (part for name, value in call.arguments.items() for part in walk(value, name))
    numbers = [Size(path, None, n) for path, n in parts if type(n) is int and n > 1 and _may_be_size(path)]
    offsets = [size._replace(value=size.value - 1, extra=1) for size in axes if _is_offsets(tensors[size.path])]

    def from_end(size: Size) -> int:
        return (size.axis or 0) - len(tensors[size.path].shape)

    def groups(size: Size) -> Iterator[list[Size]]:
        equal = [other for other in axes if other.value == size.value]
        yield [other for other in equal if from_end(other) == from_end(size)]
        yield [other for other in equal if other.axis == size.axis]
        yield equal + [other for other in offsets if other.value == size.value]
        yield [size]
        yield equal + [other for other in numbers if other.value == size.value]
        multiples = [other for other in axes if other.value % size.value == 0]
        yield [other for other in multiples if from_end(other) == from_end(size)]
        yield [other for other in multiples + numbers if other.value % size.value == 0]
        yield [other for other in axes if other.axis == size.axis == 0] or [size]
        yield [other for other in equal if other.path != size.path] or [size]

    in_turn = (group for each in zip(*map(groups, reversed(axes)), strict=True) for group in each)
    pairs = ([a, b] for a, b in combinations(axes, 2) if a.value == b.value)
    found = dict.fromkeys(Dimension(frozenset(group)) for group in (*in_turn, *pairs))
    return list(found)[:_MOST_CANDIDATES]


def independent(dimensions: list[Dimension]) -> list[Dimension]:
    """Without those that are only several of the others together."""

    def is_made_of_others(dimension: Dimension) -> bool:
        return (
            frozenset().union(*(each.sizes for each in dimensions if each.sizes < dimension.sizes)) == dimension.sizes
        )

    return [dimension for dimension in dimensions if not is_made_of_others(dimension)]


def _may_be_size(path: str) -> bool:
    return number_kind(path.partition("[")[0]) not in ("axis", "one")


def _is_offsets(tensor: TensorRecipe) -> bool:
    return len(tensor.shape) == 1 and tensor.size > 1 and (tensor.is_sorted or tensor.fill == "ramp")
