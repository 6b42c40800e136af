"""Checks a call on an accelerator against the same call on the CPU."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.kernels.observations import FakeReturned, Returned
from schemachk.domain.kernels.trial import Trial
from schemachk.domain.kernels.values import ListInfo, ScalarInfo, TensorInfo, ValueInfo, tensors_among
from schemachk.rules.kernels.defect import Defect
from schemachk.rules.kernels.differences import assert_close, describe_difference, real_differences
from schemachk.rules.kernels.outputs import strides_differ
from schemachk.rules.kernels.rule_sets import CALLS
from schemachk.rules.kernels.scripts import (
    CALL_KERNEL,
    assert_equal,
    assert_same_strides,
    describe_path,
    describe_sizes,
    expression,
)

_FIX = "make the kernels agree, or make one refuse this input"
_CALL_ON_BOTH = f'{CALL_KERNEL}other_args = inputs("cpu")\nother = op(**other_args)\n'


@CALLS.rule("device-mismatch", "error")
def device_mismatch(trial: Trial[Returned]) -> Iterator[Defect]:
    """The kernels of two devices give different results for the same input.

    Values are compared with the CPU's within the tolerance of their dtype, as are shapes, dtypes and written
    arguments. Without a fake kernel, strides and the device of each result are compared too.

    Example:
        The CUDA kernel leaves out the last elements when their number is not a multiple of 4.
    """
    if trial.device == "cpu":
        return
    for found in real_differences(trial, "cpu"):
        yield _mismatch(trial, describe_difference(found, "the CPU"), assert_close(found), found.aspect)
    for path, on_cpu in trial.seen.reference("cpu").results.items():
        if path in trial.seen.results:
            yield from _compare_results(trial, path, trial.seen.results[path], on_cpu)
    # With a fake kernel, `meta_device` reports this.
    if not isinstance(trial.seen.fake, FakeReturned):
        for path, tensor in tensors_among(trial.seen.results).items():
            if tensor.device != trial.device:
                message = f"on {trial.device}, {describe_path(path)} is on {tensor.device}"
                yield Defect(message, _FIX, f"{CALL_KERNEL}assert {expression(path)}.device.type == {trial.device!r}\n")


def _compare_results(trial: Trial[Returned], path: str, value: ValueInfo, on_cpu: ValueInfo) -> Iterator[Defect]:
    """Everything but the shape, dtype and elements of a tensor, which the probe has compared."""
    subject, here, there = describe_path(path), expression(path), expression(path, result="other")
    if value.type != on_cpu.type or (isinstance(value, ListInfo) and value != on_cpu):
        check = assert_equal(f"type({here})", f"type({there})")
        if isinstance(value, ListInfo):
            check += assert_equal(f"len({here})", f"len({there})")
        yield _mismatch(trial, f"{subject} is of another type or length than on the CPU", check, "type")
    elif isinstance(value, ScalarInfo) and isinstance(on_cpu, ScalarInfo):
        if value.value != on_cpu.value and trial.seen.reference("cpu").is_repeatable:
            message = f"{subject} is {value.value} where the CPU gives {on_cpu.value}"
            yield _mismatch(trial, message, assert_equal(here, there), "value")
    elif isinstance(value, TensorInfo) and isinstance(on_cpu, TensorInfo):
        has_other_strides = value.shape == on_cpu.shape and strides_differ(value, on_cpu)
        if has_other_strides and _must_have_same_strides(trial):
            strides = f"strides {describe_sizes(value.stride)} where the CPU gives {describe_sizes(on_cpu.stride)}"
            yield _mismatch(trial, f"{subject} has {strides}", assert_same_strides(here, there), "stride")


def _must_have_same_strides(trial: Trial[Returned]) -> bool:
    """Devices may differ in strides if the fake kernel knows that, or if the device's inputs have no strides."""
    if isinstance(trial.seen.fake, FakeReturned):
        return False
    return all(tensor.before.stride is not None for tensor in trial.seen.inputs.values())


def _mismatch(trial: Trial[Returned], message: str, check: str, kind: str) -> Defect:
    return Defect(f"on {trial.device}, {message}", _FIX, _CALL_ON_BOTH + check, kind)
