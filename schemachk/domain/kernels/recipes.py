"""Calls as plain values. `recipe_source.py` writes the Python source that builds them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple, TypeAlias

Shape = tuple[int, ...]

CONTIGUOUS = "contiguous"
# The layout of a tensor that has its own `strides` and `offset`.
STRIDED = "strided"
LAYOUTS = ("transposed", "offset", "stepped", "channels-last", "expanded", "padded")
NOT_FINITE = ("nan", "infinite")


class TensorRecipe(NamedTuple):
    """How to make a tensor. `fill` names the kind of its values, such as `normal`, `unit` or `zeros`.

    `span` is the range of a `unit` fill of integers. If `elements` is set, that expression is used in place of `fill`.
    """

    shape: Shape
    dtype: str = "float32"
    fill: str = "normal"
    layout: str = CONTIGUOUS
    span: tuple[int, int] = (0, 1)
    elements: str | None = None
    stays_on_cpu: bool = False
    # Whether it is a vector of integers that never decrease, as offsets are.
    is_sorted: bool = False
    # The sum of `elements`, if they are integers.
    total: int | None = None
    # If an example gave it as a table of floats with a column of indices, like the batch index of boxes: the highest.
    highest_index: int | None = None
    # The shape of `elements`, if the tensor was resized since. They are then repeated or cut to fit.
    elements_shape: Shape | None = None
    strides: Shape = ()
    offset: int = 0
    # Strided tensors of one call that have the same number here are views of one buffer.
    storage: int | None = None
    # The path of an earlier argument that is the very same tensor. It counts only while the two recipes are equal.
    same_as: str | None = None

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def is_inexact(self) -> bool:
        return "float" in self.dtype or "complex" in self.dtype

    @property
    def has_index_column(self) -> bool:
        return self.highest_index is not None

    @property
    def is_ordinary(self) -> bool:
        """Whether it holds integers, or floats that are varied, finite and of moderate size."""
        return self.fill in ("normal", "unit", "sentinel") or not self.is_inexact

    @property
    def drawn_from(self) -> tuple[int, int]:
        """The least and the greatest value of a random fill of integers."""
        if self.fill == "unit" or self.dtype == "bool":
            return self.span
        reach = 100 if self.fill == "large" else 4
        return 0 if self.dtype.startswith("u") else -reach, reach

    @property
    def actual_layout(self) -> str:
        """The layout that it really gets: contiguous, if the shape does not allow the one in `layout`."""
        if self.layout == CONTIGUOUS:
            return CONTIGUOUS
        long_axes = sum(size > 1 for size in self.shape)
        is_random = self.elements is None and not self.is_sorted
        fits = {
            STRIDED: True,
            "transposed": long_axes > 1,
            "offset": True,
            "stepped": long_axes > 0,
            "channels-last": len(self.shape) in (4, 5) and long_axes > 1 and self.shape[1] > 1,
            "expanded": long_axes > 0 and is_random and self.fill in ("normal", "unit", "large"),
            "padded": any(size > 1 for size in self.shape[:-1]),
        }
        if self.layout == STRIDED and self.storage is None and not self.offset:
            fits[STRIDED] = not self.has_plain_strides
        return self.layout if self.size and fits.get(self.layout) else CONTIGUOUS

    def shaped(self, shape: Shape) -> TensorRecipe:
        """With the same rank, it keeps the order of its axes in memory, and the kind of values that it has."""
        if shape == self.shape:
            return self
        new = self._replace(shape=shape, storage=None)
        has_same_rank = len(shape) == len(self.shape)
        if self.layout == STRIDED and has_same_rank:
            new = new._replace(strides=_strides_like(self, shape))
        elif self.layout == STRIDED:
            new = new._replace(layout=CONTIGUOUS, strides=(), offset=0)
        if self.elements is not None and self._may_be_permutation():
            return new._replace(elements=None, elements_shape=None, fill="ramp")
        if self.elements is None or self.is_sorted or not has_same_rank:
            return new._replace(elements=None, elements_shape=None)
        original = self.elements_shape or self.shape
        return new._replace(elements_shape=None if original == shape else original)

    def _may_be_permutation(self) -> bool:
        """Repeating or cutting one would give a vector that is none."""
        is_whole_vector = len(self.shape) == 1 and self.size > 2 and self.elements_shape is None
        is_like_one = self.span == (0, self.size - 1) and self.total == self.size * (self.size - 1) // 2
        return is_whole_vector and is_like_one and not self.is_sorted

    def with_strides(self, strides: Sequence[int], offset: int = 0) -> TensorRecipe:
        return self._replace(layout=STRIDED, strides=tuple(strides), offset=offset)

    @property
    def has_plain_strides(self) -> bool:
        return self.strides == tuple(prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    @property
    def extent(self) -> int:
        """The number of elements that the buffer of a strided tensor needs."""
        return self.offset + 1 + sum((size - 1) * step for size, step in zip(self.shape, self.strides, strict=True))

    @property
    def is_overlapping(self) -> bool:
        """Whether several of its elements are at one address, so that it cannot be written."""
        if self.actual_layout == STRIDED:
            return self.extent - self.offset < self.size
        return self.actual_layout == "expanded"


def _strides_like(tensor: TensorRecipe, shape: Shape) -> Shape:
    strides, step = [0] * len(shape), 1
    for axis in sorted(range(len(shape)), key=lambda axis: (tensor.strides[axis], -axis)):
        if tensor.strides[axis]:
            strides[axis] = step
            step *= max(1, shape[axis])
    return tuple(strides)


class CodeRecipe(NamedTuple):
    """An expression, such as `torch.float64`. It may use `device`, and the user's `EXAMPLES`."""

    text: str


