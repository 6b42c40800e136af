"""Holds an operator's autograd registration and formula to what the kernel does."""

from __future__ import annotations

import re
from collections.abc import Iterator
from math import isfinite

from schemachk.conform.checks.trial import Facts, Problem, Trial, expression, named
from schemachk.conform.operators import Operator

_NO_FORMULA = re.compile(r"no autograd formula|not implemented|NotImplemented|not (be )?support|differentiable", re.I)

_GRADIENT = """\
def outputs(point):
    args = inputs()
    {place} = point.clone()
    return [t for t in tree_leaves(op(**args)) if isinstance(t, torch.Tensor) and t.is_floating_point()]

point = {start}.clone().requires_grad_()
"""
_BACKWARD = "sum(t.sum() for t in outputs(point)).backward()\nassert point.grad is not None\n"
_GRADCHECK = "torch.autograd.gradcheck(lambda p: tuple(outputs(p)), point, eps=1e-3, atol={allowed:g}, rtol=1e-2)\n"
_REGISTRATION = """\
keys = ("Autograd", "Autograd{backend}", "CompositeImplicitAutograd")
assert any(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key) for key in keys)
"""


def is_decomposed(operator: Operator) -> bool:
    """Autograd sees the operators that it calls, and needs no formula for it."""
    return "CompositeImplicitAutograd" in operator.keys and not has_formula(operator)


def has_formula(operator: Operator) -> bool:
    return any(key.startswith("Autograd") for key in operator.keys)


def registration_problems(trial: Trial) -> Iterator[Problem]:
    """For an operator with no autograd kernel."""
    script = _REGISTRATION.format(backend=trial.device.upper() if trial.device in ("cpu", "cuda") else "PrivateUse1")
    if trial.seen.get("uses_function"):
        message = f"its {trial.device} kernel applies an autograd.Function, and no autograd key has a kernel"
        yield Problem("autograd-misplaced", message, script)
    else:
        yield Problem("autograd-missing", "it has no autograd kernel", script)


def gradient_problems(trial: Trial) -> Iterator[Problem]:
    for path, seen in trial.seen.get("slopes", {}).items():
        script = _GRADIENT.format(place=expression(path), start=expression(path, "inputs()"))
        if "raised" in seen and _NO_FORMULA.search(seen["raised"]):
            yield Problem("autograd-missing", f"it has no gradient formula for {named(path)}", script + _BACKWARD)
        elif "raised" in seen:
            yield Problem("gradient-wrong", f"backward raises {seen['raised']}", script + _BACKWARD, "raises")
        elif seen.get("is_repeatable"):
            allowed = 1e-3 if trial.call.tensors()[path].dtype == "float64" else 1e-2
            if not _disagrees(seen, allowed):
                continue
            if seen["backward"] is None:
                message = f"backward gives no gradient for {named(path)}, on which the result depends"
                yield Problem("autograd-missing", message, script + _BACKWARD)
            else:
                slopes = f"a slope of {seen['backward']:.4g} where the kernel's is {seen['measured'][0]:.4g}"
                check = _GRADCHECK.format(allowed=allowed / 10)
                yield Problem("gradient-wrong", f"the gradient of {named(path)} gives {slopes}", script + check)


def _disagrees(seen: Facts, allowed: float) -> bool:
    measured = seen["measured"]
    # On a flat step any gradient is a choice, as in a straight-through estimator.
    if not all(map(isfinite, measured)) or not any(measured):
        return False
    # At a kink, at a jump or under rounding, the measurements differ among themselves.
    spread = max(measured) - min(measured)
    if spread > 0.2 * abs(measured[0]):
        return False
    error = abs((seen["backward"] or 0.0) - measured[0])
    return not error <= 4 * spread + 0.02 * abs(measured[0]) + allowed
