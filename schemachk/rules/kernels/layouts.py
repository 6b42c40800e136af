"""Checks a call against the same call on contiguous inputs."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.kernels.observations import Returned
from schemachk.domain.kernels.trial import Trial
from schemachk.rules.kernels.defect import Defect
from schemachk.rules.kernels.differences import assert_close, describe_difference, real_differences
from schemachk.rules.kernels.rule_sets import CALLS
from schemachk.rules.kernels.scripts import CALL_KERNEL, expression


@CALLS.rule("layout-dependent", "error")
def layout_dependent(trial: Trial[Returned]) -> Iterator[Defect]:
    """The same values give another result when their memory layout is different.

    The kernel reads its input as if it were contiguous. Rounding, ties and random or uninitialised results do not
    count.

    Example:
        A loop over x.data_ptr<float>()[i], given x.t()
    """
    for found in real_differences(trial, "contiguous"):
        # A fast path may leave a secondary result empty, such as a buffer that only its backward uses.
        if found.path and found.involves_empty_tensor:
            continue
        script = f"{CALL_KERNEL}other_args = inputs()\n"
        for path in trial.operator.strided_inputs(trial.arguments):
            tensor = expression(path, "other_args")
            script += f"{tensor} = {tensor}.clone(memory_format=torch.contiguous_format)\n"
        script += f"other = op(**other_args)\n{assert_close(found)}"
        fix = "follow the strides and the storage offset, call `contiguous()` first, or refuse such an input"
        yield Defect(describe_difference(found, "a contiguous copy of the input"), fix, script)
