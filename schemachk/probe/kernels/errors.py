"""Describes an exception from a kernel."""

from __future__ import annotations

import re

_OUT_OF_MEMORY = re.compile("MemoryError|bad_alloc|allocate memory")


def describe_error(error: BaseException) -> tuple[str, str]:
    """The name of its class, and the first line of its message."""
    lines = str(error).strip().splitlines()
    return type(error).__name__, lines[0] if lines else ""


def means_out_of_memory(description: tuple[str, str]) -> bool:
    """The probe reads this one message itself, because such a process must not be used again."""
    return any(map(_OUT_OF_MEMORY.search, description))
