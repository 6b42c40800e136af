"""Finds the calls that bind to an operator, and still fail when they run: for lack of a kernel, a device or a dtype."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from schemachk.domain.features import Feature
from schemachk.domain.runtime import Runtime
from schemachk.formats.needs import FIRST_NEWER_DTYPE, dtype_count, has_feature
from schemachk.formats.saved_values import dtype_name, saved_device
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

# A saved dtype is a plain integer. Only these could be one that some release lacks.
_NEWER_DTYPES = range(FIRST_NEWER_DTYPE, 64)
_ACCELERATOR = re.compile(r"(cuda|hip|xpu|mps|xla|hpu|mtia|vulkan|metal)(:\d+)?")

# A constant that can make a call fail: the number of a dtype, or the name of a device.
Constant = int | str


class Reach(IntEnum):
    """When a call runs. `min` gives the reach of a call within a branch, and `max` that of several equal calls."""

    NEVER = 0  # the condition of its branch is a constant
    IF_CUDA = 1  # only if `x.is_cuda`
    MAYBE = 2
    ALWAYS = 3


class SavedCall(NamedTuple):
    """A call of one overload, with the unusual `dtype` and `device` that it passes, and a `feature` that it needs."""

    operator: str
    reach: Reach
    methods: tuple[str, ...] = ()
    dtype: int | None = None
    device: str | None = None
    feature: Feature | None = None


def notable(value: object) -> Constant | None:
    """The value of a literal or a decoded constant, if it could be a newer dtype or an accelerator."""
    if type(value) is int:
        return value if value in _NEWER_DTYPES else None
    device = value if type(value) is str else saved_device(value)
    match = _ACCELERATOR.fullmatch(device) if device else None
    return match[1] if match else None


def saved_call(schema: Schema, constants: Mapping[int, Constant], reach: Reach, methods: tuple[str, ...]) -> SavedCall:
    """`constants` has the notable values of the call, by the index of the argument that receives each."""
    dtype, device = None, "cuda" if schema.name == "aten::cuda" else None
    for index, constant in constants.items():
        argument = schema.arguments[index]
        if isinstance(constant, int) and _takes_dtype(argument):
            dtype = constant
        elif isinstance(constant, str) and argument.name == "device":
            device = constant
    return SavedCall(schema.name, reach, methods, dtype, device)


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
