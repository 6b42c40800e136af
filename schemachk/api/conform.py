"""Checks the kernels of a library's operators. The `conform` command and the pytest plugin both start here."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from fnmatch import fnmatchcase

from schemachk.conform.calls_file.document import read_calls, require_writable, write_calls
from schemachk.conform.run.device_run import Budget
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.library import LibraryContents, LibraryUnderTest
from schemachk.conform.run.pool import PoolResults, WorkerPool
from schemachk.conform.values.stale_calls import absent_operators, notices, require_calls_fit
from schemachk.domain.kernels.saved_calls import SavedCall
from schemachk.errors import Error, InputError
from schemachk.location import Location
from schemachk.results.conform import OperatorResult
from schemachk.text import listing, suggestion

DEFAULT_TIMEOUT = 10.0
DEFAULT_CALLS = 400
# So that all of torch's own operators take minutes, not an hour.
MANY_OPERATORS, CALLS_FOR_MANY = 1000, 40

File = str | os.PathLike[str]


class ConformRun:
    """The operators to check, and the workers that check them. `notices` say what the given files do not cover."""

    def __init__(self, pool: WorkerPool, worker: DeviceWorker, absent: dict[str, OperatorResult]) -> None:
        self.names = sorted({*pool.names, *absent})
        self.notices = list(notices(worker.library, worker.contents, pool.names))
        self._pool = pool
        self._absent = absent
        self._torch = worker.contents.torch

    def check(self, name: str) -> OperatorResult:
        return self._absent[name] if name in self._absent else self._pool.check(name)

    def check_all(
        self, names: Sequence[str], jobs: int | None, on_result: Callable[[OperatorResult], None]
    ) -> PoolResults:
        checked = self._pool.check_all([name for name in names if name not in self._absent], jobs, on_result)
        absent = [self._absent[name] for name in names if name in self._absent]
        return checked._replace(results=sorted([*checked.results, *absent], key=lambda result: result.name))

    def save(self, results: Sequence[OperatorResult], path: str) -> int:
        """Write the calls file of `--save`. Returns the number of calls in it."""
        entries = [entry for result in results for entry in result.saved_calls]
        if not entries:
            raise Error("was not written, as no call could be saved", Location(path))
        write_calls(path, entries, self._torch)
        return len(entries)


def check_kernels(
    *patterns: str,
    imports: Sequence[File] = (),
    libraries: Sequence[File] = (),
    examples: Sequence[File] = (),
    reference: File | None = None,
    save: File | None = None,
    against: File | None = None,
    python: File | None = None,
    devices: Sequence[str] = (),
    calls: int | None = None,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
) -> list[OperatorResult]:
    """Do what `schemachk conform` does, with no configuration. Each result has a `name`, `verdict` and `findings`."""
    if save and against and os.path.realpath(save) == os.path.realpath(against):
        raise InputError("is given for both `save` and `against`; write to another file", Location(os.fspath(save)))
    library = describe_library(imports, libraries, examples, reference, save, against, python)
    with start_conform(library, patterns, devices=as_list(devices), calls=calls, seed=seed, timeout=timeout) as run:
        results, was_interrupted = run.check_all(run.names, None, lambda _: None)
    if was_interrupted:
        raise KeyboardInterrupt
    if save:
        run.save(results, os.fspath(save))
    return results


def describe_library(
    imports: Sequence[File],
    libraries: Sequence[File],
    examples: Sequence[File],
    reference: File | None,
    save: File | None,
    against: File | None,
    python: File | None,
) -> LibraryUnderTest:
    """Reads the calls files, so that a damaged one is reported before torch is imported."""
    if save:
        require_writable(os.fspath(save))
    if reference and not os.fspath(reference).endswith(".py"):
        raise InputError("is not a Python file that defines REFERENCES", Location(os.fspath(reference)))
    example_files = list(dict.fromkeys(as_list(examples)))
    return LibraryUnderTest(
        as_list(imports),
        as_list(libraries),
        example_files=[path for path in example_files if path.endswith(".py")],
        python=os.fspath(python) if python else None,
        reference=os.fspath(reference) if reference else None,
        recorded=_calls_by_operator(path for path in example_files if not path.endswith(".py")),
        against=_calls_by_operator([os.fspath(against)] if against else []),
        saves_calls=bool(save),
    )


def as_list(given: File | Sequence[File]) -> list[str]:
    """One name needs no list around it."""
    return [str(item) for item in (given if isinstance(given, list | tuple) else [given])]


@contextmanager
def start_conform(
    library: LibraryUnderTest,
    patterns: Sequence[str] = (),
    *,
    devices: Sequence[str] = (),
    calls: int | None = None,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
) -> Iterator[ConformRun]:
    """Load the library in a worker, and give a run of the operators which match the patterns.

    The CPU and the fake kernel always run, because other devices are compared with them. No worker outlives the block.
    """
    with closing(DeviceWorker(library)) as worker:
        absent = absent_operators(library, worker.contents)
        selected = _select_operators(library, worker.contents, patterns, list(absent))
        names = [name for name in selected if name not in absent]
        for name in library.recorded.keys() & names:
            require_calls_fit(library.recorded[name], worker.describe(name).schema)
        accelerators = worker.devices_with_kernels(names, _select_accelerators(worker.contents, devices))
        calls = calls or (CALLS_FOR_MANY if len(names) > MANY_OPERATORS else DEFAULT_CALLS)
        with closing(WorkerPool(names, worker, accelerators, Budget(calls, seed, timeout))) as pool:
            yield ConformRun(pool, worker, {name: absent[name] for name in selected if name in absent})


def _calls_by_operator(paths: Iterable[str]) -> dict[str, list[SavedCall]]:
    found: dict[str, list[SavedCall]] = {}
    for path in paths:
        calls = read_calls(path)
        if not calls:
            raise InputError("holds no call", Location(path))
        for call in calls:
            found.setdefault(call.operator, []).append(call)
    return found


def _select_operators(
    library: LibraryUnderTest, contents: LibraryContents, patterns: Sequence[str], absent: Sequence[str]
) -> list[str]:
    """Without patterns: the operators that the library added, and those that the other files name."""
    known = [*contents.operators, *absent]
    if not patterns:
        added = {*contents.added, *contents.examples, *contents.references, *library.against}.intersection(known)
        if not added:
            raise InputError("what was loaded defines no operator; name the ones to check, as in 'mylib::*'")
        return sorted(added)
    selected: set[str] = set()
    for pattern in patterns:
        matches = [name for name in known if fnmatchcase(name, pattern.removesuffix(".default"))]
        if not matches:
            advice = suggestion(pattern, known) or "; load its library with `--import` or `--library`"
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
