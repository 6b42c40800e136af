"""A progress bar for `conform`, which disappears before the report is printed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from schemachk.report.screen import make_console
from schemachk.results.conform import OperatorResult


@contextmanager
def progress_bar(total: int, stream: TextIO) -> Iterator[Callable[[OperatorResult], None]]:
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn("operators, {task.fields[failed]} failed,"))
    bar = Progress(
        *columns,
        TimeRemainingColumn(compact=True),
        TextColumn("left"),
        console=make_console(stream),
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=120,
    )
    failed = 0
    task = bar.add_task("", total=total, failed=failed)

    def advance(result: OperatorResult) -> None:
        nonlocal failed
        if result.verdict == "failed":
            failed += 1
        bar.update(task, advance=1, failed=failed)

    with bar:
        yield advance
