"""Calls with sizes at and around the widths of vectors and blocks, where fast paths and second blocks begin."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from schemachk.conform.inputs.dimensions import Dimension
from schemachk.conform.inputs.edits import main_tensor
from schemachk.domain.kernels.recipes import CallRecipe

# A large multiple of every width finds an aligned path, and a large odd size finds a limit or a tail, so those come
# early. Smaller sizes lead up to them, so that a slow kernel is noticed in time. 32,768 is `at::internal::GRAIN_SIZE`.
_SIZES = (67, 515, 4097, 4096, 128, 48, 1031, 64, 33001, 256, 31, 2049, 96, 8199, 1024, 16, 129, 200, 32, 255, 512, 24)
_MORE_SIZES = (1024, 17, 257, 2048, 63, 192, 65, 768, 127, 33, 1000, 15, 511, 1025, 384, 4095, 80, 513, 12, 65541)
# The sizes that all dimensions get at once: the largest of a row that fits.
_ALIGNED, _RAGGED = (256, 128, 64, 32, 16, 8), (261, 131, 70, 37, 19, 9)
_LARGEST_WITH_ALL_GROWN = 1 << 14


def large_calls(
    base: CallRecipe, dimensions: Sequence[Dimension], variants: Sequence[CallRecipe], largest: int
) -> Iterator[CallRecipe]:
    """`variants` are valid calls with the shapes of `base`, and other dtypes, layouts or options."""
    one_by_one = (_one_grown(base, dimensions, each, size, largest) for size in _SIZES for each in dimensions)
    # A fast path is usually for one dtype, and for aligned sizes.
    firsts: dict[str, CallRecipe] = {}
    for call in (base, *variants):
        firsts.setdefault(main_tensor(call).dtype, call)
    in_order = [*firsts.values(), *(call for call in variants if call not in firsts.values())]
    plan = [(base, _RAGGED), *((call, _ALIGNED) for call in in_order), *((call, _RAGGED) for call in in_order)]
    together = (_all_grown(call, dimensions, sizes) for call, sizes in plan)
    yield from filter(None, chain.from_iterable(zip_longest(one_by_one, together)))
    for round, size in enumerate((*_SIZES[:2], *_MORE_SIZES, *_SIZES[2:])):
        for number, dimension in enumerate(dimensions):
            call = variants[(round + number) % len(variants)] if variants else base
            yield _one_grown(call, dimensions, dimension, size, largest)


def _one_grown(
    call: CallRecipe, dimensions: Sequence[Dimension], grown: Dimension, size: int, largest: int
) -> CallRecipe:
    """Other dimensions give way if the call would be too large."""
    call = grown.resized(call, max(1, size // grown.spread))
    for other in sorted(dimensions, key=lambda other: -other.unit):
        if call.largest > largest and not other.sizes & grown.sizes:
            call = other.resized(call, 1)
    return call


def _all_grown(call: CallRecipe, dimensions: Sequence[Dimension], sizes: Sequence[int]) -> CallRecipe:
    """If they do not all fit even at 32, only the first few grow: the last axes, along which vectors lie."""
    disjoint: list[Dimension] = []
    for dimension in dimensions:
        if not any(dimension.sizes & other.sizes for other in disjoint):
            disjoint.append(dimension)
    for count in range(len(disjoint), 0, -1):
        for size in sizes if count == 1 else sizes[:4]:
            grown = call
            for number, dimension in enumerate(disjoint[:count]):
                # Unequal, so that a kernel which mixes two dimensions up shows it.
                grown = dimension.resized(grown, size * 2 if number == 0 and size < 100 else size)
            if grown.largest <= (_LARGEST_WITH_ALL_GROWN if size > 64 else 2 * _LARGEST_WITH_ALL_GROWN):
                return grown
    return call
