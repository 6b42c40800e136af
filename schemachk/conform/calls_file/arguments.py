"""Turns the arguments of a saved call into recipes.

A recipe is Python source that gets run, and the file is untrusted. So no text from the file is copied into a recipe
unless it is on a list of known names.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from math import prod
from typing import Any

from schemachk.conform.calls_file.elements import DTYPES, read_elements
from schemachk.containers import Damaged, require_within
from schemachk.domain.kernels.recipes import ArgumentRecipes, CallRecipe, CodeRecipe, Recipe, TensorRecipe
from schemachk.json_validation import find_mismatch
from schemachk.schema.dtypes import DTYPE_NUMBERS

MOST_ELEMENTS = 1 << 28
MOST_DIMENSIONS = 64
MOST_NESTED_LISTS = 8

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_CONSTANTS = {
    *DTYPE_NUMBERS,
    *("contiguous_format", "preserve_format", "channels_last", "channels_last_3d"),
    *("strided", "sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc", "jagged", "_mkldnn"),
}
_TENSOR = {
    "dtype": str,
    "shape": [int],
    "strides": ([int], None),
    "offset": (int, None),
    "memory": (int, None),
    "device": (str, None),
    "values": (list, None),
    "zlib": (str, None),
    "range": ([(int, float)], None),
    "seed": (int, None),
}


def read_arguments(arguments: Mapping[str, Any]) -> ArgumentRecipes:
    if not all(map(_NAME.fullmatch, arguments)):
        raise Damaged("a key of `arguments` is not a name")
    call = CallRecipe({name: _read_value(value, name, 0) for name, value in arguments.items()})
    require_within(sum(tensor.size for tensor in call.tensors().values()), MOST_ELEMENTS, "elements")
    # A CPU tensor has to stay there only if the call also has tensors on another device.
    if all(tensor.stays_on_cpu for tensor in call.tensors().values()):
        call = call.with_tensors(lambda _, tensor: tensor._replace(stays_on_cpu=False))
    return call.arguments


def _read_value(value: Any, path: str, depth: int) -> Recipe:
    match value:
        case int() if value.bit_length() > 64:
            raise Damaged(f"`{path}` does not fit in 64 bits")
        case None | int() | float() | str():
            return value
        case list():
            require_within(depth + 1, MOST_NESTED_LISTS, "nested lists")
            return [_read_value(part, f"{path}[{index}]", depth + 1) for index, part in enumerate(value)]
        case {"shape": _}:
            return _read_tensor(value, path)
        case {"torch": str(name)} if name in _CONSTANTS:
            return CodeRecipe(f"torch.{name}")
        case {"device": str()}:
            return CodeRecipe("device")
        case {"float": "nan" | "inf" | "-inf" as word}:
            return float(word)
        case {"complex": [float() | "nan" | "inf" | "-inf" as real, float() | "nan" | "inf" | "-inf" as imaginary]}:
            return CodeRecipe(f'complex(float("{real}"), float("{imaginary}"))')
    raise Damaged(f"`{path}` is not a value that a calls file can hold")


def _read_tensor(tensor: Mapping[str, Any], path: str) -> TensorRecipe:
    if (key := find_mismatch(tensor, _TENSOR)) is not None:
        raise Damaged(f"`{path}{key}` is missing or of the wrong type")
    shape, strides, offset = tuple(tensor["shape"]), tensor.get("strides"), tensor.get("offset") or 0
    if tensor["dtype"] not in DTYPES:
        raise Damaged(f"`{path}.dtype` is not a dtype of a dense tensor")
    require_within(len(shape), MOST_DIMENSIONS, "dimensions")
    if min(*shape, *strides or (), offset, 0) < 0 or (strides is not None and len(strides) != len(shape)):
        raise Damaged(f"`{path}` has a negative size, stride or offset, or not one stride for each size")
    reach = sum((size - 1) * step for size, step in zip(shape, strides or (), strict=False) if size)
    require_within(max(prod(size or 1 for size in shape), offset + reach), MOST_ELEMENTS, "elements")
    try:
        elements, span = read_elements(tensor)
    except Damaged as error:
        raise Damaged(f"`{path}` {error.message}") from None
    recipe = TensorRecipe(shape, tensor["dtype"], elements=elements, stays_on_cpu=tensor.get("device") in (None, "cpu"))
    return recipe._replace(fill="unit", span=span) if span else recipe
