"""Descriptions of the arguments and results of a call. The tensors themselves stay in the worker process."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias


class DynamicSize(NamedTuple):
    """A number from a fake kernel that depends on data. A bound is None where the range is open."""

    symbol: str
    lowest: int | None = None
    highest: int | None = None

    def __str__(self) -> str:
        return self.symbol


Sizes: TypeAlias = tuple[int | DynamicSize, ...]


class TensorInfo(NamedTuple):
    """A tensor without its elements. Tensors that share memory have the same `storage`.

    A nested tensor has no `shape`, and only a dense tensor has `stride` and `storage`.
    """

    dtype: str
    device: str
    shape: Sizes | None = None
    stride: Sizes | None = None
    storage: int | None = None

    @property
    def type(self) -> str:
        return "Tensor"

    @property
    def is_empty(self) -> bool:
        return self.shape is not None and 0 in self.shape


class ListInfo(NamedTuple):
    """A list or a tuple. Its elements have paths of their own."""

    length: int

    @property
    def type(self) -> str:
        return "list"


class ScalarInfo(NamedTuple):
    """Any other value. `type` is a name such as `int` or `None`, and only an int or a bool has a `value`."""

    type: str
    value: int | DynamicSize | None = None


ValueInfo: TypeAlias = TensorInfo | ListInfo | ScalarInfo


def tensors_among(values: Mapping[str, ValueInfo]) -> dict[str, TensorInfo]:
    return {path: value for path, value in values.items() if isinstance(value, TensorInfo)}
