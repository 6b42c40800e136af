"""Spreads operators over workers."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from typing import NamedTuple

from schemachk.conform.bench import Bench, Stopped
from schemachk.conform.doubts import INTERRUPTED
from schemachk.conform.examine import Plan, examine
from schemachk.conformance import OperatorResult


class Examined(NamedTuple):
    results: list[OperatorResult]
    was_interrupted: bool


def examine_all(
    first: Bench, names: Sequence[str], plan: Plan, jobs: int, on_result: Callable[[OperatorResult], None]
) -> Examined:
    """A thread drives each worker. After Ctrl-C, the operators that were not finished are `unknown`."""
    waiting = iter(names)
    results = {name: OperatorResult(name, doubt=INTERRUPTED) for name in names}
    benches = [first, *(Bench(plan.library) for _ in range(min(jobs, len(names)) - 1))]
    lock = threading.Lock()

    def take() -> str | None:
        with lock:
            return next(waiting, None)

    def work(bench: Bench) -> None:
        bench.use(plan.devices)
        with closing(bench), suppress(Stopped):
            bench.start()
            for name in iter(take, None):
                results[name] = examine(bench, name, plan)
                with lock:
                    on_result(results[name])

    was_interrupted = False
    with ThreadPoolExecutor(len(benches)) as threads:
        futures = [threads.submit(work, bench) for bench in benches]
        try:
            wait(futures, return_when=FIRST_EXCEPTION)
        except KeyboardInterrupt:
            was_interrupted = True
        finally:
            for bench in benches:
                bench.stop()
    for future in futures:
        future.result()
    return Examined(list(results.values()), was_interrupted)
