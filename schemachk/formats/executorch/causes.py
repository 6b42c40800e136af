"""Puts into words what it is about a call that its kernel does not take, and what to do about it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from schemachk.domain.executorch import Constant, Tensor, Value, dtype_name, tensors_in
from schemachk.domain.kernel_table import Outcome
from schemachk.formats.executorch.requirements import KernelCall
from schemachk.formats.executorch.subjects import Measurement
from schemachk.rules.models.findings import shortened
from schemachk.text import listing, quoted

_OR_DELEGATE = "or delegate this operator at export"


class Cause(NamedTuple):
    """`what` is a noun phrase, such as `float64 tensors`."""

    what: str
    fix: str


def cause_of_failure(call: KernelCall, measurement: Measurement) -> Cause:
    """The first trait whose change makes the call run."""
    table, traits = measurement.table, measurement.traits
    assert table is not None
    contiguous = traits._replace(layout=traits.rank)
    if not traits.is_contiguous and table.outcome(contiguous) is Outcome.RUNS:
        return Cause(_dim_orders(call, measurement), "keep its tensors contiguous")
    if table.refuses_dtypes(traits):
        dtypes = {form.dtype for form in call.forms}
        fix = (
            "convert its tensors to another dtype"
            if len(dtypes) == 1
            else "convert its tensors to dtypes that it takes"
        )
        return Cause(_dtypes(call, measurement), f"{fix}, {_OR_DELEGATE}")
    if table.refuses_layout(traits.rank):
        return Cause(f"tensors of rank {traits.rank}", f"rewrite the call with another rank, {_OR_DELEGATE}")
    arguments = measurement.schema.arguments
    named = [_argument(arguments[at].name, call.values[at]) for at in table.options_to_change(contiguous)]
    what = (
        f"{describe_tensors(call, measurement)}, with {listing(named)}"
        if named
        else describe_tensors(call, measurement)
    )
    return Cause(what, f"call it with other arguments, {_OR_DELEGATE}")


def describe_tensors(call: KernelCall, measurement: Measurement) -> str:
    """Such as `float16 tensors, at rank 3`."""
    text = f"{_dtypes(call, measurement)} at rank {measurement.traits.rank}"
    return text if measurement.traits.is_contiguous else f"{text}, as {_dim_orders(call, measurement)}"


def _dtypes(call: KernelCall, measurement: Measurement) -> str:
    return _grouped(call, measurement, lambda tensor: dtype_name(tensor.form.dtype))


def _dim_orders(call: KernelCall, measurement: Measurement) -> str:
    return _grouped(call, measurement, describe_dim_order)


def describe_dim_order(tensor: Tensor) -> str:
    if tensor.form.is_contiguous:
        return "contiguous"
    return "channels-last" if tensor.form.is_channels_last else f"dim-order-{''.join(map(str, tensor.form.dim_order))}"


def _grouped(call: KernelCall, measurement: Measurement, word_for: Callable[[Tensor], str]) -> str:
    """`float16 tensors` if one word fits them all, or else ``float16 `input` with float32 `weight` ``."""
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for argument, value in zip(measurement.schema.arguments, call.values, strict=False):
        for tensor in tensors_in(value):
            names[word_for(tensor)][argument.name] = None
    if len(names) < 2:
        return f"{next(iter(names), 'these')} tensors"
    first, *others = (f"{word} {quoted(arguments)}" for word, arguments in names.items())
    return shortened(f"{first} with {listing(others)}")


def _argument(name: str, value: Value) -> str:
    if isinstance(value, Tensor):
        return shortened(f"`{name}` of shape {list(value.sizes)}")
    if isinstance(value, Constant):
        return shortened(f"`{name}={list(value.value) if isinstance(value.value, tuple) else value.value}`")
    return f"`{name}=None`" if value is None else f"these `{name}`"
