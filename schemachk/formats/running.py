"""Finds the calls that bind to an operator, and still fail when they run: for lack of a kernel, a device or a dtype."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from schemachk.domain.features import Feature, needed_by_operator
from schemachk.domain.runtime import Runtime
from schemachk.formats.constants import Constant, Reach
from schemachk.formats.needs import dtype_count, has_feature
from schemachk.formats.saved_values import dtype_name
from schemachk.results.check import ModelFinding
from schemachk.rules.models.devices import has_cpu_kernel
from schemachk.rules.models.subjects import (
    NeededDevice,
    NeededDtype,
    NeededFeature,
    NeededKernel,
    RunningCall,
    needed_dtypes,
    needed_features,
    needed_kernels,
    tensor_devices,
)
from schemachk.schema.model import Argument, Schema
from schemachk.schema.types import required


class SavedCall(NamedTuple):
    """A call of one overload, with the unusual `dtype` and `device` that it passes, and a `feature` that it needs."""

    operator: str
    reach: Reach
    methods: tuple[str, ...] = ()
    dtype: int | None = None
    device: str | None = None
    feature: Feature | None = None


def saved_call(
    schema: Schema, constants: Mapping[int, Constant], reach: Reach, methods: tuple[str, ...], in_lite_interpreter: bool
) -> SavedCall:
    """`constants` has the notable values of the call, by the index of the argument that receives each."""
    dtype, device = None, "cuda" if schema.name == "aten::cuda" else None
    for index, constant in constants.items():
        argument = schema.arguments[index]
        if isinstance(constant, int) and _takes_dtype(argument):
            dtype = constant
        elif isinstance(constant, str) and argument.name == "device":
            device = constant
    return SavedCall(schema.name, reach, methods, dtype, device, needed_by_operator(schema.name, in_lite_interpreter))


def _takes_dtype(argument: Argument) -> bool:
    """Old releases print `ScalarType` as `int`."""
    return argument.name.endswith("dtype") or str(required(argument.type)) == "ScalarType"


def check_running(calls: Iterable[SavedCall], runtime: Runtime) -> Iterator[ModelFinding]:
    # Source code and lists of schemas do not show every kernel.
    kernels = runtime.operators.kernels if runtime.build else {}
    for call in calls:
        keys = kernels.get(call.operator)
        if keys is not None and has_cpu_kernel(keys):
            keys = None
        is_ordinary = keys is None and not (call.dtype or call.device or call.feature)
        never_runs = call.reach is Reach.IF_CUDA and runtime.build is not None and runtime.build.accelerator is None
        if not is_ordinary and not never_runs:
            yield from (replace(finding, methods=call.methods) for finding in _check_call(call, keys, runtime))


def _check_call(call: SavedCall, keys: frozenset[str] | None, runtime: Runtime) -> Iterator[ModelFinding]:
    running = RunningCall(call.operator, always_runs=call.reach is Reach.ALWAYS)
    if call.dtype is not None:
        yield from needed_dtypes.check(NeededDtype(dtype_name(call.dtype), call.dtype, dtype_count(runtime), running))
    if call.feature is not None:
        yield from needed_features.check(NeededFeature(call.feature, has_feature(runtime, call.feature), call=running))
    if runtime.build is not None:
        if call.device is not None:
            yield from tensor_devices.check(NeededDevice(call.device, runtime.build, running))
        if keys is not None:
            yield from needed_kernels.check(NeededKernel(running, keys, runtime.build, not runtime.operators_from))