Recipe: TypeAlias = "bool | int | float | complex | str | TensorRecipe | CodeRecipe | list[Recipe] | None"
ArgumentRecipes = Mapping[str, Recipe]


class CallRecipe(NamedTuple):
    """How to make the arguments of one call. An argument that is left out takes its default.

    If the operator has a functional operator, the out arguments are left out too, and are sized from its results.
    `out` is their layout, or `empty`, or `input` to pass an input again.
    """

    arguments: ArgumentRecipes
    seed: int = 0
    out: str = CONTIGUOUS

    def with_argument(self, name: str, value: Recipe) -> CallRecipe:
        return self._replace(arguments={**self.arguments, name: value})

    def without_argument(self, name: str) -> CallRecipe:
        return self._replace(arguments={other: value for other, value in self.arguments.items() if other != name})

    @property
    def key(self) -> str:
        """Equal for calls that differ at most in their seed."""
        return repr((self.out, sorted(self.arguments.items())))

    @property
    def options(self) -> str:
        """Equal for calls that differ only in their tensors."""
        return self.with_tensors(lambda *_: TensorRecipe(())).key

    @property
    def largest(self) -> int:
        """The number of elements of its largest tensor."""
        return max((tensor.size for tensor in self.tensors().values()), default=0)

    @property
    def has_objects(self) -> bool:
        """Whether it passes an object of the user's examples, which all calls share and any may change."""
        parts = (part for name, value in self.arguments.items() for _, part in walk(value, name))
        return any(isinstance(part, CodeRecipe) and part.text.startswith("EXAMPLES") for part in parts)

    def tensors(self) -> dict[str, TensorRecipe]:
        return tensors_in(self.arguments)

    def with_tensors(self, change: Callable[[str, TensorRecipe], TensorRecipe]) -> CallRecipe:
        def visit(value: Recipe, path: str) -> Recipe:
            if isinstance(value, list):
                return [visit(part, f"{path}[{index}]") for index, part in enumerate(value)]
            return change(path, value) if isinstance(value, TensorRecipe) else value

        return self._replace(arguments={name: visit(value, name) for name, value in self.arguments.items()})

    def with_tensor(self, path: str, tensor: TensorRecipe) -> CallRecipe:
        return self.with_tensors(lambda other, old: tensor if other == path else old)


def walk(value: Recipe, path: str) -> Iterator[tuple[str, Recipe]]:
    """The value and everything inside it, with the paths by which the probe names them."""
    yield path, value
    if isinstance(value, list):
        for index, part in enumerate(value):
            yield from walk(part, f"{path}[{index}]")


def tensors_in(arguments: ArgumentRecipes) -> dict[str, TensorRecipe]:
    found = {}
    for name, value in arguments.items():
        if isinstance(value, TensorRecipe):
            found[name] = value
        elif isinstance(value, list):
            found.update((path, part) for path, part in walk(value, name) if isinstance(part, TensorRecipe))
    return found


def result_paths(count: int) -> list[str]:
    """The path of each result of an operator that returns `count` values."""
    return [""] if count == 1 else [f"[{index}]" for index in range(count)]


def argument_of(path: str) -> str:
    """The name of the argument, or the empty string for a path in the result."""
    return path.partition("[")[0]


def repeated_tensors(arguments: ArgumentRecipes) -> dict[str, str]:
    """For the path of each tensor that is passed again: the path at which it is first passed."""
    earlier: dict[str, TensorRecipe] = {}
    repeated = {}
    for path, tensor in tensors_in(arguments).items():
        if tensor.same_as is None:
            earlier[path] = tensor
        elif earlier.get(tensor.same_as) == tensor._replace(same_as=None):
            repeated[path] = tensor.same_as
    return repeated


def resized(shape: Shape, axis: int, size: int) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)
