"""Reads the contents of files from git, with `git cat-file`."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from typing import IO

from schemachk.errors import InputError
from schemachk.sources.git.command import Git
from schemachk.sources.trees import read_source

# This many requests fit in any pipe, so writing them cannot block while the answers are still unread.
_BATCH = 60
_MAX_PROCESSES = 4


class Blobs:
    """A reader of the blobs of one repository.

    git unpacks one object at a time, so a long list is split among several processes. After `close` it can
    still read, since a stored scan needs a file only when a rule looks at a kernel in it.
    """

    def __init__(self, git: Git) -> None:
        self._git = git
        # By the id of our own process, because a child from `fork` must not use the pipes of its parent.
        self._started: dict[int, list[subprocess.Popen[bytes]]] = {}
        self._is_closed = False
        self._contents: dict[str, bytes] = {}

    @property
    def _processes(self) -> list[subprocess.Popen[bytes]]:
        return self._started.setdefault(os.getpid(), [])

    def read_one(self, id: str) -> bytes:
        return self._contents[id] if id in self._contents else self.read([id])[0]

    def read(self, ids: Sequence[str]) -> list[bytes]:
        wanted = [id for id in dict.fromkeys(ids) if id not in self._contents]
        count = min(1 + len(wanted) // (4 * _BATCH), os.cpu_count() or 1, _MAX_PROCESSES)
        for start in range(0, len(wanted), count * _BATCH):
            batch = wanted[start : start + count * _BATCH]
            answers = [self._ask(number, batch[number::count]) for number in range(count)]
            for index, id in enumerate(batch):
                self._contents[id] = _content(answers[index % count], id)
        if self._is_closed:
            self.close()
        return [self._contents[id] for id in ids]

    def _ask(self, number: int, ids: list[str]) -> IO[bytes]:
        if number == len(self._processes):
            self._processes.append(self._git.start("cat-file", "--batch", stderr=subprocess.DEVNULL))
        process = self._processes[number]
        assert process.stdin and process.stdout
        process.stdin.write("".join(f"{id}\n" for id in ids).encode())
        process.stdin.flush()
        return process.stdout

    def close(self) -> None:
        self._is_closed = True
        while self._processes:
            with self._processes.pop() as process:
                process.kill()


def _content(answers: IO[bytes], id: str) -> bytes:
    """The next blob in git's output."""
    header = answers.readline().split()
    if len(header) != 3:
        raise InputError(f"git has no copy of the object {id}; in a partial clone, fetch it first")
    content = read_source(answers, int(header[2]))
    answers.read(1)  # the line end after each blob
    return content
