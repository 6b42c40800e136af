"""Runs the probe in a child process, under any interpreter that has torch."""

from __future__ import annotations

import io
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import execnet
from execnet.gateway_io import Popen2IOMaster

from schemachk.errors import ProbeError, os_reason
from schemachk.files import find_program
from schemachk.overwrite_guard import note_read

START_SECONDS = 600
_WATCH_SECONDS = 0.1
_LOG = "stderr"

# The probe is copied under another name, because the child may have no schemachk, or another version of it.
_PACKAGE = "_schemachk_probe"
_SERVE = f"from {_PACKAGE}.serve import serve; serve(channel)"


class WorkerLost(ProbeError):
    """The child died or did not answer in time. The worker cannot be used again."""


class Worker:
    """A child process that runs functions of the probe.

    `folder` is for temporary files. It is removed when the worker ends, even if this process is killed.
    """

    def __init__(self, python: str, process: subprocess.Popen[bytes], channel: execnet.Channel, folder: Path) -> None:
        self.folder = folder
        self._python = python
        self._process = process
        self._channel = channel

    def call(
        self,
        function: str,
        /,
        timeout: float = START_SECONDS,
        watch: Callable[[], None] | None = None,
        **arguments: object,
    ) -> Any:
        """Run `function`, named as `module.function` within the probe. Arguments and result are JSON values.

        `watch` is called several times a second until the answer comes.
        """
        try:
            self._channel.send(json.dumps([function, arguments]))
            reply = json.loads(self._receive(timeout, watch))
        except (EOFError, OSError, execnet.RemoteError):
            raise WorkerLost(
                f"{self._python} ended unexpectedly{self._fatal_signal()}{self._last_log_line()}"
            ) from None
        if "error" in reply:
            raise ProbeError(f"{self._python}: {reply['error']}")
        note_read(*reply["imported"])
        return reply["result"]

    def kill(self) -> int:
        """End the child and all that it started. Returns its exit status, or minus the signal that ended it."""
        if self._process.returncode is None:
            _kill_group(self._process)
            self._process.kill()
        return self._process.wait()

    def _receive(self, timeout: float, watch: Callable[[], None] | None) -> Any:
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            with suppress(execnet.TimeoutError):
                return self._channel.receive(min(timeout, _WATCH_SECONDS))
            if watch is not None:
                watch()
        raise WorkerLost(f"{self._python} gave no answer in {timeout:g} seconds")

    def _fatal_signal(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            if (status := self._process.wait(1)) < 0:
                return f" with {signal_name(-status)}"
        return ""

    def _last_log_line(self) -> str:
        lines = (self.folder / _LOG).read_text(encoding="utf-8", errors="replace").strip().splitlines()
        return f": {lines[-1].strip()}" if lines else ""


@contextmanager
def start_worker(python: str | None = None) -> Iterator[Worker]:
    """Start a worker under `python`, by default this interpreter. Its processes and files end with the block."""
    with ExitStack() as stack:
        # Cleanup runs in reverse: ask the child to stop, kill what is left, remove the folder, end the watchdog.
        watchdog = stack.enter_context(ExitStack())
        folder, archive = _write_probe(stack)
        program = sys.executable if python is None else _checked_interpreter(python, archive)
        python = python or sys.executable
        leftovers = stack.enter_context(ExitStack())
        group = execnet.Group()
        stack.callback(group.terminate, timeout=0.3)
        spec = execnet.XSpec("popen//execmodel=main_thread_only")
        spec.python = shlex.join([program, archive, "worker"])
        try:
            gateway = group.makegateway(spec)
            process = cast(Popen2IOMaster, gateway._io).popen
            leftovers.callback(_kill_group, process)
            watchdog.enter_context(_watchdog(program, archive, process.pid, folder))
            channel = gateway.remote_exec(_SERVE)
            channel.send(os.fspath(folder / _LOG))
        except OSError as error:
            raise ProbeError(f"{python}: cannot be run: {os_reason(error)}") from None
        yield Worker(python, process, channel, folder)


def _write_probe(stack: ExitStack) -> tuple[Path, str]:
    """Returns a temporary folder that `stack` removes, and the path of the probe's archive in it."""
    content = _probe_archive()
    try:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="schemachk-")))
        archive = folder / "probe.zip"
        archive.write_bytes(content)
        (folder / _LOG).touch()
    except OSError as error:
        raise ProbeError(f"cannot write temporary files: {os_reason(error)}; set TMPDIR to another folder") from None
    return folder, os.fspath(archive)


@contextmanager
def _watchdog(python: str, archive: str, worker: int, folder: Path) -> Iterator[None]:
    """Run a process that cleans up after the worker if this process dies inside the block."""
    process = subprocess.Popen(
        [python, "-S", archive, "watchdog", str(worker), folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # so that a signal to our process group does not reach it
    )
    try:
        yield
    finally:
        process.communicate(b".")


def signal_name(number: int) -> str:
    return next((member.name for member in signal.Signals if member == number), f"signal {number}")


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _checked_interpreter(python: str, archive: str) -> str:
    """The path of `python`, after checking that it can run the probe."""
    try:
        program = find_program(python)
        command = [program, archive, "version"]
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60).stdout
    except subprocess.TimeoutExpired:
        answer = b""
    except OSError as error:
        raise ProbeError(f"{python}: cannot be run: {os_reason(error)}") from None
    if not answer.endswith(b"True"):
        raise ProbeError(f"{python}: is not an interpreter of Python 3.8 or newer")
    if answer != b"True":
        raise ProbeError(f"{python}: prints to standard output as it starts, and schemachk needs that stream")
    return program


@cache
def _probe_archive() -> bytes:
    root = Path(__file__).parent / "probe"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("__main__.py", (root / "launch.py").read_bytes())
        for source in sorted(root.rglob("*.py")):
            archive.writestr(f"{_PACKAGE}/{source.relative_to(root).as_posix()}", source.read_bytes())
    return buffer.getvalue()
