"""Keeps a note of what is running, where the parent can read it during a hang or after a crash."""

from __future__ import annotations

import mmap
import os
import struct
import time

# The process, when the step began, and its name.
NOTE = struct.Struct("qd16s")
IDLE = ""

_note: mmap.mmap | bytearray = bytearray(NOTE.size)


def share(path: str) -> None:
    global _note
    with open(path, "r+b") as file:
        _note = mmap.mmap(file.fileno(), NOTE.size)


def begin(step: str) -> None:
    _note[:] = NOTE.pack(os.getpid(), time.monotonic(), step.encode())
