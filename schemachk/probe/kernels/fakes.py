"""One call on fake tensors, as torch.compile and torch.export make it."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from . import steps
from .calls import Case
from .errors import describe_error, is_deliberate
from .values import describe_value, is_plain, replaced, tensors_in, walk

_UNBOUNDED = 1 << 62


def observe_fake(case: Case, on_cpu: list[str] | None = None) -> dict[str, Any]:
    """With `on_cpu`, the device is absent. All tensors but those at these paths then pretend to be on it."""
    steps.begin(steps.FAKE)
    mode, shapes = _unused_mode()
    fakes: dict[int, FakeTensor] = {}

    def fake(path: str, tensor: torch.Tensor) -> FakeTensor:
        device = tensor.device if on_cpu is None or path in on_cpu else torch.device(case.device, 0)
        if id(tensor) not in fakes:
            fakes[id(tensor)] = _fake(mode, tensor, device)
        return fakes[id(tensor)]

    try:
        arguments = replaced(case.shared_arguments(), fake)
    except Exception as error:
        return {"kind": "not-tried", "error": describe_error(error)}
    inputs = {path: describe_value(tensor) for path, tensor in tensors_in(arguments).items()}
    try:
        with mode:
            result = case.invoke(arguments)
    except (Exception, SystemExit) as error:
        _new_mode.cache_clear()
        return {"kind": "raised", "error": describe_error(error), "is_deliberate": is_deliberate(error)}
    return {
        "kind": "returned",
        "inputs": inputs,
        "results": {path: describe_value(part, lambda n: _number(shapes, n)) for path, part in walk(result)},
    }


def _unused_mode() -> tuple[FakeTensorMode, ShapeEnv]:
    """Making a mode takes a quarter of a fake call. So one is used again, until it has a symbol or an error."""
    if _new_mode()[1].var_to_range:
        _new_mode.cache_clear()
    return _new_mode()


@lru_cache(maxsize=1)
def _new_mode() -> tuple[FakeTensorMode, ShapeEnv]:
    # With no ShapeEnv a size cannot depend on data, and with a fallback a missing Meta kernel runs on the CPU.
    shapes = ShapeEnv()
    mode = FakeTensorMode(allow_fallback_kernels=False, shape_env=shapes)
    mode.cache_enabled = False
    return mode, shapes


def _fake(mode: FakeTensorMode, tensor: torch.Tensor, device: torch.device) -> FakeTensor:
    if not is_plain(tensor) or tensor.is_conj() or tensor.is_neg():
        return mode.from_tensor(tensor, static_shapes=True)
    # Many times faster than `from_tensor`.
    return FakeTensor(mode, meta_like(tensor), device)


def meta_like(tensor: torch.Tensor) -> torch.Tensor:
    shape, stride, offset = tensor.shape, tensor.stride(), tensor.storage_offset()
    extent = offset + max(0, 1 + sum((size - 1) * step for size, step in zip(shape, stride)))
    return torch.empty(extent, dtype=tensor.dtype, device="meta").as_strided(shape, stride, offset)


def _number(shapes: ShapeEnv, number: Any) -> Any:
    """An integer, or the name and range of one that depends on data. An open end is None."""
    if isinstance(number, int):
        return number
    expression = number.node.expr
    if expression.is_number:
        return int(expression)
    bounds = shapes.bound_sympy(expression)
    lowest, highest = (int(end) if -_UNBOUNDED < end < _UNBOUNDED else None for end in (bounds.lower, bounds.upper))
    return {"symbol": str(expression), "lowest": lowest, "highest": highest}


def warm_up() -> None:
    """The first fake call imports much of torch. Forks would each do that again."""
    observe_fake(Case("aten::add.Tensor", "{'self': torch.ones(2), 'other': torch.ones(2)}", 0, "cpu"))
