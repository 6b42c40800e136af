"""Calls as plain values, and the Python source that builds them.

The probe evaluates that source and a finding's script repeats it, so both make exactly the same tensors.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from math import isfinite, prod
from typing import NamedTuple, TypeAlias

Shape = tuple[int, ...]

CONTIGUOUS = "contiguous"
LAYOUTS = ("transposed", "offset", "stepped", "channels-last", "expanded", "padded")
SENTINEL = 77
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

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def is_inexact(self) -> bool:
        return "float" in self.dtype or "complex" in self.dtype

    @property
    def actual_layout(self) -> str:
        """The layout that it really gets: contiguous, if the shape does not allow the one in `layout`."""
        long_axes = sum(size > 1 for size in self.shape)
        fits = {
            "transposed": long_axes > 1,
            "offset": True,
            "stepped": long_axes > 0,
            "channels-last": len(self.shape) in (4, 5) and long_axes > 1 and self.shape[1] > 1,
            "expanded": long_axes > 0 and self.elements is None and self.fill in ("normal", "unit", "large"),
            "padded": any(size > 1 for size in self.shape[:-1]),
        }
        return self.layout if self.size and fits.get(self.layout) else CONTIGUOUS

    def shaped(self, shape: Shape) -> TensorRecipe:
        return self if shape == self.shape else self._replace(shape=shape, elements=None)


class CodeRecipe(NamedTuple):
    """An expression, such as `torch.float64`. It may use `device`, and the user's `EXAMPLES`."""

    text: str


Recipe: TypeAlias = "bool | int | float | complex | str | TensorRecipe | CodeRecipe | list[Recipe] | None"
ArgumentRecipes = Mapping[str, Recipe]


class CallRecipe(NamedTuple):
    """How to make the arguments of one call. An argument that is left out takes its default.

    If the operator has a functional operator, the out arguments are left out too, and are sized from its results.
    `out` is their layout, or `empty`.
    """

    arguments: ArgumentRecipes
    seed: int = 0
    out: str = CONTIGUOUS

    def with_argument(self, name: str, value: Recipe) -> CallRecipe:
        return self._replace(arguments={**self.arguments, name: value})

    def without_argument(self, name: str) -> CallRecipe:
        return self._replace(arguments={other: value for other, value in self.arguments.items() if other != name})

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
    parts = (part for name, value in arguments.items() for part in walk(value, name))
    return {path: value for path, value in parts if isinstance(value, TensorRecipe)}


def result_paths(count: int) -> list[str]:
    """The path of each result of an operator that returns `count` values."""
    return [""] if count == 1 else [f"[{index}]" for index in range(count)]


def argument_of(path: str) -> str:
    """The name of the argument, or the empty string for a path in the result."""
    return path.partition("[")[0]


def source_items(arguments: ArgumentRecipes, device: str) -> list[str]:
    """The entries of a dictionary of the arguments."""
    return [f'"{name}": {_source(value, device != "cpu")}' for name, value in arguments.items()]


def _source(value: Recipe, is_moved: bool) -> str:
    match value:
        case TensorRecipe():
            return _tensor_source(value, is_moved and not value.stays_on_cpu)
        case CodeRecipe(text):
            return text
        case list():
            return f"[{', '.join(_source(part, is_moved) for part in value)}]"
        case float() if not isfinite(value):
            return f'float("{value}")'
    return repr(value)


@lru_cache(maxsize=1024)
def _tensor_source(tensor: TensorRecipe, is_moved: bool) -> str:
    # The view is taken on the device, as a move would make it dense.
    move = ".to(device)" if is_moved else ""
    stored, view = _storage(tensor.shape, tensor.actual_layout)
    exact = f"{tensor.elements}.clone()" if tensor.elements else _pattern(tensor)
    if exact is None:
        return f"{_fill(tensor, stored)}{move}{view}"
    if not view:
        return f"{exact}{move}"
    return f"{_fill(tensor._replace(fill='sentinel'), stored)}{move}{view}.copy_({exact})"


def _storage(shape: Shape, layout: str) -> tuple[Shape, str]:
    """The shape to allocate, and the view of it that has `shape` in that layout."""
    long_axes = [axis for axis, size in enumerate(shape) if size > 1]
    match layout:
        case "transposed":
            first, second = long_axes[-2:]
            stored = resized(resized(shape, first, shape[second]), second, shape[first])
            return stored, f".transpose({first}, {second})"
        case "offset":
            return (2, *shape), "[1]"
        case "stepped":
            return resized(shape, -1, 2 * shape[-1]), "[..., ::2]"
        case "channels-last":
            return (shape[0], *shape[2:], shape[1]), ".movedim(-1, 1)"
        case "expanded":
            return resized(shape, long_axes[0], 1), f".expand({list(shape)})"
        case "padded":
            return resized(shape, -1, 2 * shape[-1]), f"[..., :{shape[-1]}]"
    return shape, ""


def resized(shape: Shape, axis: int, size: int) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def _fill(tensor: TensorRecipe, shape: Shape) -> str:
    sizes, fill = list(shape), tensor.fill
    cast = "" if tensor.dtype == "float32" else f".to(torch.{tensor.dtype})"
    if fill in ("zeros", "ones"):
        return f"torch.{fill}({sizes}){cast}"
    if fill == "sentinel":
        return f"torch.full({sizes}, {SENTINEL}.0){cast}"
    if not tensor.is_inexact:
        reach = 100 if fill == "large" else 4
        is_narrow = fill == "unit" or tensor.dtype == "bool"
        lowest, highest = tensor.span if is_narrow else (0 if tensor.dtype.startswith("u") else -reach, reach)
        cast = "" if tensor.dtype == "int64" else cast
        return f"torch.randint({lowest}, {highest + 1}, {sizes}){cast}"
    if "complex" in tensor.dtype:
        return f"torch.randn({sizes}, dtype=torch.{tensor.dtype})"
    scaling = {"large": ".mul(30)", "nan": ".log()", "infinite": ".div(0)"}.get(fill, "")
    return f"torch.{'rand' if fill == 'unit' else 'randn'}({sizes}){scaling}{cast}"


def _pattern(tensor: TensorRecipe) -> str | None:
    """The source of a fill in which each value depends on its position."""
    shape, dtype = list(tensor.shape), f"torch.{tensor.dtype}"
    if tensor.fill == "ramp":
        return f"torch.arange({tensor.size}).reshape({shape}).to({dtype})"
    if tensor.fill == "diagonal" and len(shape) > 1:
        return f"torch.eye({shape[-2]}, {shape[-1]}).mul(2).repeat({[*shape[:-2], 1, 1]}).to({dtype})"
    return None


def describe_arguments(arguments: ArgumentRecipes) -> str:
    """The arguments for a person to read, such as `x=float64[2, 3] transposed, dim=0`."""
    return ", ".join(f"{name}={_describe(value)}" for name, value in arguments.items())


def _describe(value: Recipe) -> str:
    if isinstance(value, TensorRecipe):
        fill = value.fill if value.fill in ("zeros", "ones", *NOT_FINITE) and not value.elements else ""
        layout = "" if value.actual_layout == CONTIGUOUS else value.actual_layout
        return " ".join(filter(None, (f"{value.dtype}{list(value.shape)}", layout, fill)))
    return f"[{', '.join(map(_describe, value))}]" if isinstance(value, list) else _source(value, False)
