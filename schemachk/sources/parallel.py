"""Shares the work of a large scan among the cores, with `fork`.

A child process only returns bytes. If it cannot start or does not finish, its results are None, and the caller does
that work itself. So an error is raised in the same place as with one core.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import IO, TypeVar

Item = TypeVar("Item")

_MAX_PROCESSES = 16
_SIZE_BYTES = 8


def usable_cores() -> int:
    """1 where `fork` is missing or unsafe. In a child, a lock that another thread held would never be released."""
    if not hasattr(os, "fork") or threading.active_count() > 1:
        return 1
    if sys.platform == "linux":
        with suppress(OSError):  # Python does not count the threads that a library such as torch starts
            if len(os.listdir("/proc/self/task")) > 1:
                return 1
    elif "torch" in sys.modules:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MAX_PROCESSES)


class Child(ExitStack):
    """Calls `job` for each item in another process. Leaving the `with` block ends that process."""

    def __init__(self) -> None:
        super().__init__()
        self._output: IO[bytes] | None = None
        self._count = 0

    def start(self, job: Callable[[Item], bytes | None], items: Sequence[Item]) -> None:
        self._count = len(items)
        # A signal must not arrive before the parent knows its child, or while the child has the parent's handlers.
        stopping = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, stopping)
        try:
            with suppress(OSError):  # too many processes or open files
                reading, writing = os.pipe()
                output = self.enter_context(os.fdopen(reading, "rb"))
                with os.fdopen(writing, "wb") as pipe:
                    if (pid := os.fork()) == 0:
                        try:
                            output.close()
                            for number in stopping:
                                if callable(signal.getsignal(number)):
                                    signal.signal(number, signal.SIG_DFL)
                            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
                            _send([job(item) for item in items], pipe)
                        finally:
                            os._exit(0)  # without the parent's clean-up code and buffered output
                    self.callback(_end, pid)
                self._output = output
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    def results(self) -> list[bytes | None]:
        """Waits for them. They are in the order of the items."""
        return [_receive(self._output) if self._output else None for _ in range(self._count)]


def share_out(
    items: Sequence[Item], processes: int, here: Callable[[Item], object], in_child: Callable[[Item], bytes | None]
) -> list[tuple[Item, bytes]]:
    """Calls `here` for this process's share of the items, and returns the results of `in_child` for the others."""
    own, *shares = (items[start::processes] for start in range(processes))
    with ExitStack() as stack:
        children = [stack.enter_context(Child()) for _ in shares]
        for child, share in zip(children, shares, strict=True):
            child.start(in_child, share)
        for item in own:
            here(item)
        return [
            (item, result)
            for child, share in zip(children, shares, strict=True)
            for item, result in zip(share, child.results(), strict=True)
            if result is not None
        ]


def _send(results: Sequence[bytes | None], pipe: IO[bytes]) -> None:
    for result in results:
        pipe.write(len(result or b"").to_bytes(_SIZE_BYTES, "little") + (result or b""))
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes | None:
    size = int.from_bytes(pipe.read(_SIZE_BYTES), "little")
    result = pipe.read(size)
    return result if size and len(result) == size else None


def _end(pid: int) -> None:
    with suppress(ChildProcessError, ProcessLookupError):  # a program that ignores SIGCHLD has no child to wait for
        if os.waitpid(pid, os.WNOHANG)[0] == 0:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
