"""Repeats a recorded call in a fork, to shrink it and to learn which of its results are always the same.

The fork has none of the program's open files, so whatever the kernel does there, the program does not notice.
"""

from __future__ import annotations

import json
import os
import select
import signal
import tempfile
import warnings
from functools import partial
from typing import IO, Any

import torch

from ..kernels.isolation import forbid_core_files
from .encoding import Exactness, encode_arguments
from .features import SMALL_CALL
from .memory import byte_size, call_with, copy_to_cpu
from .results import encode_results, outputs_of, repeatable_results
from .shrinking import smaller_calls

# For a call that is still large. Integers are often indices or encoded data, so they are kept for longer.
LARGE_CALL = Exactness(floats=1024)
_SECONDS = 20


class Rehearsals:
    """The forks of one recording process."""

    def __init__(self) -> None:
        # A fork lacks a library's own threads, so its kernels may all hang there.
        self._hanging_namespaces: set[str] = set()

    def rehearse(self, operator: Any, arguments: dict[str, Any]) -> dict[str, Any] | None:
        """The `arguments` and `results` to keep, or None if the call cannot be repeated."""
        namespace = operator._schema.name.partition("::")[0]
        if not hasattr(os, "fork") or namespace in self._hanging_namespaces:
            return None
        with tempfile.TemporaryFile("w+", encoding="ascii") as answers:
            if not _run_in_fork(operator, arguments, answers):
                self._hanging_namespaces.add(namespace)
            answers.seek(0)
            rows = [row for row in answers if row.endswith("\n")]
        entry: dict[str, Any] | None = json.loads(rows[-1]) if rows else None
        return entry


def _run_in_fork(operator: Any, arguments: dict[str, Any], answers: IO[str]) -> bool:
    """Returns whether the fork ended in time."""
    ended, alive = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warns of a fork in a process that has threads
        child = os.fork()
        if child == 0:
            try:
                _isolate(keep=(answers.fileno(), alive))
                _answer(operator, arguments, answers)
            finally:
                os._exit(0)
    os.close(alive)
    try:
        poll = select.poll()
        poll.register(ended, select.POLLIN)
        return bool(poll.poll(1000 * _SECONDS))
    finally:
        os.close(ended)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _isolate(keep: tuple[int, ...]) -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(2 * _SECONDS)  # in case the program is killed while it waits
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor not in (*keep, nowhere):
            os.dup2(nowhere, descriptor)
    forbid_core_files()
    torch.autocast("cpu", enabled=False).__enter__()
    # A fork of a process that has run a parallel kernel hangs in its own first one.
    torch.set_num_threads(1)


def _answer(operator: Any, arguments: dict[str, Any], answers: IO[str]) -> None:
    """Each answer is better than the one before, as a smaller call may kill this process."""

    def write(entry: dict[str, Any]) -> None:
        print(json.dumps(entry), file=answers, flush=True)

    for smaller in smaller_calls(operator, arguments):
        arguments = smaller
        copies = copy_to_cpu(arguments)
        results = encode_results(outputs_of(operator, copies, call_with(operator, copies)), with_values=False)
        write({"arguments": encode_arguments(arguments, LARGE_CALL, {}), "results": results})
    if byte_size(arguments) <= SMALL_CALL:
        results = repeatable_results(operator, partial(copy_to_cpu, arguments), partial(call_with, operator))
        write({"arguments": encode_arguments(arguments, Exactness(), {}), "results": results})
