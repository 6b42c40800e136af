"""Rules that apply what each ExecuTorch kernel did when it was measured against ATen."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.executorch import DTYPES
from schemachk.domain.kernel_table import Outcome
from schemachk.formats.executorch.requirements import ExecuTorchRequirements
from schemachk.formats.executorch.subjects import MEASURE, RUN_ONCE, Measurement, NeededKernel, needed_kernels, programs
from schemachk.rules.models.findings import Problem
from schemachk.rules.models.subjects import ModelOnRuntime

_BOOL = DTYPES.index("Bool")


@needed_kernels.rule("kernel-refuses-input", "error")
def kernel_refuses_input(kernel: NeededKernel) -> Iterator[Problem]:
    """An ExecuTorch kernel does not take the dtypes, rank, dim orders or options of a call.

    The method loads. When it runs, it fails with error 0x12, or the kernel aborts the process. If another release than
    the runtime's was measured, this is a warning.

    Example:
        log_softmax on float64, or a 3-D convolution, on ExecuTorch 1.4
    """
    measurement = kernel.measurement
    if measurement and measurement.outcome is Outcome.REFUSES:
        yield _failure(kernel, measurement, "refuses")
    elif measurement and measurement.outcome is Outcome.ABORTS:
        yield _failure(kernel, measurement, "aborts the process on")


@needed_kernels.rule("kernel-wrong-values", "error")
def kernel_wrong_values(kernel: NeededKernel) -> Iterator[Problem]:
    """An ExecuTorch kernel runs a call without an error, and returns other values than ATen.

    Most often it reads a channels-last tensor as if it were contiguous. This is a warning if the sizes make the two
    orders the same; if it moves only booleans, since a mask often has one value throughout; or if another release than
    the runtime's was measured.

    Example:
        torch.cat on channels-last tensors, on ExecuTorch 1.4
    """
    measurement, call = kernel.measurement, kernel.call
    if measurement and measurement.outcome is Outcome.WRONG_VALUES:
        problem = _failure(kernel, measurement, "returns wrong values for")
    elif measurement and measurement.outcome is Outcome.WRONG_LATER_RESULT and call.uses_later_results:
        problem = _failure(kernel, measurement, "gets only its first result right for")
    else:
        return
    reorders_mask = not measurement.traits.is_contiguous and call.forms[0].dtype == _BOOL
    yield problem._replace(is_certain=False) if call.has_dim_order_in_name_only or reorders_mask else problem


@programs.rule("view-wrong-order", "error")
def view_wrong_order(model: ModelOnRuntime[ExecuTorchRequirements]) -> Iterator[Problem]:
    """An ExecuTorch program reads a tensor through a view that has its elements in another order.

    The exporter gives a view the memory of its base, even if their dim orders do not agree. Every runtime then returns
    wrong values, with no error.

    Example:
        pixel_unshuffle on a channels-last input
    """
    for method in model.requirements.methods:
        for base, view in method.scrambling_views:
            from schemachk.formats.executorch.causes import describe_dim_order

            ends = [f"a {describe_dim_order(tensor)} tensor of shape {list(tensor.sizes)}" for tensor in (base, view)]
            message = f"a view reads {ends[0]} as {ends[1]}, which puts its elements in the wrong order"
            fix = "make the tensor contiguous before it is reshaped"
            yield Problem(message, fix, None, method.name, "call", is_certain=base.form.dtype != _BOOL)


@needed_kernels.rule("kernel-not-measured", "warning")
def kernel_not_measured(kernel: NeededKernel) -> Iterator[Problem]:
    """It is not known whether an ExecuTorch kernel runs a call correctly.

    Either the runtime's kernels were not measured, or no trial was like this call, or the trials that were like it
    disagree. `schemachk snapshot --measure-kernels` measures any build that has Python bindings.

    Example:
        A sum over a tensor of rank 7
    """
    measurement = kernel.measurement
    if measurement is None or measurement.outcome not in (None, Outcome.VARIES):
        return
    if measurement.table is None:
        yield Problem("this runtime does not say which inputs its kernels accept", MEASURE, method=kernel.method)
        return
    from schemachk.formats.executorch.causes import describe_tensors

    tensors = describe_tensors(kernel.call, measurement)
    if measurement.outcome is None:
        message = f"the kernel was not measured on a call like this one, which has {tensors}"
    else:
        message = f"the kernel ran only some of the measured calls that are like this one, which has {tensors}"
    fix = f"{RUN_ONCE}, and compare its results with eager torch"
    yield Problem(message, fix, kernel.call.operator, kernel.method)


def _failure(kernel: NeededKernel, measurement: Measurement, verb: str) -> Problem:
    from schemachk.formats.executorch.causes import cause_of_failure

    what, fix = cause_of_failure(kernel.call, measurement)
    subject = f"in {measurement.borrowed_from}, the kernel" if measurement.borrowed_from else "the kernel"
    if releases := measurement.releases_that_run_it():
        fix += f"; ExecuTorch {releases} can run this call"
    message = f"{subject} {verb} {what}"
    return Problem(message, fix, kernel.call.operator, kernel.method, "call", measurement.is_same_release)
