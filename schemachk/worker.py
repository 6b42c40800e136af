"""Runs the probe in a child process, under any interpreter that has torch."""

from __future__ import annotations

import io
import json
import os
import shlex
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import execnet

from schemachk.errors import ProbeError

START_SECONDS = 600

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
    def __init__(self, python: str, channel: execnet.Channel, log: Path) -> None:
        self._python = python
        self._channel = channel
        self._log = log

    def call(self, function: str, /, timeout: float = START_SECONDS, **arguments: object) -> Any:
        """Run `function`, named as `module.function` within the probe. Arguments and result are JSON values."""
        try:
            self._channel.send(json.dumps([function, arguments]))
            reply = json.loads(self._channel.receive(timeout))
        except execnet.TimeoutError:
            raise WorkerLost(f"{self._python} gave no answer in {timeout:g} seconds") from None
        except (EOFError, OSError, execnet.RemoteError):
            raise WorkerLost(f"{self._python} ended unexpectedly{self._last_words()}") from None
        if "error" in reply:
            raise ProbeError(f"{self._python}: {reply['error']}")
        return reply["result"]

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
        stack.callback(group.terminate, timeout=0.3)
        spec = execnet.XSpec("popen//execmodel=main_thread_only")
        spec.python = shlex.quote(python)
        channel = group.makegateway(spec).remote_exec(_BOOTSTRAP)
        channel.send(os.fspath(archive))
        channel.send(os.fspath(log))
        yield Worker(python, channel, log)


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
