"""The facts about an ExecuTorch call that can decide whether its kernel runs it.

The same function describes the trial calls that were measured and the calls in a user's program. Snapshots store the
result, so its spelling must not change.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from schemachk.domain.executorch import Constant, Tensor, TensorList, Value, tensors_in
from schemachk.schema.model import Argument, Schema
from schemachk.schema.types import NamedType, OptionalType, holds_tensors, required

# Starts an option that selects what the kernel does. Its other values say nothing about one that was not measured.
MODE = "!"

_DIMENSION_NAMES = frozenset({"dim", "dims", "dim0", "dim1", "dim2", "dimension"})
_MODE_NAMES = frozenset({"memory_format", "interpolation_mode", "padding_mode", "compute_mode", "normalization"})
_PADDING_NAMES = frozenset({"pad", "padding"})


class CallTraits(NamedTuple):
    """`dtypes` has the dtype number of each tensor argument, or `-` for None: `6,6,-,6`.

    `layout` is the highest rank. If any tensor is not contiguous, the dim order of each follows: `4/l4/c/-/l4`.
    `options` has a short word for each argument that is likely to matter, such as a flag or the way it broadcasts.
    """

    dtypes: str
    layout: str
    options: tuple[str, ...]

    @property
    def rank(self) -> str:
        """It is also the layout that the call would have with contiguous tensors."""
        return self.layout.partition("/")[0]

    @property
    def is_contiguous(self) -> bool:
        return "/" not in self.layout


def describe_call(schema: Schema, values: Sequence[Value]) -> CallTraits:
    """`values` has one item for each argument of the schema."""
    pairs = list(zip(schema.arguments, values, strict=True))
    groups = [tensors_in(value) for argument, value in pairs if holds_tensors(argument.type)]
    tensors = [tensor for group in groups for tensor in group]
    rank = max((len(tensor.sizes) for tensor in tensors), default=0)
    layout = str(rank)
    if not all(tensor.form.is_contiguous for tensor in tensors):
        unusual: dict[tuple[int, ...], str] = {}
        layout += "".join(f"/{_distinct([_dim_order(tensor, unusual) for tensor in group])}" for group in groups)
    results = [tensor for argument, value in pairs if argument.is_write for tensor in tensors_in(value)]
    options = [_option(argument, value, rank, results[:1]) for argument, value in pairs if not argument.is_out]
    dtypes = ",".join(_distinct([str(tensor.form.dtype) for tensor in group]) for group in groups)
    return CallTraits(dtypes, layout, tuple(options))


def _distinct(words: list[str]) -> str:
    return "+".join(sorted(set(words))) or "-"


def _dim_order(tensor: Tensor, unusual: dict[tuple[int, ...], str]) -> str:
    """Kernels know two dim orders. Of the others, it matters only which are equal, and `unusual` numbers those."""
    form = tensor.form
    if form.is_contiguous:
        return "c"
    return (
        f"l{len(form.dim_order)}" if form.is_channels_last else unusual.setdefault(form.dim_order, f"x{len(unusual)}")
    )


def _option(argument: Argument, value: Value, rank: int, result: list[Tensor]) -> str:
    if value is None:
        return "-"
    if isinstance(value, Tensor):
        return _relative_size(value, result)
    if isinstance(value, TensorList):
        return _list_option(argument, value)
    if value.kind == "str" or argument.name in _MODE_NAMES:
        return MODE + re.sub(r"\W", "_", str(value.value))
    if _is_named(argument, "bool"):
        return MODE + ("T" if value.value else "F")
    if _is_named(argument, "Scalar"):
        return "inf" if isinstance(value.value, float) and math.isinf(value.value) else value.kind[0]
    return _number_option(argument.name, value, rank)


def _is_named(argument: Argument, type_name: str) -> bool:
    type_ = required(argument.type)
    return isinstance(type_, NamedType) and type_.name == type_name


def _relative_size(tensor: Tensor, result: list[Tensor]) -> str:
    """Optimized kernels choose their code by this."""
    elements = math.prod(tensor.sizes)
    if not tensor.sizes or elements == 0:
        return "e" if tensor.sizes else "s"  # empty, or a scalar
    if result and tensor.sizes == result[0].sizes:
        return "="
    if elements == 1:
        return "1"
    return f"{'c' if tensor.sizes[-1] == 1 else 'r'}{len(tensor.sizes)}"  # a column, or any other of its rank


def _list_option(argument: Argument, value: TensorList) -> str:
    """For a list of indices, how many there are and where they start. For another, whether it has an empty tensor."""
    if isinstance(getattr(argument.type, "element", None), OptionalType):
        positions = [position for position, item in enumerate(value.items) if item is not None]
        return f"{min(len(positions), 2)}@{min(positions, default=0)}"
    return "e" if any(0 in tensor.sizes for tensor in tensors_in(value)) else ""


def _number_option(name: str, constant: Constant, rank: int) -> str:
    numbers = constant.value if isinstance(constant.value, tuple) else (constant.value,)
    integers = [number for number in numbers if isinstance(number, int)]
    if not numbers:
        return "e"
    if name in _DIMENSION_NAMES:
        # The last dimension has its own name, since kernels have special code for it at every rank.
        dims = sorted(number % max(rank, 1) for number in integers)
        return "".join("z" if dim == rank - 1 else str(dim) for dim in dims)
    if name in _PADDING_NAMES:
        return MODE + ("neg" if min(integers, default=0) < 0 else "")
    return "many" if name == "groups" and integers != [1] else ""
