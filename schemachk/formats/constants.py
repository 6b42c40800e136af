"""What the readers note about a call: when it runs, and whether it receives a constant that some runtime refuses."""

from __future__ import annotations

import re
from enum import IntEnum

from schemachk.formats.saved_values import saved_device

# Every release from 1.9 on has the dtypes with lower numbers.
FIRST_NEWER_DTYPE = 17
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


def notable(value: object) -> Constant | None:
    """The value of a literal or a decoded constant, if it could be a newer dtype or an accelerator."""
    if type(value) is int:
        return value if value in _NEWER_DTYPES else None
    device = value if type(value) is str else saved_device(value)
    match = _ACCELERATOR.fullmatch(device) if device else None
    return match[1] if match else None
