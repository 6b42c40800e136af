"""Checks that a kernel's paths agree: those for several threads, for each dtype, and for a tensor passed twice."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import indent

from schemachk.domain.kernels.observations import Returned
from schemachk.domain.kernels.recipes import ArgumentRecipes, repeated_tensors, tensors_in
from schemachk.domain.kernels.trial import Trial
from schemachk.rules.kernels.aliasing import undeclared_mutation
from schemachk.rules.kernels.defect import Cause, Defect
from schemachk.rules.kernels.differences import assert_close, describe_difference, real_differences
from schemachk.rules.kernels.layouts import layout_dependent
from schemachk.rules.kernels.memory import uninitialised_result
from schemachk.rules.kernels.rule_sets import CALLS
from schemachk.rules.kernels.scripts import CALL_KERNEL, THREADS, expression
from schemachk.rules.kernels.state import state_kept
from schemachk.rules.kernels.variants import out_not_written

_WIDER_DTYPES = {"bfloat16": "float32", "float16": "float32", "float32": "float64"}


def widening(arguments: ArgumentRecipes) -> tuple[str, str] | None:
    """The narrowest float dtype of the call, and the dtype that it is compared with."""
    dtypes = {tensor.dtype for tensor in tensors_in(arguments).values()}
    return next(((narrow, wide) for narrow, wide in _WIDER_DTYPES.items() if narrow in dtypes), None)


@CALLS.rule("thread-dependent", "error")
def thread_dependent(trial: Trial[Returned]) -> Iterator[Defect]:
    """The result depends on the number of threads, by more than another order of summation explains.

    It is then right on one machine and wrong on the next. A race counts too.

    Example:
        A running maximum in at::parallel_for, which each thread starts again
    """
    for found in real_differences(trial, "threads"):
        rerun = f"other_args = inputs()\nother = op(**other_args)\n{assert_close(found)}"
        script = f"torch.set_num_threads(1)\n{CALL_KERNEL}torch.set_num_threads({THREADS})\n"
        script += f"for _ in range(50):  # a race may not show at once\n{indent(rerun, '    ')}"
        message = f"on one thread, {describe_difference(found, f'a run on {THREADS} threads')}"
        fix = "give each thread its own partial result, for any number of threads, and combine them all"
        yield Defect(message, fix, script, explained_by=(Cause(state_kept),))


@CALLS.rule("dtype-mismatch", "error")
def dtype_mismatch(trial: Trial[Returned]) -> Iterator[Defect]:
    """One dtype gives another result than the same values do in higher precision, by far more than rounding.

    float16 and bfloat16 are compared with float32, and float32 with float64. Overflow, long sums in a narrow dtype and
    quantization steps do not count.

    Example:
        The float16 branch of a norm leaves out the square root.
    """
    for found in real_differences(trial, "precision"):
        narrow, wide = widening(trial.arguments) or ("", "")
        actual, expected = expression(found.path), expression(found.path, "other_args", "other")
        script = (
            f"{CALL_KERNEL}widen = lambda t: t.to(torch.{wide}) if t.dtype == torch.{narrow} else t\n"
            "other_args = tree_map_only(torch.Tensor, widen, inputs())\nother = op(**other_args)\n"
            f"limits = dict(rtol={found.tolerance:.3g}, atol={found.tolerance:.3g}, equal_nan=True)\n"
            f"torch.testing.assert_close({actual}.double(), {expected}.double(), **limits)\n"
        )
        message = f"in {narrow}, {describe_difference(found, wide)}"
        causes = Cause(state_kept), Cause(layout_dependent), Cause(out_not_written), Cause(uninitialised_result)
        yield Defect(
            message, "make the two paths agree, or refuse the dtype that is wrong", script, explained_by=causes
        )


@CALLS.rule("overlap-dependent", "error")
def overlap_dependent(trial: Trial[Returned]) -> Iterator[Defect]:
    """Passing one tensor as two arguments gives another result than passing a copy.

    The kernel reads what it has already overwritten. Callers do pass an input as the output, to save memory.

    Example:
        rotate(Tensor x, Tensor(a!) out) computes the second half of out from the first half of x, given rotate(x, x).
    """
    for found in real_differences(trial, "separate"):
        repeated = repeated_tensors(trial.arguments)
        script = f"{CALL_KERNEL}other_args = inputs()\n"
        for tensor in (expression(path, "other_args") for path in repeated):
            script += f"{tensor} = {tensor}.clone(memory_format=torch.contiguous_format)\n"
        second, first = next(iter(repeated.items()))
        message = f"when `{second}` is `{first}`, {describe_difference(found, 'a copy')}"
        fix = "refuse arguments that overlap, as `at::assert_no_overlap` does, or work on a copy"
        script += f"other = op(**other_args)\n{assert_close(found)}"
        yield Defect(message, fix, script, explained_by=(Cause(layout_dependent), Cause(undeclared_mutation)))
