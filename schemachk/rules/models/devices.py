"""Rules about the devices of a build: whether it has those that a model names, and a kernel for any of them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from schemachk.domain.runtime import Build
from schemachk.rules.models.findings import TRY_IT, Problem
from schemachk.rules.models.loading import TOOLKITS
from schemachk.rules.models.subjects import (
    NeededDevice,
    NeededKernel,
    compiled_devices,
    needed_kernels,
    tensor_devices,
)
from schemachk.schema.model import namespace_of
from schemachk.text import listing

# A dispatch key of a kernel that computes on a device. The others, such as `AutogradCUDA`, pass the call on.
_DEVICE_KEY = re.compile(r"(?!Auto)\w*?(CPU|CUDA|XPU|MPS|HIP|XLA|HPU|MTIA|Vulkan|Metal|PrivateUse1)")
_EVERY_DEVICE_KEY = re.compile(r"Composite\w+|catchall", re.IGNORECASE)
# The keys from which a custom operator can compute its result itself. Those of aten only pass the call on.
_WRAPPER_KEY = re.compile(r"Autograd(CPU)?|ADInplaceOrView|BackendSelect")


def has_device(build: Build, device: str) -> bool | None:
    """None for a device that a plug-in can add to any build."""
    if device in ("cpu", "meta"):
        return True
    if device in TOOLKITS:
        return (build.accelerator or "").startswith(TOOLKITS[device])
    if device == "mps" and not build.platform.startswith(("darwin", "macos")):
        return False
    return None


@lru_cache(maxsize=1024)
def has_cpu_kernel(keys: frozenset[str]) -> bool:
    return "cpu" in _kernel_devices(keys) or any(map(_EVERY_DEVICE_KEY.fullmatch, keys))


def _kernel_devices(keys: frozenset[str]) -> list[str]:
    return sorted({match[1].lower() for key in keys if (match := _DEVICE_KEY.fullmatch(key))})


@tensor_devices.rule("device-unavailable", "error")
def device_unavailable(needed: NeededDevice) -> Iterator[Problem]:
    """The model needs a device that the runtime was not built for.

    Its weights were saved on that device, or its code names the device, as tracing on a GPU records it. `map_location`
    moves the weights of a TorchScript or lite model, and changes nothing in its code. If the code that names the device
    may never run, this is a warning and the verdict is unknown.

    Example:
        A model traced on CUDA, on a CPU-only build
    """
    device, build, call = needed.device, needed.build, needed.call
    is_present = has_device(build, device)
    if is_present:
        return
    need = f"the model's tensors are on {device}" if call is None else f"the model's code names the device {device}"
    if is_present is None:
        message = f"{need}, and whether this runtime has that device is not known"
        yield Problem(message, TRY_IT, call and call.operator, is_certain=False)
        return
    message = f"{need}, and this build of torch is for {build.accelerator or 'the CPU only'}"
    if call is not None:
        fix = "take the device from an input, as in `device=x.device`, or trace the model on the CPU"
        yield call.problem(message, fix, device)
    elif needed.can_be_mapped:
        yield Problem(message, 'save the model from the CPU, or load it with `map_location="cpu"`', fails_at="load")
    else:
        yield Problem(message, "export the model on the CPU, or use a build for that device", fails_at="load")


@compiled_devices.also(device_unavailable)
def _compiled_for_other_device(needed: NeededDevice) -> Iterator[Problem]:
    device, accelerator = needed.device, needed.build.accelerator or "CPU only"
    if device in TOOLKITS and not accelerator.startswith(TOOLKITS[device]):
        message = f"it was compiled for {device}, and this build is {accelerator}"
        yield Problem(message, "use a build for that device, or compile the model for this one", fails_at="load")
    elif device not in ("cpu", *TOOLKITS):
        message = f"it was compiled for {device}, and whether this runtime has that device is not known"
        yield Problem(message, TRY_IT, is_certain=False)


@needed_kernels.rule("no-kernel", "error")
def no_kernel(needed: NeededKernel) -> Iterator[Problem]:
    """The runtime has the operator's schema, and no kernel for any device of its build.

    The model loads, and the call raises. If the call may never run, this is a warning and the verdict is unknown.

    Example:
        A model that calls aten::cudnn_convolution_relu, on a CPU-only build
    """
    call, keys = needed.call, needed.keys
    devices = _kernel_devices(keys)
    if has_cpu_kernel(keys) or any(has_device(needed.build, device) is not False for device in devices):
        return
    if not devices and namespace_of(call.operator) != "aten" and any(map(_WRAPPER_KEY.fullmatch, keys)):
        return
    message = "this build has no kernel for it on any device"
    if devices:
        message = f"it has kernels only for {listing(devices)}, which this build cannot use"
    problem = call.problem(message, "use a build for the device that it needs, or replace it in the model")
    yield problem if needed.is_measured else problem._replace(is_certain=False)
