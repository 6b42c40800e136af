"""Shared by the rules that compare a call with a reference call."""

from __future__ import annotations

from schemachk.domain.kernels.observations import Difference, Reference, Returned
from schemachk.domain.kernels.recipes import NOT_FINITE, argument_of
from schemachk.domain.kernels.trial import Trial
from schemachk.rules.kernels.scripts import describe_path, expression

_VERBS = {"value": "holds", "shape": "has shape", "dtype": "has dtype"}


def real_differences(trial: Trial[Returned], reference: Reference) -> list[Difference]:
    """The differences from that reference, without those that a correct kernel can have."""
    return [found for found in trial.seen.reference(reference).differences if _is_real(trial, found)]


def _is_real(trial: Trial[Returned], found: Difference) -> bool:
    if found.noise or (trial.operator.is_random and found.aspect == "value"):
        return False
    if any(dependence.path == found.path for dependence in trial.seen.memory.dependences):
        return False
    # With a NaN in the input, a maximum or a sort depends on the order in which the elements are visited.
    has_nan_input = any(tensor.fill in NOT_FINITE for tensor in trial.call.tensors().values())
    return not (has_nan_input and found.aspect == "value" and not found.involves_nan)


def describe_difference(found: Difference, reference: str) -> str:
    return f"{describe_path(found.path)} {_VERBS[found.aspect]} {found.actual} where {reference} gives {found.expected}"


def assert_close(found: Difference) -> str:
    """The end of a script that has the reference call in `other_args` and `other`."""
    actual, expected = expression(found.path), expression(found.reference_path, "other_args", "other")
    limits = f"rtol={found.tolerance:g}, atol={found.tolerance:g}, equal_nan=True"
    # A written argument keeps its own dtype.
    cast = f".to({actual}.dtype)" if argument_of(found.path) else ""
    return f"torch.testing.assert_close({actual}.cpu(), {expected}.cpu(){cast}, {limits})\n"
