"""Lets the process clean up when it is told to stop."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # the same functions, without the millisecond that `signal` takes to build its enums


class _Terminated(BaseException):
    """SIGTERM or SIGHUP arrived. Like `KeyboardInterrupt`, it passes through `except Exception`."""


@contextmanager
def clean_up_on_termination() -> Iterator[None]:
    """On SIGTERM or SIGHUP, leave every `with` block, and then die of that signal as the caller expects.

    Python's default is to die at once, which leaves temporary files behind.
    """
    received: list[int] = []

    def unwind(number: int, _frame: object) -> None:
        if not received:  # `timeout` sends the signal twice, and the second must not interrupt the cleaning
            received.append(number)
            raise _Terminated

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    handled = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # `nohup` ignores SIGHUP
    try:
        for number in handled:
            signal.signal(number, unwind)
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
            raise SystemExit(128 + received[0])  # process 1 of a container survives its own signals
