"""What autograd records for a call, and its gradients next to finite differences."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from . import steps
from .calls import Case
from .devices import DeviceError, random_state, synchronise
from .errors import describe_error
from .values import is_plain, replaced, tensors_in, walk

_STEP = 1e-3


class _BackwardError(Exception):
    """Backward raised the exception that this one holds."""


def observe_autograd_graph(case: Case) -> dict[str, Any]:
    """What the kernel itself records for autograd, when torch's fallback adds nothing."""
    arguments = replaced(case.arguments(), lambda _, t: t.requires_grad_().clone() if is_differentiable(t) else t)
    with _without_fallback():
        result = case.run(arguments, steps.AUTOGRAD)
    given = {id(tensor) for tensor in tensors_in(arguments).values()}
    nodes = [tensor.grad_fn for tensor in differentiable_parts(result) if id(tensor) not in given]
    uses_function = any(isinstance(node, torch.autograd.function.BackwardCFunction) for node in nodes)
    return {"kind": "autograd-graph", "uses_function": uses_function}


def observe_gradients(case: Case, paths: list[str]) -> dict[str, Any]:
    """For each of those inputs: the slope that backward gives in a random direction, and measurements of it."""
    slopes, errors = {}, {}
    for path in paths:
        try:
            if slope := _slope(case, path):
                slopes[path] = slope
        except _BackwardError as error:
            errors[path] = describe_error(error.args[0])
        except DeviceError:
            raise
        except Exception:
            continue  # the kernel refuses gradients for this input
    return {"kind": "gradients", "slopes": slopes, "errors": errors}


def is_differentiable(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point() and is_plain(value)


def differentiable_parts(result: Any) -> list[torch.Tensor]:
    return [part for _, part in walk(result) if is_differentiable(part)]


def _slope(case: Case, path: str) -> dict[str, Any] | None:
    """None if no result requires a gradient."""

    def outputs_at(point: torch.Tensor) -> list[torch.Tensor]:
        # A copy, as the operator may write to it.
        arguments = replaced(case.arguments(), lambda name, tensor: point.clone() if name == path else tensor)
        return differentiable_parts(case.run(arguments, steps.AUTOGRAD))

    point = tensors_in(case.arguments())[path].clone().requires_grad_()
    state = random_state(case.device)
    outputs = outputs_at(point)
    is_random = state != random_state(case.device)
    random = torch.Generator().manual_seed(case.seed)
    weights = {n: _like(output, random) for n, output in enumerate(outputs) if output.requires_grad and output.numel()}
    if not weights:
        return None
    steps.begin(steps.BACKWARD)
    try:
        (gradient,) = torch.autograd.grad(
            [outputs[n] for n in weights], point, list(weights.values()), allow_unused=True
        )
    except Exception as error:
        raise _BackwardError(error) from None
    finally:
        synchronise()
    direction = _like(point, random)
    gradient = None if gradient is None else gradient.to_dense()
    if gradient is not None and _is_symmetric(gradient):
        direction = (direction + direction.mT) / 2  # the formula for an operator that takes symmetric matrices

    def height(distance: float) -> float:
        moved = outputs_at(point.detach() + distance * direction)
        return sum(float((moved[n].double() * weight).sum()) for n, weight in weights.items())

    left, centre, right, again = height(-_STEP), height(0), height(_STEP), height(0)
    wider = (height(3 * _STEP) - height(-3 * _STEP)) / (6 * _STEP)
    return {
        "from_backward": None if gradient is None else float((gradient.double() * direction).sum()),
        "measured": [(right - left) / (2 * _STEP), (right - centre) / _STEP, (again - left) / _STEP, wider],
        "is_repeatable": centre == again and not is_random,
    }


def _like(tensor: torch.Tensor, random: torch.Generator) -> torch.Tensor:
    return torch.randn(tensor.shape, generator=random).to(tensor.device, tensor.dtype)


def _is_symmetric(tensor: torch.Tensor) -> bool:
    return tensor.dim() > 1 and tensor.shape[-1] == tensor.shape[-2] and bool(torch.allclose(tensor, tensor.mT))


@contextmanager
def _without_fallback() -> Iterator[None]:
    before = torch._C._get_autograd_fallback_mode()
    torch._C._set_autograd_fallback_mode("nothing")
    try:
        yield
    finally:
        torch._C._set_autograd_fallback_mode(before)
