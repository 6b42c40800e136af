"""The dtypes, argument values and kernel keys that ExecuTorch programs and runtimes both use."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from schemachk.schema.dtypes import DTYPE_NUMBERS

READABLE_PROGRAM = 12
# The key in `Runtime.loaders` for `.ptd` files.
DATA_LOADER = "executorch-data"

# In the order of c10's `ScalarType`, by the names that kernel YAML uses.
_DTYPES = """
    Byte Char Short Int Long Half Float Double ComplexHalf ComplexFloat ComplexDouble Bool QInt8 QUInt8 QInt32 BFloat16
    QUInt4x2 QUInt2x4 Bits1x8 Bits2x4 Bits4x2 Bits8 Bits16 Float8_e5m2 Float8_e4m3fn Float8_e5m2fnuz Float8_e4m3fnuz
    UInt16 UInt32 UInt64
"""
DTYPES = tuple(_DTYPES.split())
_ASCENDING = tuple(range(256))  # a dim order is a list of bytes


def dtype_name(number: int) -> str:
    """As Python spells it, such as `float32`."""
    return next((name for name, known in DTYPE_NUMBERS.items() if known == number), f"dtype {number}")


class TensorForm(NamedTuple):
    dtype: int
    dim_order: tuple[int, ...]

    @property
    def is_contiguous(self) -> bool:
        return self.dim_order == _ASCENDING[: len(self.dim_order)]

    @property
    def is_channels_last(self) -> bool:
        return len(self.dim_order) in (4, 5) and self.dim_order == (0, *range(2, len(self.dim_order)), 1)


def kernel_key(forms: Iterable[TensorForm]) -> str:
    return "v1/" + "|".join(f"{dtype};{','.join(map(str, dim_order))}" for dtype, dim_order in forms)


class Tensor(NamedTuple):
    """A tensor in a program. A dynamic size is given by its upper bound."""

    form: TensorForm
    sizes: tuple[int, ...]

    @property
    def is_stored_like_contiguous(self) -> bool:
        dims = [dim for dim in self.form.dim_order if self.sizes[dim : dim + 1] != (1,)]
        return dims == sorted(dims)


class TensorList(NamedTuple):
    items: tuple[Tensor | None, ...]


class Constant(NamedTuple):
    """Any other value. `kind` keeps `True`, `1` and `1.0` apart. Only a list of integers has its items in `value`."""

    kind: Literal["bool", "int", "float", "str", "list"]
    value: bool | int | float | str | tuple[int, ...] | None


Value = Tensor | TensorList | Constant | None


def tensors_in(value: Value) -> list[Tensor]:
    if isinstance(value, TensorList):
        return [item for item in value.items if item is not None]
    return [value] if isinstance(value, Tensor) else []
