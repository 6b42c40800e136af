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

from schemachk.errors import ProbeError

START_SECONDS = 600
_WATCH_SECONDS = 0.1

# The probe travels under a name of its own: the child may have no schemachk, or another version of it.
_PACKAGE = "_schemachk_probe"
_BOOTSTRAP = f"""
import sys
sys.path[:] = [channel.receive(), *filter(None, sys.path)]
from {_PACKAGE}.serve import serve
serve(channel)
"""
_VERSION_TEST = "import sys; sys.stdout.write(str(sys.version_info >= (3, 8)))"


class WorkerLost(ProbeError):
    """The child died or did not answer in time. The worker cannot be used again."""


class Worker:
    def __init__(self, python: str, process: subprocess.Popen[bytes], channel: execnet.Channel, log: Path) -> None:
        self._python = python
        self._process = process
        self._channel = channel
        self._log = log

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
            raise WorkerLost(f"{self._python} ended unexpectedly{self._cause()}{self._last_words()}") from None
        if "error" in reply:
            raise ProbeError(f"{self._python}: {reply['error']}")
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

    def _cause(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            if (status := self._process.wait(1)) < 0:
                return f" with {signal_name(-status)}"
        return ""

    def _last_words(self) -> str:
        lines = self._log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        return f": {lines[-1].strip()}" if lines else ""


@contextmanager
def start_worker(python: str | None = None) -> Iterator[Worker]:
    """A worker under `python`, by default this interpreter. Nothing of it outlives the block."""
    if python is not None:
        _require_python(python)
    python = python or sys.executable
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="schemachk-")))
        archive, log = folder / "probe.zip", folder / "stderr"
        archive.write_bytes(_probe_archive())
        log.touch()
        group = execnet.Group()
        leftovers = stack.enter_context(ExitStack())
        stack.callback(group.terminate, timeout=0.3)
        spec = execnet.XSpec("popen//execmodel=main_thread_only")
        spec.python = shlex.quote(python)
        gateway = group.makegateway(spec)
        process = cast(Popen2IOMaster, gateway._io).popen
        leftovers.callback(_kill_group, process)
        channel = gateway.remote_exec(_BOOTSTRAP)
        channel.send(os.fspath(archive))
        channel.send(os.fspath(log))
        yield Worker(python, process, channel, log)


def signal_name(number: int) -> str:
    return next((member.name for member in signal.Signals if member == number), f"signal {number}")


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _require_python(python: str) -> None:
    command = [python, "-c", _VERSION_TEST]
    try:
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60).stdout
    except subprocess.TimeoutExpired:
        answer = b""
    except OSError as error:
        raise ProbeError(f"{python}: cannot be run: {(error.strerror or '').lower()}") from None
    if not answer.endswith(b"True"):
        raise ProbeError(f"{python}: is not an interpreter of Python 3.8 or newer")


@cache
def _probe_archive() -> bytes:
    root = Path(__file__).parent / "probe"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for source in sorted(root.rglob("*.py")):
            archive.writestr(f"{_PACKAGE}/{source.relative_to(root).as_posix()}", source.read_bytes())
    return buffer.getvalue()
