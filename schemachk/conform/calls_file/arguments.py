"""Turns the arguments of a saved call into recipes.

A recipe is Python source that gets run, and the file is untrusted. So no text from the file is copied into a recipe
unless it is on a list of known names.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from math import prod
from typing import Any

from schemachk.conform.calls_file.elements import DTYPES, Elements, read_elements
from schemachk.containers import Damaged, require_within
from schemachk.domain.kernels.recipes import CONTIGUOUS, ArgumentRecipes, CallRecipe, CodeRecipe, Recipe, TensorRecipe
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
    return _with_relations(call).arguments


def example_recipe(arguments: Mapping[str, Any]) -> CallRecipe:
    """A call from a Python file of examples, as the probe describes it. The source in it is the probe's own."""

    def read(value: Any) -> Recipe:
        if isinstance(value, list):
            return [read(part) for part in value]
        if not isinstance(value, dict):
            scalar: Recipe = value
            return scalar
        if "code" in value:
            return CodeRecipe(value["code"])
        span = tuple(value["range"]) if "range" in value else None
        is_sorted, floats = value.get("is_sorted", False), value.get("floats", ())
        return _tensor_recipe(value, Elements(value["elements"], span, is_sorted, value.get("total"), floats))

    return _with_relations(CallRecipe({name: read(value) for name, value in arguments.items()}))


def _with_relations(call: CallRecipe) -> CallRecipe:
    """Adds what follows from all tensors of a call together."""
    tensors = call.tensors()
    # A CPU tensor has to stay there only if the call also has tensors on another device.
    is_on_cpu = all(tensor.stays_on_cpu for tensor in tensors.values())
    first_paths: dict[object, str] = {}
    for path, tensor in tensors.items():
        first_paths.setdefault(_view(tensor), path)
    views_of_storage = Counter(tensors[path].storage for path in first_paths.values())

    def relate(path: str, tensor: TensorRecipe) -> TensorRecipe:
        first = path if tensor.storage is None else first_paths[_view(tensor)]
        tensor = tensors[first]._replace(same_as=None if first == path else first)
        if views_of_storage[tensor.storage] == 1:
            tensor = tensor._replace(storage=None)
        if tensor.actual_layout == CONTIGUOUS:
            tensor = tensor._replace(layout=CONTIGUOUS, strides=())
        return tensor._replace(stays_on_cpu=False) if is_on_cpu else tensor

    return call.with_tensors(relate)


def _view(tensor: TensorRecipe) -> object:
    return tensor.storage, tensor.dtype, tensor.shape, tensor.strides, tensor.offset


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
        return _tensor_recipe(tensor, read_elements(tensor))
    except Damaged as error:
        raise Damaged(f"`{path}` {error.message}") from None


def _tensor_recipe(tensor: Mapping[str, Any], elements: Elements) -> TensorRecipe:
    shape = tuple(tensor["shape"])
    recipe = TensorRecipe(
        shape,
        tensor["dtype"],
        elements=elements.source,
        stays_on_cpu=tensor.get("device") in (None, "cpu"),
        is_sorted=elements.is_sorted and len(shape) == 1 and shape[0] > 1,
        total=elements.total,
        highest_index=elements.highest_index(shape),
        storage=tensor.get("memory"),
    )
    strides = tensor.get("strides") or [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    recipe = recipe.with_strides(strides, tensor.get("offset") or 0)
    return recipe._replace(fill="unit", span=elements.span) if elements.span else recipe
