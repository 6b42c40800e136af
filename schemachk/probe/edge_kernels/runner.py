"""Runs saved trials on the ExecuTorch runtime of this process. A child runs them, and is replaced when it dies."""

from __future__ import annotations

import ctypes
import os
import pickle
import signal
from typing import Any, NamedTuple, NoReturn, Sequence

import torch

from .. import Refusal
from ..edge_bindings import import_native_bindings
from ..libraries import load
from .tensors import are_close, bytes_of

_SECONDS_PER_TRIAL = 30
_ABORTS_PER_CHILD = 100


class Expected(NamedTuple):
    """What one result should be. Of several results, such as values and their indices, only the first is `is_main`."""

    offset: int
    dtype: str
    data: bytes
    tolerance: tuple[float, float]
    is_main: bool


class Trial(NamedTuple):
    """It is saved as plain tuples, and so is each `Expected`, because the probe's package has more than one name."""

    program: bytes
    memory: bytes
    expected: Sequence[tuple[Any, ...]]


def prepare(imports: list[str], libraries: list[str]) -> list[str]:
    """Load the runtime, and the user's own kernels. Returns the names of all its operators."""
    bindings = import_native_bindings()
    load(imports, libraries)
    return list(bindings._get_operator_names())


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
        # An earlier trial may have caused a crash or a hang, so it counts only for the first trial of a child.
        outcomes += _run_in_child(bindings, trials[len(outcomes) :]) or "a"
    return outcomes


def _run_in_child(bindings: Any, trials: Sequence[Trial]) -> str:
    """The outcomes of the trials that the child finished."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        _serve(bindings, trials, writer)
    os.close(writer)
    with open(reader, encoding="ascii") as pipe:
        outcomes = pipe.read()
    os.waitpid(child, 0)
    return outcomes


def _serve(bindings: Any, trials: Sequence[Trial], writer: int) -> NoReturn:
    """Old releases abort in thousands of trials, and a fork takes a hundred times as long as a trial.

    So the handler of the abort signal does not return: it runs the next trial, on top of the failed one's stack.
    """
    remaining = iter(trials)
    aborts_left = iter(range(_ABORTS_PER_CHILD))

    def run_remaining() -> NoReturn:
        try:
            for trial in remaining:
                signal.alarm(_SECONDS_PER_TRIAL)
                os.write(writer, _outcome(bindings, trial).encode())
        finally:
            os._exit(0)

    def on_abort(_: int) -> NoReturn:
        os.write(writer, b"a")
        if next(aborts_left, None) is None:
            os._exit(0)
        run_remaining()

    try:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        # Python's own handlers run only after the C handler has returned, and then `abort` ends the process.
        handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(on_abort)
        ctypes.CDLL(None).signal(signal.SIGABRT, handler)
        run_remaining()
    finally:
        os._exit(0)


def _outcome(bindings: Any, trial: Trial) -> str:
    expected = [Expected(*fields) for fields in trial.expected]
    memory = bytearray(trial.memory)
    outcome = _run(bindings, trial.program, memory, expected)
    if outcome in "ws":
        # A kernel that does not clear its result is right or wrong by what the memory held before.
        for result in expected:
            memory[result.offset : result.offset + len(result.data)] = bytes(len(result.data))
        if _run(bindings, trial.program, memory, expected) == "r":
            return "?"
    return outcome


def _run(bindings: Any, program: bytes, memory: bytearray, expected: Sequence[Expected]) -> str:
    try:
        module = bindings._load_for_executorch_from_buffer(program)
        after = bytes_of(module.forward([torch.frombuffer(memory, dtype=torch.uint8)])[0])
    except RuntimeError:
        return "f"
    for offset, dtype, data, tolerance, is_main in expected:
        if not are_close(after[offset : offset + len(data)], data, dtype, *tolerance):
            return "w" if is_main else "s"
    return "r"
