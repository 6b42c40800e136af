"""Rules about whether the runtime's kernel takes the dtypes and dim orders of an ExecuTorch call."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.executorch import DTYPES
from schemachk.formats.executorch.subjects import MEASURE, RUN_ONCE, NeededKernel, needed_kernels
from schemachk.rules.models.findings import TRY_IT, Problem
from schemachk.schema.model import namespace_of
from schemachk.text import quoted

_USUAL_DTYPES = frozenset(
    map(DTYPES.index, ("Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double", "Bool", "BFloat16"))
)
_KEYS_SHOWN = 3


@needed_kernels.rule("missing-kernel", "error")
def missing_kernel(kernel: NeededKernel) -> Iterator[Problem]:
    """The runtime has the operator, but no kernel for the dtypes and dim orders of the call.

    With keyed kernels and no fallback, the method fails to load, with error 0x14. In a selective build it depends on
    how the build was made, so there this is a warning.

    Example:
        add.out on floats, where functions.yaml has a kernel for Double only
    """
    call, method, registry, _ = kernel
    registered = (registry.kernel_keys or {}).get(call.operator)
    selected = (registry.selected_keys or {}).get(call.operator)
    if registered is not None:
        if call.key not in registered:
            message = f"no kernel takes the call's dtypes and dim orders, `{call.key}`, and there is no fallback kernel"
            yield Problem(message, "add a kernel for that key, or a fallback", call.operator, method, "load")
    elif selected is not None and call.key not in selected and call.selection_key not in selected:
        shown = quoted(selected[:_KEYS_SHOWN])
        if len(selected) > _KEYS_SHOWN:
            shown += " and more"
        message = (
            f"the build selected it for {shown}, and the model calls it with `{call.selection_key}`; "
            "that fails if the build kept only those dtypes or kernels"
        )
        fix = "select the operators from this model, and build again"
        yield Problem(message, fix, call.operator, method, is_certain=False)


@needed_kernels.rule("kernel-inputs-unchecked", "info")
def kernel_inputs_unchecked(kernel: NeededKernel) -> Iterator[Problem]:
    """The dtypes and dim orders that an ExecuTorch kernel accepts were not checked on the runtime's own build.

    No registry lists them. The kernel of a custom operator cannot be measured, and for other kernels a similar build
    was. This is a note, and does not change the verdict.

    Example:
        A program that calls a custom operator, or any program checked with --runtime functions.yaml
    """
    if kernel.accepts_unknown_inputs:
        namespace = namespace_of(kernel.call.operator)
        message = f"nothing says which dtypes and dim orders the `{namespace}` kernels accept, so that was not checked"
        yield Problem(message, RUN_ONCE)
    elif kernel.measurement and kernel.measurement.borrowed_from:
        yield Problem(f"the kernels are taken to behave like those of {kernel.measurement.borrowed_from}", MEASURE)


@needed_kernels.rule("unusual-dtype", "warning")
def unusual_dtype(kernel: NeededKernel) -> Iterator[Problem]:
    """A call of a custom ExecuTorch kernel has a tensor of a dtype that many kernels refuse.

    No registry says which dtypes a fallback kernel accepts. If it refuses, the method loads and then fails with 0x12.

    Example:
        A custom operator on uint16
    """
    if not kernel.accepts_unknown_inputs:
        return
    for dtype in sorted({form.dtype for form in kernel.call.forms} - _USUAL_DTYPES):
        name = DTYPES[dtype].lower() if dtype < len(DTYPES) else f"dtype {dtype}"
        message = f"the call has a tensor of {name}, which many kernels refuse when they run"
        yield Problem(message, f"{TRY_IT}, or convert to a common dtype", kernel.call.operator, kernel.method)


@needed_kernels.rule("mixed-dim-order", "warning")
def mixed_dim_order(kernel: NeededKernel) -> Iterator[Problem]:
    """A call of a custom ExecuTorch kernel mixes tensors of different dim orders.

    Most kernels refuse that: the method loads, and then fails with 0x12. A constant becomes a contiguous tensor too.

    Example:
        A custom operator on one channels-last and one contiguous tensor
    """
    if not kernel.accepts_unknown_inputs:
        return
    # Contiguous tensors count as one order, whatever their rank.
    orders = {"contiguous" if form.is_contiguous else form.dim_order for form in kernel.call.forms}
    if len(orders) > 1:
        message = "the call mixes tensors of different dim orders, which most kernels refuse when they run"
        yield Problem(message, f"{TRY_IT}, or keep its tensors contiguous", kernel.call.operator, kernel.method)
