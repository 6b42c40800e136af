"""Runs saved trials on the ExecuTorch runtime of this process. A child runs them, and is replaced when it dies."""

from __future__ import annotations

import os
import pickle
import signal
from typing import Any, NamedTuple, NoReturn, Sequence

import torch

from .. import Refusal
from ..edge_bindings import import_native_bindings
from .tensors import are_close, bytes_of

_CPU_SECONDS_PER_TRIAL = 5


class Expected(NamedTuple):
    """What one result should be. Of several results, such as values and their indices, only the first is `is_main`."""

    offset: int
    dtype: str
    data: bytes
    is_main: bool


class Trial(NamedTuple):
    """It is saved as plain tuples, and so is each `Expected`, because the probe's package has more than one name."""

    program: bytes
    memory: bytes
    expected: Sequence[tuple[Any, ...]]
    is_half_precision: bool


def run_trials(path: str) -> str:
    """One letter for each trial. They are the values of `Outcome` in `schemachk.domain.kernel_table`."""
    if not hasattr(os, "fork"):
        raise Refusal("measuring kernels needs Linux or macOS")
    bindings = import_native_bindings()
    torch.set_num_threads(1)
    with open(path, "rb") as file:
        trials = [Trial(*fields) for fields in pickle.load(file)]
    outcomes = ""
    while len(outcomes) < len(trials):
        finished, status = _run_in_child(bindings, trials[len(outcomes) :])
        outcomes += finished
        # A deliberate abort belongs to the trial that was running. An earlier one may have caused any other crash.
        was_deliberate = os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGABRT
        if len(outcomes) < len(trials) and (was_deliberate or not finished):
            outcomes += "a"
    return outcomes


def _run_in_child(bindings: Any, trials: Sequence[Trial]) -> tuple[str, int]:
    """The outcomes of the trials that the child finished, and its status."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        _serve(bindings, trials, writer)
    os.close(writer)
    with open(reader, encoding="ascii") as pipe:
        return pipe.read(), os.waitpid(child, 0)[1]


def _serve(bindings: Any, trials: Sequence[Trial], writer: int) -> NoReturn:
    try:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        for trial in trials:
            signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS_PER_TRIAL)
            os.write(writer, _outcome(bindings, trial).encode())
    finally:
        os._exit(0)


def _outcome(bindings: Any, trial: Trial) -> str:
    before = torch.frombuffer(bytearray(trial.memory), dtype=torch.uint8)
    try:
        module = bindings._load_for_executorch_from_buffer(trial.program)
        memory = bytes_of(module.forward([before])[0])
    except RuntimeError:
        return "f"
    for offset, dtype, data, is_main in trial.expected:
        if not are_close(memory[offset : offset + len(data)], data, dtype, trial.is_half_precision):
            return "w" if is_main else "s"
    return "r"
