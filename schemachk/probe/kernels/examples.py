"""Reads the calls that a user gives with `--examples`."""

from __future__ import annotations

import math
from typing import Any

import torch

from .. import Refusal
from ..libraries import import_file, operator_name
from ..recording.encoding import encode_layout
from ..recording.memory import shared_memory
from .values import dtype_name, is_plain, replaced

_FORM = "EXAMPLES = [(operator, args, kwargs), ...]"
_LONGEST_LITERAL = 64
# The values of a table of floats are sent along, as a column of it may hold indices.
_LARGEST_TABLE = 4096
_TABLE_DTYPES = (torch.float16, torch.float32, torch.float64)

# A call refers to this list for a value that cannot be written as Python source.
EXAMPLES: list[Any] = []


def read(*paths: str) -> dict[str, list[dict[str, Any]]]:
    """For each operator, its examples: each argument by name."""
    EXAMPLES.clear()
    found: dict[str, list[dict[str, Any]]] = {}
    for path in paths:
        torch.manual_seed(0)
        entries = getattr(import_file(path), "EXAMPLES", None)
        if not isinstance(entries, (list, tuple)):
            raise Refusal(f"{path} does not define {_FORM}")
        for index, entry in enumerate(entries):
            try:
                name, arguments = _bind(entry, f"EXAMPLES[{len(EXAMPLES)}]")
            except Refusal as refusal:
                raise Refusal(f"{path}: EXAMPLES[{index}] {refusal}") from None
            EXAMPLES.append(entry)
            found.setdefault(name, []).append(arguments)
    return found


def _bind(entry: Any, source: str) -> tuple[str, dict[str, Any]]:
    parts: list[Any] = list(entry) if isinstance(entry, (list, tuple)) else []
    operator, args, kwargs, *_ = [*parts, None, None, None]
    if len(parts) > 3 or not isinstance(args, (list, tuple)) or not isinstance(kwargs or {}, dict):
        raise Refusal("is not (operator, args) or (operator, args, kwargs), with args a tuple and kwargs a dict")
    schema = schema_named(operator)
    positional = [argument.name for argument in schema.arguments if not argument.kwarg_only]
    if len(args) > len(positional):
        raise Refusal(f"has too many arguments for {schema}")
    given = dict(zip(positional, args))
    sources = {name: f"{source}[1][{index}]" for index, name in enumerate(given)}
    for name, value in (kwargs or {}).items():
        if name in given or all(argument.name != name for argument in schema.arguments):
            raise Refusal(f"has a keyword `{name}` that does not fit {schema}")
        given[name], sources[name] = value, f"{source}[2][{name!r}]"
    for argument in schema.arguments:
        if argument.name not in given and not argument.has_default_value():
            raise Refusal(f"lacks `{argument.name}` of {schema}")
    memory = shared_memory(replaced(given, lambda _, tensor: tensor if is_plain(tensor) else None))
    return operator_name(schema), {name: _recipe(value, sources[name], name, memory) for name, value in given.items()}


def schema_named(operator: Any) -> Any:
    """As for opcheck, it may be an overload, a packet or a function made by `custom_op`; or else a name."""
    operator = getattr(operator, "_opoverload", operator)
    if hasattr(operator, "_schema"):
        return operator._schema
    name = str(getattr(operator, "_qualified_op_name", operator))
    schemas = torch._C._jit_get_schemas_for_operator(name.partition(".")[0]) if "::" in name else []
    for schema in schemas:
        if name in (operator_name(schema), f"{operator_name(schema)}.default"):
            return schema
    raise Refusal(f"names no operator: {name}")


def _recipe(value: Any, source: str, path: str, memory: dict[str, int]) -> Any:
    """`memory` numbers the storages that several tensors of the call share, by the paths of those tensors."""
    if isinstance(value, (list, tuple)):
        return [_recipe(part, f"{source}[{n}]", f"{path}[{n}]", memory) for n, part in enumerate(value)]
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, torch.device):
        return {"code": "device"}
    if isinstance(value, (torch.dtype, torch.layout, torch.memory_format)):
        return {"code": str(value)}
    if not isinstance(value, torch.Tensor):
        return {"code": source}
    if not is_plain(value):
        return {"code": f"{source}.clone()"}
    place = {"device": value.device.type, "memory": memory.get(path), **encode_layout(value)}
    return {"shape": value.shape, "dtype": dtype_name(value), **place, **_elements(value, source)}


def _elements(tensor: torch.Tensor, source: str) -> dict[str, Any]:
    """How to make exactly these elements, and for integers the range from which to draw others."""
    tensor = tensor.cpu().detach()
    if not tensor.numel():
        return {"elements": None}
    flat = tensor.flatten().tolist() if tensor.numel() <= _LONGEST_LITERAL and not tensor.is_complex() else None
    is_literal = flat is not None and all(map(math.isfinite, flat))
    found = {
        "elements": f"torch.tensor({tensor.tolist()}, dtype={tensor.dtype})"
        if is_literal
        else f"{source}.cpu().detach()"
    }
    if tensor.dtype in _TABLE_DTYPES and tensor.dim() == 2 and tensor.numel() <= _LARGEST_TABLE:
        return {**found, "floats": tensor.flatten().tolist()}
    if tensor.is_floating_point() or tensor.is_complex():
        return found
    numbers = tensor.long().flatten()
    is_sorted = bool((numbers[1:] >= numbers[:-1]).all())
    return {
        **found,
        "range": [int(numbers.min()), int(numbers.max())],
        "is_sorted": is_sorted,
        "total": int(numbers.sum()),
    }
