"""Checks the kernels of a library's operators. The `conform` command and the pytest plugin both start here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from fnmatch import fnmatchcase

from schemachk.conform.run.device_run import Budget
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.library import LibraryContents, LibraryUnderTest
from schemachk.conform.run.pool import WorkerPool
from schemachk.errors import InputError
from schemachk.text import listing, suggestion

DEFAULT_TIMEOUT = 10.0
DEFAULT_CALLS = 200
# So that all of torch's own operators take minutes, not an hour.
MANY_OPERATORS, CALLS_FOR_MANY = 1000, 40


@contextmanager
def start_conform(
    library: LibraryUnderTest,
    patterns: Sequence[str] = (),
    *,
    devices: Sequence[str] = (),
    calls: int | None = None,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
) -> Iterator[WorkerPool]:
    """Load the library in a worker, and give a pool that checks the operators which match the patterns.

    The CPU and the fake kernel always run, because other devices are compared with them. No worker outlives the block.
    """
    with closing(DeviceWorker(library)) as worker:
        names = _select_operators(worker.contents, patterns)
        accelerators = worker.devices_with_kernels(names, _select_accelerators(worker.contents, devices))
        calls = calls or (CALLS_FOR_MANY if len(names) > MANY_OPERATORS else DEFAULT_CALLS)
        with closing(WorkerPool(names, worker, accelerators, Budget(calls, seed, timeout))) as pool:
            yield pool


def _select_operators(contents: LibraryContents, patterns: Sequence[str]) -> list[str]:
    """Without patterns: the operators that the library added, and those that have examples."""
    if not patterns:
        added = sorted({*contents.added, *contents.examples}.intersection(contents.operators))
        if not added:
            raise InputError("what was loaded defines no operator; name the ones to check, as in 'mylib::*'")
        return added
    selected: set[str] = set()
    for pattern in patterns:
        matches = [name for name in contents.operators if fnmatchcase(name, pattern.removesuffix(".default"))]
        if not matches:
            advice = suggestion(pattern, contents.operators) or "; load its library with `--import` or `--library`"
            raise InputError(f"no operator matches `{pattern}`{advice}")
        selected.update(matches)
    return sorted(selected)


def _select_accelerators(contents: LibraryContents, requested: Sequence[str]) -> list[str]:
    """If none is requested: all that are present."""
    present = [*contents.devices, "meta"]
    for device in requested:
        if device not in present:
            raise InputError(f"no `{device}` device is present; this torch has {listing(present)}")
    return [device for device in contents.devices if device != "cpu" and (device in requested or not requested)]
