"""Keeps a kernel that misbehaves away from the worker and from the machine."""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import Any, Callable

MEMORY_LIMIT = 2 << 30


def ends_process(reply: dict[str, Any]) -> bool:
    """Whether the process that gave this reply must not be used again."""
    return reply["kind"] in ("device-lost", "out-of-memory")


class Fork:
    """A copy of this process that answers requests until it dies."""

    def __init__(self, answer: Callable[[Any], Any]) -> None:
        requests, replies = os.pipe(), os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                os.close(requests[1])
                _serve(requests[0], replies[1], answer)
            finally:
                os._exit(1)
        os.close(requests[0])
        os.close(replies[1])
        self._requests, self._replies = os.fdopen(requests[1], "wb"), os.fdopen(replies[0], "rb")

    def ask(self, requests: list[Any]) -> list[Any]:
        """The replies, which are fewer than the requests if the fork died or became unusable."""
        with suppress(BrokenPipeError):
            self._requests.write(json.dumps(requests).encode() + b"\n")
            self._requests.flush()
        replies = []
        # A kernel that corrupts memory can garble a reply.
        with suppress(ValueError, KeyError):
            for _ in requests:
                reply = json.loads(self._replies.readline())
                is_last = ends_process(reply)
                replies.append(reply)
                if is_last:
                    break
        return replies

    def end(self) -> int:
        """Returns the exit status, or minus the signal."""
        os.kill(self._pid, signal.SIGKILL)
        for pipe in (self._requests, self._replies):
            with suppress(BrokenPipeError):
                pipe.close()
        status = os.waitpid(self._pid, 0)[1]
        return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def _serve(source: int, sink: int, answer: Callable[[Any], Any]) -> None:
    limit_memory(MEMORY_LIMIT)
    # Both stay open until the process is gone, so that the end of the replies means that its status is known.
    requests, replies = os.fdopen(source, "rb", closefd=False), os.fdopen(sink, "wb", closefd=False)
    for batch in requests:
        for request in json.loads(batch):
            reply = answer(request)
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()
            if ends_process(reply):
                return


def count_threads() -> int:
    return len(os.listdir("/proc/self/task")) if sys.platform == "linux" else threading.active_count()


def forbid_core_files() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def limit_memory(more: int) -> None:
    """Let the process take `more` bytes. Its address space is left alone, as GPU drivers reserve a great deal."""
    if sys.platform == "linux":
        import resource

        with open("/proc/self/statm") as sizes:
            wanted = int(sizes.read().split()[5]) * resource.getpagesize() + more
        present, highest = resource.getrlimit(resource.RLIMIT_DATA)
        if present == resource.RLIM_INFINITY or wanted < present:
            resource.setrlimit(resource.RLIMIT_DATA, (wanted, highest))


def peak_memory() -> int:
    """In bytes, or 0 where memory is not limited."""
    if sys.platform == "linux":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return 0
