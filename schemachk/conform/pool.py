"""Spreads operators over workers."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from typing import NamedTuple

from schemachk.conform.bench import Stopped
from schemachk.conform.doubts import INTERRUPTED
from schemachk.conform.examine import Examiner
from schemachk.results.conform import OperatorResult


class Examined(NamedTuple):
    results: list[OperatorResult]
    was_interrupted: bool


def examine_all(
    examiners: Sequence[Examiner], names: Sequence[str], on_result: Callable[[OperatorResult], None]
) -> Examined:
    """A thread drives each examiner, and closes it. After Ctrl-C, unfinished operators are `unknown`."""
    waiting = iter(names)
    results = {name: OperatorResult(name, doubt=INTERRUPTED) for name in names}
    lock = threading.Lock()

    def take() -> str | None:
        with lock:
            return next(waiting, None)

    def work(examiner: Examiner) -> None:
        with closing(examiner), suppress(Stopped):
            examiner.start()
            for name in iter(take, None):
                results[name] = examiner.examine(name)
                with lock:
                    on_result(results[name])

    was_interrupted = False
    with ThreadPoolExecutor(len(examiners)) as threads:
        futures = [threads.submit(work, examiner) for examiner in examiners]
        try:
            wait(futures, return_when=FIRST_EXCEPTION)
        except KeyboardInterrupt:
            was_interrupted = True
        finally:
            for examiner in examiners:
                examiner.stop()
    for future in futures:
        future.result()
    return Examined(list(results.values()), was_interrupted)
