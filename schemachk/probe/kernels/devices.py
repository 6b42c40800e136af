"""The devices of this torch, by the names that it gives them."""

from __future__ import annotations

import torch

from .errors import describe_error


class DeviceLost(Exception):
    """An error on the device has made it unusable in this process, as a device-side assert does on CUDA."""

    def __init__(self, cause: BaseException) -> None:
        self.description = describe_error(cause)
        super().__init__(*self.description)


def device_of_key() -> dict[str, str]:
    """The device of each backend's dispatch key."""
    private = getattr(torch._C, "_get_privateuse1_backend_name", lambda: "privateuseone")()
    return {**{key: key.lower() for key in ("CPU", "CUDA", "XPU", "MPS", "HPU", "XLA", "MTIA")}, "PrivateUse1": private}


def is_present(device: str) -> bool:
    return device == "cpu" or bool(getattr(getattr(torch, device, None), "is_available", bool)())


def synchronise(device: str) -> None:
    """Wait for the device, so that an error belongs to the call that caused it."""
    if device == "cpu":
        return
    try:
        getattr(getattr(torch, device), "synchronize", bool)()
    except Exception as error:
        raise DeviceLost(error) from error
    if device == "cuda":
        # A launch that failed unchecked is reported only by the next launch.
        torch.ones(1, device=device)


def use_full_precision() -> None:
    """TF32 rounds float32 more coarsely than any tolerance for that dtype allows."""
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
