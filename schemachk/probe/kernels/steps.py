"""Records in a shared file which step of a call is running. The parent reads it during a hang or after a crash."""

from __future__ import annotations

import mmap
import os
import struct
import time

IDLE = ""
INPUTS = "inputs"
CALL = "call"
REFERENCE = "reference"
REPEAT = "repeat"
PADDED = "padded"
UNALIGNED = "unaligned"
GUARDED = "guarded"
THREADS = "threads"
PRECISION = "precision"
# The CPU kernel, as the reference of a call on an accelerator.
ON_HOST = "on-host"
FAKE = "fake"
AUTOGRAD = "autograd"
BACKWARD = "backward"
AOT = "aot"

# The process id, the time at which the step began, and the step.
RECORD = struct.Struct("qd16s")

_record: mmap.mmap | bytearray = bytearray(RECORD.size)


def share(path: str) -> None:
    global _record
    with open(path, "r+b") as file:
        _record = mmap.mmap(file.fileno(), RECORD.size)


def begin(step: str) -> None:
    _record[:] = RECORD.pack(os.getpid(), time.monotonic(), step.encode())


def read(record: bytes) -> tuple[int, float, str]:
    process, began, step = RECORD.unpack(record)
    return process, began, step.rstrip(b"\0").decode(errors="replace")
