"""Describes an exception from a kernel."""

from __future__ import annotations

import dis
import linecache
import re
from traceback import walk_tb
from types import TracebackType
from typing import Any

_OUT_OF_MEMORY = re.compile("MemoryError|bad_alloc|allocate memory")
# What torch raises from C++ when a kernel asks for something that a fake tensor lacks.
_ACCIDENT = re.compile("symbolic|data pointer|storage|meta tensor|Meta. backend|INTERNAL ASSERT|negative dim", re.I)
_CHECKS = re.compile(r"_check|_assert")
# The modules of torch that only pass a call on to its kernel.
_PLUMBING = (
    *("torch._ops", "torch._subclasses", "torch._library", "torch.library", "torch.utils", "torch._custom_op"),
    *("torch._compile", "torch._dynamo", "torch.autograd", "torch.fx", __name__.partition(".")[0]),
)


def describe_error(error: BaseException) -> tuple[str, str]:
    """The name of its class, and the first line of its message."""
    lines = str(error).strip().splitlines()
    return type(error).__name__, lines[0] if lines else ""


def describe_refusal(error: BaseException) -> dict[str, Any]:
    """The error, with the lines of a Python kernel that raised it, outermost first."""
    frames = list(walk_tb(error.__traceback__))
    modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    lines = [
        linecache.getline(frame.f_code.co_filename, number).strip()
        for module, (frame, number) in zip(modules, frames)
        if module.partition(".")[0] not in ("torch", __name__.partition(".")[0])
    ]
    is_from_dispatcher = modules[-1] == "torch._ops" and not lines
    return {
        "kind": "refused",
        "error": describe_error(error),
        "lines": lines[:4],
        "is_from_dispatcher": is_from_dispatcher,
    }


def means_out_of_memory(description: tuple[str, str]) -> bool:
    """The probe reads this one message itself, because such a process must not be used again."""
    return any(map(_OUT_OF_MEMORY.search, description))


def is_deliberate(error: BaseException) -> bool:
    """Whether a fake kernel meant to refuse its input: with `raise`, `assert`, `torch._check` or `TORCH_CHECK`.

    `NotImplementedError` admits that a case is not handled, so it is no refusal.
    """
    if isinstance(error, NotImplementedError) or type(error).__module__.startswith("torch."):
        return False
    entries = []
    entry = error.__traceback__
    while entry is not None:
        if not _module(entry).startswith(_PLUMBING):
            entries.append(entry)
        entry = entry.tb_next
    if not entries:
        # A C++ kernel. A TypeError here comes from calling a Python one that has the wrong parameters.
        return type(error) in (RuntimeError, ValueError) and not _ACCIDENT.search(describe_error(error)[1])
    # What fails inside an operator that the kernel calls is an accident. The kernels of torch have no other frames.
    own = [index for index, entry in enumerate(entries) if _module(entry).partition(".")[0] != "torch"]
    if own and own[-1] < len(entries) - 1:
        return bool(_CHECKS.match(entries[own[-1] + 1].tb_frame.f_code.co_name))
    last = entries[-1]
    return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def _module(entry: TracebackType) -> str:
    return str(entry.tb_frame.f_globals.get("__name__", ""))
