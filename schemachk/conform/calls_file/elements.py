"""Turns the elements of a saved tensor into an expression that makes them under any torch."""

from __future__ import annotations

import base64
import struct
import zlib
from collections.abc import Mapping, Sequence
from math import isfinite, prod
from typing import Any, NamedTuple

from schemachk.containers import Damaged, require_within

MOST_UNPACKED_BYTES = 1 << 20
# The columns of a wider table are features, and not fields that each mean something else.
_MOST_FIELDS = 12

Span = tuple[int, int]

# The `struct` codes of the dtypes whose values are looked at, and the bytes in one element of every dtype.
_INTEGER_CODES = {"bool": "B", "uint8": "B", "int8": "b", "int16": "h", "int32": "i", "int64": "q"}
_FLOAT_CODES = {"float16": "e", "float32": "f", "float64": "d"}
_BYTES = {
    **dict.fromkeys(("bool", "uint8", "int8", "bits8", "bits1x8", "bits2x4", "bits4x2", "float4_e2m1fn_x2"), 1),
    **{f"float8_{kind}": 1 for kind in ("e5m2", "e4m3fn", "e5m2fnuz", "e4m3fnuz", "e8m0fnu")},
    **{f"{sign}int{bits}": 1 for sign in ("", "u") for bits in range(1, 8)},
    **dict.fromkeys(("int16", "uint16", "bits16", "float16", "bfloat16"), 2),
    **dict.fromkeys(("int32", "uint32", "float32", "complex32"), 4),
    **dict.fromkeys(("int64", "uint64", "float64", "complex64"), 8),
    "complex128": 16,
}
DTYPES = frozenset(_BYTES)

# Numbers from 0 to 1 that look random. It is integer arithmetic, so every release and machine gives the same ones.
_SCATTERED = (
    "torch.arange({start}, {end}).mul(1103515245).remainder(2**31 - 1)"
    ".square().remainder(2**31 - 1).add(12345).square().remainder(2**31 - 1).double().div(2**31)"
)


class Elements(NamedTuple):
    """`source` is None for an empty tensor. Only integers have a `span`, from lowest to highest, and a `total`.

    `floats` are the saved values of a tensor of floats, if they can be read without torch.
    """

    source: str | None
    span: Span | None = None
    is_sorted: bool = False
    total: int | None = None
    floats: Sequence[float] = ()

    def highest_index(self, shape: Sequence[int]) -> int | None:
        """For a table of floats with a column of indices, the highest of them. A constant table is a placeholder."""
        if len(shape) != 2 or shape[1] > _MOST_FIELDS or len(self.floats) != prod(shape) or len(set(self.floats)) < 2:
            return None
        rows, width = shape
        columns = (self.floats[first::width] for first in range(width))
        indices = [column for column in columns if all(map(float.is_integer, column)) and min(column) >= 0]
        if all(map(float.is_integer, self.floats)):
            # Tests often use whole numbers for plain data, so here a column must also look like a numbering of groups.
            indices = [column for column in indices if min(column) == 0 and max(column) < rows]
        return min((int(max(column)) for column in indices), default=None)


def read_elements(tensor: Mapping[str, Any]) -> Elements:
    shape, dtype = list(tensor["shape"]), tensor["dtype"]
    size = prod(shape)
    if not size:
        return Elements(None)
    if tensor.get("values"):
        flat = _listed(tensor["values"], dtype, size)
    elif tensor.get("zlib"):
        flat = _packed(tensor["zlib"], dtype, size)
    elif tensor.get("range"):
        flat = _in_range(tensor["range"], tensor.get("seed"), dtype, size)
    else:
        raise Damaged("has no `values`, `zlib` or `range`")
    return flat if len(shape) == 1 else flat._replace(source=f"{flat.source}.reshape({shape})")


