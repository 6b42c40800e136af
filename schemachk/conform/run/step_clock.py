"""Decides when a step has taken too long, in a way that a busy machine or a compiler does not trigger."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# However busy the machine or the compiler is, a step may not take longer than this on top of its limit.
_LONGEST_WAIT = 15 * 60


class _Sample(NamedTuple):
    """CPU seconds of a process and of all that it started, and whether any of its threads wants a core."""

    own: float
    children: float
    is_runnable: bool


class StepClock:
    """The time charged to one step of a process: what it spends running or blocked, but not waiting for a core.

    A deadlock uses no CPU time, so blocked time counts. While a child process works or a build lock is held, the step
    is compiling something, and the clock starts again. Where there is no /proc, all time counts.
    """

    def __init__(self, process: int, locks: Path) -> None:
        self._process = process
        self._locks = locks
        self._began = self._last_look = time.monotonic()
        self._last = _sample(process)
        self._charged = 0.0

    def has_exceeded(self, seconds: float) -> bool:
        now, sample, last = time.monotonic(), _sample(self._process), self._last
        if any(self._locks.iterdir()) or (sample and last and sample.children != last.children):
            self._charged = 0
        elif sample and last and (sample.is_runnable or last.is_runnable):
            self._charged += min(sample.own - last.own, now - self._last_look)
        else:
            self._charged += now - self._last_look
        self._last, self._last_look = sample, now
        return self._charged > seconds or now - self._began > seconds + _LONGEST_WAIT


def remove_locks(notes: Path) -> None:
    """Remove the build locks that a process held when it ended. `notes` has a file with the path of each."""
    for note in notes.iterdir():
        with suppress(OSError):
            os.remove(note.read_bytes())
        note.unlink()


def _sample(process: int) -> _Sample | None:
    folder = Path(f"/proc/{process}")
    try:
        own, ended = _cpu_seconds(folder)
        threads = list((folder / "task").iterdir())
        # `D` is a wait for the disk, as when a library is paged in.
        is_runnable = any(_fields(thread)[0] in ("R", "D") for thread in threads)
    except (OSError, IndexError):
        return None
    children = (_sample(child) for thread in threads for child in _children(thread))
    return _Sample(own, ended + sum(child.own + child.children for child in children if child), is_runnable)


def _cpu_seconds(folder: Path) -> tuple[float, float]:
    """Those of the process, and those of its children that have ended."""
    user, system, children_user, children_system = (
        int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in _fields(folder)[11:15]
    )
    return user + system, children_user + children_system


def _fields(folder: Path) -> list[str]:
    """The fields of `stat` after the name, which may hold spaces."""
    return (folder / "stat").read_text(errors="replace").rpartition(")")[2].split()


def _children(thread: Path) -> list[int]:
    try:
        return [int(word) for word in (thread / "children").read_text().split()]
    except OSError:
        return []
