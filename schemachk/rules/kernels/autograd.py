"""Checks how an operator is registered for autograd, and its gradient formula against finite differences."""

from __future__ import annotations

from collections.abc import Iterator
from math import isfinite

from schemachk.domain.kernels.observations import AutogradGraph, Gradients, Slope
from schemachk.domain.kernels.trial import Trial
from schemachk.rules.kernels.defect import Defect
from schemachk.rules.kernels.rule_sets import AUTOGRAD_GRAPHS, GRADIENTS
from schemachk.rules.kernels.scripts import expression
from schemachk.rules.kernels.torch_errors import means_no_gradient_formula

_AS_FUNCTION_OF_INPUT = """\
def outputs(point):
    args = inputs()
    {argument} = point.clone()
    return [t for t in tree_leaves(op(**args)) if isinstance(t, torch.Tensor) and t.is_floating_point()]

point = {start}.clone().requires_grad_()
"""
_BACKWARD = "sum(t.sum() for t in outputs(point)).backward()\nassert point.grad is not None\n"
_GRADCHECK = "torch.autograd.gradcheck(lambda p: tuple(outputs(p)), point, eps=1e-3, atol={allowed:g}, rtol=1e-2)\n"
_HAS_AUTOGRAD_KERNEL = """\
keys = ("Autograd", "Autograd{backend}", "CompositeImplicitAutograd")
assert any(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key) for key in keys)
"""


@AUTOGRAD_GRAPHS.rule("autograd-misplaced", "warning")
def autograd_misplaced(trial: Trial[AutogradGraph]) -> Iterator[Defect]:
    """An autograd.Function is registered as a device's kernel, not at an autograd key.

    It works eagerly by accident. Tracing does not enter a device's kernel, so it never sees the formula.

    Example:
        lib.impl("cube", Cube.apply, "CPU")
    """
    if trial.seen.uses_function:
        message = f"its {trial.device} kernel applies an autograd.Function, and no autograd key has a kernel"
        fix = "register the formula with `torch.library.register_autograd`"
        yield Defect(message, fix, _assert_autograd_kernel(trial.device))


_MISSING_FIX = "if it is used in training, register a formula with `torch.library.register_autograd`"


@AUTOGRAD_GRAPHS.rule("autograd-missing", "info")
def autograd_missing(trial: Trial[AutogradGraph]) -> Iterator[Defect]:
    """The operator maps floats to floats and has no gradient formula, or none for one argument.

    That is right for inference. In training, backward warns, raises or leaves out a gradient.

    Example:
        An operator with a CPU kernel and a fake kernel, and nothing else
    """
    if not trial.seen.uses_function:
        yield Defect("it has no autograd kernel", _MISSING_FIX, _assert_autograd_kernel(trial.device))


@GRADIENTS.also(autograd_missing)
def _for_one_argument(trial: Trial[Gradients]) -> Iterator[Defect]:
    for path, error in trial.seen.errors.items():
        if means_no_gradient_formula(error):
            yield Defect(f"there is no gradient formula for `{path}`", _MISSING_FIX, _script(path, _BACKWARD))
    for path, slope in trial.seen.slopes.items():
        if slope.from_backward is None and _is_wrong(slope, _tolerance(trial, path)):
            message = f"backward gives no gradient for `{path}`, on which the result depends"
            yield Defect(message, _MISSING_FIX, _script(path, _BACKWARD))


@GRADIENTS.rule("gradient-wrong", "error")
def gradient_wrong(trial: Trial[Gradients]) -> Iterator[Defect]:
    """The registered backward formula raises, or disagrees with finite differences of the kernel.

    Training goes on with the wrong gradient, and nothing complains. Kinks, jumps and flat steps are not compared.

    Example:
        The kernel returns x ** 3, and backward returns grad * 2 * x.
    """
    fix = "correct the backward formula"
    for path, error in trial.seen.errors.items():
        if not means_no_gradient_formula(error):
            yield Defect(f"backward raises {error}", fix, _script(path, _BACKWARD), kind="raises")
    for path, slope in trial.seen.slopes.items():
        tolerance = _tolerance(trial, path)
        if slope.from_backward is not None and _is_wrong(slope, tolerance):
            slopes = f"a slope of {slope.from_backward:.4g} where the kernel's is {slope.measured[0]:.4g}"
            script = _script(path, _GRADCHECK.format(allowed=tolerance / 10))
            yield Defect(f"the gradient of `{path}` gives {slopes}", fix, script)


def _is_wrong(slope: Slope, tolerance: float) -> bool:
    if not slope.is_repeatable or not all(map(isfinite, slope.measured)):
        return False
    # Where the kernel is flat, any gradient may be intended, as in a straight-through estimator.
    if not any(slope.measured):
        return False
    # At a kink or a jump, or with coarse rounding, the measurements disagree with each other.
    central, spread = slope.measured[0], max(slope.measured) - min(slope.measured)
    if spread > 0.2 * abs(central):
        return False
    error = abs((slope.from_backward or 0.0) - central)
    return not isfinite(error) or error > 4 * spread + 0.02 * abs(central) + tolerance


def _tolerance(trial: Trial[Gradients], path: str) -> float:
    return 1e-3 if trial.call.tensors()[path].dtype == "float64" else 1e-2


def _script(path: str, check: str) -> str:
    return _AS_FUNCTION_OF_INPUT.format(argument=expression(path), start=expression(path, "inputs()")) + check


def _assert_autograd_kernel(device: str) -> str:
    return _HAS_AUTOGRAD_KERNEL.format(backend=device.upper() if device in ("cpu", "cuda") else "PrivateUse1")
