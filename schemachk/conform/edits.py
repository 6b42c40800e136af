"""Changes to a call that keep related arguments in step, as a kernel's preconditions tend to demand."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from schemachk.conform.recipes import NOT_FINITE, Call, Recipe, Shape, Tensor, resized


def lead(call: Call) -> Tensor:
    """The first tensor of the highest rank, which the others usually follow."""
    return max(call.tensors().values(), key=lambda tensor: len(tensor.shape), default=Tensor((2, 3)))


def with_all(call: Call, **changes: Any) -> Call:
    return call.with_tensors(lambda _, tensor: tensor._replace(**changes))


def with_dtype(call: Call, old: str, new: str) -> Call:
    return call.with_tensors(lambda _, tensor: retyped(tensor, new) if tensor.dtype == old else tensor)


def retyped(tensor: Tensor, dtype: str) -> Tensor:
    if dtype == tensor.dtype:
        return tensor
    new = tensor._replace(dtype=dtype, elements=tensor.elements and f"{tensor.elements}.to(torch.{dtype})")
    return new._replace(fill="normal") if new.fill in NOT_FINITE and not new.is_inexact else new


def with_fill(call: Call, fill: str) -> Call:
    """Indices and masks stay as they are."""
    usual = lead(call)
    return call.with_tensors(lambda _, tensor: refilled(tensor, fill) if tensor.dtype == usual.dtype else tensor)


def refilled(tensor: Tensor, fill: str) -> Tensor:
    has_none = fill in NOT_FINITE and not tensor.is_inexact
    return tensor if has_none else tensor._replace(fill=fill, elements=None)


def with_shape(call: Call, new: Shape) -> Call:
    """Every tensor or list of sizes that has the lead's shape, or a part of it, takes that part of `new`."""
    old = lead(call).shape
    parts = (slice(None), slice(-1, None), slice(1, 2), slice(1), slice(1, None), slice(-1), slice(2, None))
    follows = {old[part]: new[part] for part in reversed(parts) if old[part] or part == slice(None)}
    call = call.with_tensors(lambda _, tensor: tensor.shaped(follows.get(tensor.shape, tensor.shape)))
    for name, value in call.arguments.items():
        if old and value == list(old):
            call = call.having(name, list(new))
    return call


def with_size(call: Call, old: int, new: int, integers_too: bool = False) -> Call:
    """Every size that is `old` becomes `new`."""

    def visit(value: Recipe) -> Recipe:
        if isinstance(value, list):
            return [visit(part) for part in value]
        if isinstance(value, Tensor):
            return value.shaped(tuple(new if size == old else size for size in value.shape))
        return new if integers_too and type(value) is int and value == old else value

    return call._replace(arguments={name: visit(value) for name, value in call.arguments.items()})


def with_axis(call: Call, axis: int, old: int, new: int) -> Call:
    """That axis, which may count from the end, becomes `new` in each tensor where it is `old`."""

    def change(_: str, tensor: Tensor) -> Tensor:
        has_it = -len(tensor.shape) <= axis < len(tensor.shape) and tensor.shape[axis] == old
        return tensor.shaped(resized(tensor.shape, axis, new)) if has_it else tensor

    return call.with_tensors(change)


def resizings(call: Call, path: str, axis: int, new: int) -> Iterator[Call]:
    """The ways to give one axis of one tensor a new size, from those that take most along to those that take least."""
    tensor = call.tensors()[path]
    old = tensor.shape[axis]
    yield with_axis(call, axis - len(tensor.shape), old, new)
    yield with_axis(call, axis, old, new)
    yield with_size(call, old, new)
    yield call.with_tensor(path, tensor.shaped(resized(tensor.shape, axis, new)))


def with_length(call: Call, old: int, new: int) -> Call:
    """Every list of `old` tensors gets `new` of them."""
    for name, value in call.arguments.items():
        if isinstance(value, list) and len(value) == old and any(isinstance(part, Tensor) for part in value):
            call = call.having(name, stretched(value, new))
    return call


def stretched(values: list[Recipe], length: int) -> list[Recipe]:
    return (values * length)[:length]
