"""One worker for one device: sends it calls, times each step, and replaces it when it dies."""

from __future__ import annotations

import os
import signal
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from schemachk.conform.operators import Operator
from schemachk.probe.kernels.steps import IDLE, NOTE
from schemachk.worker import Worker, WorkerLost, start_worker

Observation = dict[str, Any]

# Tracing imports and compiles things, and is not what the user's time limit is about.
_PATIENCE = {"aot": 10, "autograd": 3, "backward": 3, "inputs": 3}
_FOR_EVER = float("inf")


class Library(NamedTuple):
    """Where the operators under test come from. `folders` are searched for modules."""

    imports: Sequence[str] = ()
    libraries: Sequence[str] = ()
    examples: str | None = None
    python: str | None = None
    folders: Sequence[str] = ()


class Stopped(Exception):
    """The run was interrupted."""


class Bench:
    """Serves one thread, but any may `stop` it. `inventory` is what the worker found when it started."""

    def __init__(self, library: Library, device: str = "cpu") -> None:
        self.device = device
        self.inventory: dict[str, Any] = {}
        self.forks = True
        self._library = library
        self._stack = ExitStack()
        self._worker: Worker | None = None
        self._note: Path | None = None
        self._is_stopped = False
        self._is_used = False
        self._afresh = False
        self._limit = _FOR_EVER
        self._hung = False

    def start(self) -> Worker:
        """Load the library, unless that is done."""
        if self._worker is None and not self._is_stopped:
            imports, libraries, examples, python, folders = self._library
            self._worker = self._stack.enter_context(start_worker(python))
            self.inventory = self._call(
                "host.start", imports=imports, libraries=libraries, examples_file=examples, folders=folders
            )
        if self._worker is None or self._is_stopped:
            raise Stopped
        return self._worker

    def describe(self, name: str) -> Operator:
        self.start()
        return Operator.described(self._call("registry.describe", name=name), self.inventory["examples"].get(name, ()))

    def devices_with_kernels(self, names: Sequence[str], devices: Sequence[str]) -> list[str]:
        self.start()
        return list(self._call("registry.served", names=names, devices=devices))

    def renew(self, at_any_cost: bool = False) -> None:
        """Run what follows in a process that has run no kernel. Without forks that takes a new worker."""
        self._afresh = True
        if at_any_cost and self._is_used and not self.forks:
            self.close()

    def run(self, requests: Sequence[object], limit: float) -> list[Observation]:
        """The replies, up to the first that ended its process. That one has `step`, and `ended`, `hung` or `lost`."""
        self.prepare()
        self._limit, self._hung, self._is_used = limit, False, True
        afresh, self._afresh = self._afresh, False
        try:
            sent = requests if self.forks else requests[:1]
            replies: list[Observation] = self._call("host.run", timeout=_FOR_EVER, requests=sent, afresh=afresh)
        except WorkerLost:
            replies = [{"ended": self.start().kill()}]
            is_gone = True
        else:
            is_gone = "lost" in replies[-1] and not self.forks
        if "ended" in replies[-1] or "lost" in replies[-1]:
            step = self._read_note()[2]
            replies[-1] = {"hung": limit, "step": step} if self._hung else {**replies[-1], "step": step}
        self._limit = _FOR_EVER
        if is_gone:
            self.close()
        return replies

    def stop(self) -> None:
        self._is_stopped = True

    def close(self) -> None:
        if self._worker is not None:
            self._worker.kill()
        self._worker, self._note, self._is_used = None, None, False
        self._stack.close()

    def prepare(self) -> Path:
        """Get ready to run kernels, unless that is done. Returns the file in which the probe notes each step."""
        self.start()
        if self._note is None:
            folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="schemachk-")))
            note, scratch = folder / "step", folder / "scratch"
            note.write_bytes(bytes(NOTE.size))
            scratch.mkdir()
            self.forks = self._call("host.prepare", device=self.device, folder=str(scratch), note=str(note))
            self._note = note
        return self._note

    def _call(self, function: str, **arguments: Any) -> Any:
        if self._worker is None or self._is_stopped:
            raise Stopped
        return self._worker.call(f"kernels.{function}", watch=self._watch, **arguments)

    def _watch(self) -> None:
        if self._is_stopped:
            raise Stopped
        if self._limit < _FOR_EVER and not self._hung:
            process, began, step = self._read_note()
            # By the wall clock and with no appeal, as a deadlock uses no CPU and may ignore signals.
            if step != IDLE and time.monotonic() - began > self._limit * _PATIENCE.get(step, 1):
                self._hung = True
                with suppress(ProcessLookupError):
                    os.kill(process, getattr(signal, "SIGKILL", signal.SIGTERM))

    def _read_note(self) -> tuple[int, float, str]:
        process, began, step = NOTE.unpack(self.prepare().read_bytes())
        return process, began, step.rstrip(b"\0").decode(errors="replace")
