"""The devices of this torch, by the names that it gives them."""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress

import torch

from .errors import describe_error

# The device of this process. A CPU kernel can launch work on it too.
_accelerator: str | None = None


class DeviceError(Exception):
    """An error that the device reported after the kernel had returned. It is not a refusal by the kernel."""

    # The kind of the reply.
    kind = ""

    def __init__(self, cause: BaseException) -> None:
        self.description = describe_error(cause)
        super().__init__(*self.description)


class DeviceLost(DeviceError):
    """The device is unusable in this process, as it is after a device-side assert on CUDA."""

    kind = "device-lost"


class LaunchFailed(DeviceError):
    """The kernel did not check a launch that failed, so the next operator raised in its place."""

    kind = "launch-failed"


def device_of_key() -> dict[str, str]:
    """The device of each backend's dispatch key."""
    private = getattr(torch._C, "_get_privateuse1_backend_name", lambda: "privateuseone")()
    return {**{key: key.lower() for key in ("CPU", "CUDA", "XPU", "MPS", "HPU", "XLA", "MTIA")}, "PrivateUse1": private}


def is_present(device: str) -> bool:
    return device == "cpu" or bool(getattr(getattr(torch, device, None), "is_available", bool)())


def use_device(device: str) -> None:
    """Make this process the worker of that device."""
    global _accelerator
    if device != "cpu":
        _accelerator = device
        return
    # AOT dispatch saves the random state of any GPU that is available, and a fork cannot use one.
    for name in ("cuda", "xpu"):
        module = getattr(torch, name, None)
        if module is not None and not module.is_initialized():
            module.is_available = lambda: False


def synchronise() -> None:
    """Wait for the device, so that an error belongs to the call that caused it."""
    if _accelerator is None:
        return
    try:
        getattr(getattr(torch, _accelerator), "synchronize", bool)()
    except Exception as error:
        raise DeviceLost(error) from error
    # A launch that failed unchecked is reported only by the next launch, and only once.
    if _accelerator == "cuda" and (failure := _error_of_launch()):
        raise DeviceLost(failure) if _error_of_launch() else LaunchFailed(failure)


def _error_of_launch() -> Exception | None:
    try:
        torch.ones(1, device="cuda")
    except Exception as error:
        return error
    return None


def seed_generators(device: str, seed: int) -> None:
    """As `torch.manual_seed` does in a script, and many times faster."""
    torch.default_generator.manual_seed(seed)
    if device == _accelerator:
        getattr(getattr(torch, device), "manual_seed_all", bool)(seed)


def random_state(device: str) -> list[bytes]:
    """It changes when a kernel draws random numbers from torch."""
    states = [torch.default_generator.get_state()]
    if device == _accelerator:
        with suppress(AttributeError):
            states.append(getattr(torch, device).get_rng_state())
    return [ctypes.string_at(state.data_ptr(), state.numel()) for state in states]


def use_full_precision() -> None:
    """TF32 rounds float32 more coarsely than any tolerance for that dtype allows.

    torch has an old and a new set of these settings, and its getters raise unless the two agree.
    """
    os.environ["TRITON_F32_DEFAULT"] = "ieee"
    if hasattr(torch.backends, "fp32_precision"):
        torch.backends.fp32_precision = "none"
        torch.backends.cudnn.fp32_precision = "none"
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
