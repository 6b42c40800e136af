"""Changes to a call that keep related arguments consistent, as most kernels require."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from schemachk.domain.kernels.recipes import NOT_FINITE, CallRecipe, Recipe, Shape, TensorRecipe, resized


def main_tensor(call: CallRecipe) -> TensorRecipe:
    """The first tensor of the highest rank, which the others usually follow."""
    return max(call.tensors().values(), key=lambda tensor: len(tensor.shape), default=TensorRecipe((2, 3)))


def with_all(call: CallRecipe, **changes: Any) -> CallRecipe:
    return call.with_tensors(lambda _, tensor: tensor._replace(**changes))


def with_dtype(call: CallRecipe, old: str, new: str) -> CallRecipe:
    return call.with_tensors(lambda _, tensor: retyped(tensor, new) if tensor.dtype == old else tensor)


def retyped(tensor: TensorRecipe, dtype: str) -> TensorRecipe:
    if dtype == tensor.dtype:
        return tensor
    new = tensor._replace(dtype=dtype, elements=tensor.elements and f"{tensor.elements}.to(torch.{dtype})")
    return new._replace(fill="normal") if new.fill in NOT_FINITE and not new.is_inexact else new


def with_fill(call: CallRecipe, fill: str) -> CallRecipe:
    """Only tensors with the dtype of the main tensor change, so indices and masks stay valid."""
    usual = main_tensor(call)
    return call.with_tensors(lambda _, tensor: refilled(tensor, fill) if tensor.dtype == usual.dtype else tensor)


def refilled(tensor: TensorRecipe, fill: str) -> TensorRecipe:
    cannot_hold_it = fill in NOT_FINITE and not tensor.is_inexact
    return tensor if cannot_hold_it else tensor._replace(fill=fill, elements=None, elements_shape=None)


def with_shape(call: CallRecipe, new: Shape) -> CallRecipe:
    """Gives the main tensor a new shape. Tensors and lists of sizes that matched a part of the old shape follow."""
    old = main_tensor(call).shape
    parts = (slice(None), slice(-1, None), slice(1, 2), slice(1), slice(1, None), slice(-1), slice(2, None))
    follows = {old[part]: new[part] for part in reversed(parts) if old[part] or part == slice(None)}
    call = call.with_tensors(lambda _, tensor: tensor.shaped(follows.get(tensor.shape, tensor.shape)))
    for name, value in call.arguments.items():
        if old and value == list(old):
            call = call.with_argument(name, list(new))
    return call


def with_size(call: CallRecipe, old: int, new: int, integers_too: bool = False) -> CallRecipe:
    """Every size that is `old` becomes `new`."""

    def visit(value: Recipe) -> Recipe:
        if isinstance(value, list):
            return [visit(part) for part in value]
        if isinstance(value, TensorRecipe):
            return value.shaped(tuple(new if size == old else size for size in value.shape))
        return new if integers_too and type(value) is int and value == old else value

    return call._replace(arguments={name: visit(value) for name, value in call.arguments.items()})


def with_axis(call: CallRecipe, axis: int, old: int, new: int) -> CallRecipe:
    """That axis, which may count from the end, becomes `new` in each tensor where it is `old`."""

    def change(_: str, tensor: TensorRecipe) -> TensorRecipe:
        has_it = -len(tensor.shape) <= axis < len(tensor.shape) and tensor.shape[axis] == old
        return tensor.shaped(resized(tensor.shape, axis, new)) if has_it else tensor

    return call.with_tensors(change)


def resizings(call: CallRecipe, path: str, axis: int, new: int) -> Iterator[CallRecipe]:
    """The ways to give one axis of one tensor a new size, with those that change most other tensors first."""
    tensor = call.tensors()[path]
    old = tensor.shape[axis]
    yield with_axis(call, axis - len(tensor.shape), old, new)
    yield with_axis(call, axis, old, new)
    yield with_size(call, old, new)
    yield call.with_tensor(path, tensor.shaped(resized(tensor.shape, axis, new)))


def with_length(call: CallRecipe, old: int, new: int) -> CallRecipe:
    """Every list of `old` tensors gets `new` of them."""
    for name, value in call.arguments.items():
        if isinstance(value, list) and len(value) == old and any(isinstance(part, TensorRecipe) for part in value):
            call = call.with_argument(name, stretched(value, new))
    return call


def stretched(values: list[Recipe], length: int) -> list[Recipe]:
    return (values * length)[:length]
