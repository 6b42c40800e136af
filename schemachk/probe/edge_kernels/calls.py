"""The notation in which sample calls are written, and the list that they are collected in."""

from __future__ import annotations

from typing import Any, Callable, Iterable, NamedTuple, Sequence, Tuple

Shape = Tuple[int, ...]


class Like(NamedTuple):
    """A tensor argument of a sample. Its dtype is `dtype`, or else that of its `group`, which the trials vary.

    `values` names a kind of random content in `tensors.py`, or is a function from the shape to the content.
    """

    shape: Shape
    values: Any = "positive"
    group: str = "main"
    dtype: str | None = None


class DTypeOf(NamedTuple):
    """A `ScalarType` argument that has the dtype of a group."""

    group: str


class Sample:
    """The arguments of one call, without its `out` arguments. Arguments that are left out have their defaults."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self.arguments = arguments
        self.keywords = keywords


class Family(NamedTuple):
    """The samples of one operator. `samples` is given a shape of each rank in `ranks`.

    `result_group` is set if the caller chooses the dtype of the result. The values are not compared if `is_random`.
    With `rounds`, an integer result may differ by one.
    """

    samples: Callable[[Shape], Iterable[Sample]]
    ranks: Sequence[int]
    result_group: str | None
    is_random: bool
    rounds: bool


FAMILIES: dict[str, Family] = {}
ALL_RANKS = range(7)
# Operators such as pixel_shuffle are decomposed into copies of this many dimensions.
HIGH_RANKS = range(9)


def samples_of(
    names: str,
    ranks: Sequence[int] = ALL_RANKS,
    result_group: str | None = None,
    is_random: bool = False,
    rounds: bool = False,
) -> Callable[[Callable[[Shape], Iterable[Sample]]], None]:
    """Register the samples of these operators. A name without a namespace is in `aten`."""

    def register(samples: Callable[[Shape], Iterable[Sample]]) -> None:
        for name in names.split():
            FAMILIES[name if "::" in name else f"aten::{name}"] = Family(
                samples, ranks, result_group, is_random, rounds
            )

    return register


def other(shape: Shape, values: Any = "positive") -> Like:
    """A tensor whose dtype may differ from that of the first."""
    return Like(shape, values, group="other")


def mask(shape: Shape) -> Like:
    return Like(shape, "sparse", group="mask")


def indices(shape: Shape, bound: int) -> Like:
    """Positions below `bound`. Neighbours along any dimension differ."""
    return Like(shape, ("below", bound), group="index")


def resized(shape: Shape, dim: int, size: int) -> Shape:
    return (*shape[:dim], size, *shape[dim + 1 :])


def dims_to_try(shape: Shape) -> Sequence[int]:
    """Every dimension at rank 4, where the dim order can make them differ. At other ranks, the two ends."""
    if len(shape) == 4:
        return range(4)
    return sorted({0, max(0, len(shape) - 1)})
