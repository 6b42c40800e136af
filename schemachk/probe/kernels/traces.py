"""A call under AOT dispatch, the tracing that torch.compile does, compared with the same call run eagerly."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Callable

import torch

from . import steps
from .calls import Case, filling_new_memory
from .devices import DeviceError, synchronise
from .errors import describe_error
from .gradients import differentiable_parts, is_differentiable
from .values import contents, first_difference, replaced, tensors_in, tolerance, walk

_REPEATS = 4


def observe_trace(case: Case, dynamic: bool, backward: bool) -> dict[str, Any]:
    from functorch.compile import aot_function, nop

    template = case.arguments()
    paths = list(tensors_in(template))

    def function(*tensors: torch.Tensor) -> list[torch.Tensor]:
        copies = {path: tensor.clone() for path, tensor in zip(paths, tensors)}
        result = case.invoke(replaced(template, lambda path, _: copies[path]))
        return [*(part for _, part in walk(result) if isinstance(part, torch.Tensor)), *copies.values()]

    mode = {"dynamic": dynamic, "backward": backward}
    expected = _outputs(case, function, backward)
    traced = aot_function(function, nop, dynamic=dynamic)
    try:
        actual = _outputs(case, traced, backward)
    except DeviceError:
        raise
    except Exception as error:
        synchronise()
        return {"kind": "traced", "trace": mode, "error": describe_error(error)}
    allowed = tolerance(expected)
    difference = _difference(actual, expected, allowed)
    for _ in range(_REPEATS if difference else 0):
        again, traced_again = _outputs(case, function, backward), _outputs(case, traced, backward)
        if _difference(again, expected, allowed) or _difference(traced_again, actual, allowed):
            return {"kind": "traced", "trace": mode}
    return {"kind": "traced", "trace": {**mode, "difference": difference, "tolerance": allowed}}


def _outputs(case: Case, function: Callable[..., list[torch.Tensor]], backward: bool) -> list[torch.Tensor]:
    """The tensors that the function returns, then its arguments, then any gradients."""
    steps.begin(steps.AOT)
    tensors = list(tensors_in(case.arguments()).values())
    leaves = [tensor.requires_grad_() for tensor in tensors if backward and is_differentiable(tensor)]
    with filling_new_memory():
        outputs = function(*tensors)
    if leaves:
        total = sum(output.sum() for output in differentiable_parts(outputs) if output.requires_grad)
        outputs = [*outputs, *torch.autograd.grad(total, leaves)]
    synchronise()
    return [copy for copy in map(contents, outputs) if copy is not None]


def _difference(actual: list[torch.Tensor], expected: list[torch.Tensor], allowed: float) -> list[str] | None:
    if len(actual) != len(expected):
        return [f"{len(tensors)} tensors" for tensors in (actual, expected)]
    for pair in zip(actual, expected):
        forms = [f"{tensor.dtype} {list(tensor.shape)}" for tensor in pair]
        if forms[0] != forms[1]:
            return forms
        if difference := first_difference(*pair, allowed):
            return difference
    return None


def warm_up() -> None:
    """The first trace imports much of torch. Forks would each do that again."""
    with suppress(Exception):  # a release that cannot do it says so on each call
        observe_trace(Case("aten::sin", "{'self': torch.ones(2, 3)}", 0, "cpu"), dynamic=True, backward=False)
