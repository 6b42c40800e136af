"""Records the calls of custom operators: those of another program, or of this process."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from schemachk import probe
from schemachk.conform.calls_file.document import require_writable, write_calls
from schemachk.conform.calls_file.logs import Recording, merge_logs
from schemachk.errors import Error, ProbeError, os_reason
from schemachk.files import find_program
from schemachk.probe.recording import FOLDER_VARIABLE, startup

NOTHING_CALLED = "no custom operator was called"


@contextmanager
def record(output: str | os.PathLike[str]) -> Iterator[None]:
    """Write a few calls of each custom operator that the block uses to a calls file. It needs torch in this process.

    Raises `schemachk.Error` if there is no call to write. If the block raises, nothing is written.
    """
    path = os.path.abspath(output)  # the block may change the current folder
    require_writable(path)
    with recording_folder() as folder:
        with recording_this_process(folder):
            yield
        save_recording(merge_logs(folder), path)


def record_program(words: Sequence[str], python: str | None, stdout: int | None = None) -> tuple[Recording, int]:
    """Run `python` with these arguments. Returns what was recorded, and the exit status or minus the signal."""
    with recording_folder() as folder:
        try:
            command = [find_program(python) if python else sys.executable, *words]
            status = subprocess.call(command, env=os.environ | _environment(folder), stdout=stdout)
        except OSError as error:
            raise ProbeError(f"{python or sys.executable}: cannot be run: {os_reason(error)}") from None
        return merge_logs(folder), status


def save_recording(recording: Recording, path: str) -> None:
    """With no call to write, an earlier file is left as it is."""
    if not recording.entries:
        reasons = [f"{name} was not recorded, as {reason}" for name, reason in recording.skipped.items()]
        raise Error(f"{reasons[0] if reasons else NOTHING_CALLED}, so {path} was not written")
    write_calls(path, recording.entries, recording.torch)


@contextmanager
def recording_folder() -> Iterator[str]:
    """A temporary folder for the logs. A Python process that has it on its path records itself."""
    with tempfile.TemporaryDirectory(prefix="schemachk-", ignore_cleanup_errors=True) as folder:
        source = Path(probe.__file__).parent
        shutil.copytree(source, Path(folder, startup.PACKAGE), ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copyfile(startup.__file__, Path(folder, "sitecustomize.py"))
        yield folder


@contextmanager
def recording_this_process(folder: str) -> Iterator[None]:
    """The Python processes that the block starts are recorded too."""
    try:
        from schemachk.probe.recording.hooks import recording
    except ModuleNotFoundError as error:
        raise ProbeError(probe.describe_failure(error)) from None
    if FOLDER_VARIABLE in os.environ:
        raise Error("this process is already being recorded")
    added = _environment(folder)
    before = {name: os.environ[name] for name in added if name in os.environ}
    os.environ.update(added)
    try:
        with recording(folder):
            yield
    finally:
        for name in added:
            os.environ.pop(name, None)
        os.environ.update(before)


def _environment(folder: str) -> dict[str, str]:
    search_path = os.pathsep.join(filter(None, (folder, os.environ.get("PYTHONPATH"))))
    return {"PYTHONPATH": search_path, FOLDER_VARIABLE: folder}
