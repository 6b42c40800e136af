"""Stops a command from overwriting one of its own inputs, or from writing two outputs to one file.

No command has to ask for this. The command line declares the outputs, `files.errors_naming` and the worker note each
file that is read, and `files.write_atomically` checks before it writes. Outside a command nothing is recorded.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from schemachk.errors import InputError
from schemachk.location import Location


class _Files:
    """The files of one command. `named` are the inputs that the user gave, and `read` are all that were opened."""

    def __init__(self, outputs: Sequence[str], named: Iterable[str]) -> None:
        self.outputs = outputs
        self.named = set(named)
        self.read: set[str] = set()


_current: _Files | None = None


@contextmanager
def guard_inputs(inputs: Iterable[str], outputs: Sequence[str]) -> Iterator[None]:
    """Inside the block, no output may be one of `inputs` or a file that gets read."""
    global _current
    _refuse_repeated(outputs)
    _current = _Files(outputs, inputs)
    try:
        refuse_overwriting_inputs()
        yield
    finally:
        _current = None


def note_read(*paths: str) -> None:
    if _current is not None:
        _current.read.update(paths)


def forget_read(path: str) -> None:
    """`path` was opened only to see what it is, and is not an input. It may be the report of an earlier run."""
    if _current is not None:
        _current.read.discard(path)


def refuse_overwriting_inputs() -> None:
    """Raise an error if any output of the command is also an input, under any name."""
    if _current is None:
        return
    existing = {_identity(output): output for output in _current.outputs if os.path.isfile(output)}
    if not existing:
        return
    for path in sorted(_current.named | _current.read):
        if (output := existing.get(_identity(path))) is not None:
            what = "an input" if path == output else f"the same file as {path}, an input"
            raise InputError(f"is {what} of this command; write to another file", Location(output))


def _refuse_repeated(outputs: Sequence[str]) -> None:
    seen = set()
    for output in outputs:
        if _identity(output) in seen:
            raise InputError("is given for two outputs; write each to its own file", Location(output))
        seen.add(_identity(output))


def _identity(path: str) -> object:
    """Equal for all names of one file, including symbolic and hard links. The file need not exist."""
    with suppress(OSError, ValueError):
        status = os.stat(path)
        if status.st_ino:  # some file systems have no file numbers
            return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(path))