def _listed(values: Sequence[Any], dtype: str, size: int) -> Elements:
    if len(values) > size:
        raise Damaged("has more `values` than its shape holds")
    if _is_inexact(dtype):
        numbers = ", ".join(map(_float_source, values))
        source = _repeated(f"torch.tensor([{numbers}], dtype=torch.{dtype})", len(values), size)
        return Elements(source, floats=list(map(float, values)))
    return _integers(f"torch.tensor({values}, dtype=torch.{dtype})", values, dtype, size)


def _integers(flat: str, values: Sequence[Any], dtype: str, size: int) -> Elements:
    span = _span(values, dtype)
    repeats, rest = divmod(size, len(values))
    is_sorted = list(values) == sorted(values) and len(values) == size
    return Elements(_repeated(flat, len(values), size), span, is_sorted, repeats * sum(values) + sum(values[:rest]))


def _repeated(flat: str, length: int, size: int) -> str:
    """If there are too few elements, they repeat."""
    if length == size:
        return flat
    return f"{flat}.repeat({-(-size // length)})" + (f"[:{size}]" if size % length else "")


def _packed(text: str, dtype: str, size: int) -> Elements:
    unpacker = zlib.decompressobj()
    try:
        data = unpacker.decompress(base64.b64decode(text, validate=True), MOST_UNPACKED_BYTES + 1)
    except (ValueError, zlib.error):
        raise Damaged("has a `zlib` that cannot be unpacked") from None
    require_within(len(data), MOST_UNPACKED_BYTES, "bytes for a tensor in `zlib`")
    length, spare = divmod(len(data), _BYTES[dtype])
    if spare or not 0 < length <= size or not unpacker.eof:
        raise Damaged("has a `zlib` that does not fit its shape")
    flat = f'torch.frombuffer(bytearray.fromhex("{data.hex()}"), dtype=torch.{dtype})'
    if dtype not in _INTEGER_CODES:
        floats = struct.unpack(f"<{length}{_FLOAT_CODES[dtype]}", data) if dtype in _FLOAT_CODES else ()
        return Elements(_repeated(flat, length, size), floats=floats)
    return _integers(flat, struct.unpack(f"<{length}{_INTEGER_CODES[dtype]}", data), dtype, size)


def _in_range(ends: Sequence[float], seed: int | None, dtype: str, size: int) -> Elements:
    """With a seed the values are scattered over the range. With none they rise evenly from one end to the other."""
    is_number = [abs(end) < 1e308 for end in ends]
    if is_number != [True, True] or ends[0] > ends[1] or not 0 <= (seed or 0) < 1 << 30:
        raise Damaged("has a `range` that is not two numbers in order, or a `seed` out of range")
    low, high = ends
    span = None if _is_inexact(dtype) else _span(ends, dtype)
    if seed is None:
        spread = f"torch.arange({size}).double().mul({float(high - low)}).div({max(size - 1, 1)})"
    else:
        width = high - low + 1 if span else high - low
        spread = f"{_SCATTERED.format(start=seed * 7 + 1, end=seed * 7 + 1 + size)}.mul({float(width)})"
    source = f"{spread}.add({float(low)}){'.floor()' if span else ''}.to(torch.{dtype})"
    return Elements(source, span, span is not None and seed is None)


def _is_inexact(dtype: str) -> bool:
    return "float" in dtype or "complex" in dtype


def _float_source(value: Any) -> str:
    if value in ("nan", "inf", "-inf") or (type(value) is float and not isfinite(value)):
        return f'float("{value}")'
    if type(value) not in (int, float) or abs(value) > 1.7976931348623157e308:
        raise Damaged("has `values` that are not numbers")
    return repr(float(value))


def _span(values: Sequence[Any], dtype: str) -> Span:
    bits = 1 if dtype == "bool" else 8 * _BYTES[dtype]
    lowest = -(1 << bits - 1) if dtype.startswith("int") else 0
    if any(type(value) is not int for value in values) or not lowest <= min(values) <= max(values) < lowest + (
        1 << bits
    ):
        raise Damaged(f"has elements that {dtype} cannot hold")
    # `torch.randint` takes the highest plus one, as an int64.
    return min(*values, 2**63 - 2), min(max(values), 2**63 - 2)
