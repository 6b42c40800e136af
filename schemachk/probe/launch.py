"""The entry point of every process that `schemachk.worker` starts: `python probe.zip JOB`.

This file is the archive's `__main__.py`. `python -c` and `python -m` would put the current folder on `sys.path`, so
a `struct.py` in a checked repository would run. Running an archive puts only the archive there.
"""

import gc
import os
import signal
import sys
from contextlib import suppress


def print_whether_supported() -> None:
    sys.stdout.write(str(sys.version_info >= (3, 8)))


def run_worker() -> None:
    # After Ctrl-C it is the parent that ends this process, together with its process group.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "setpgid"):
        os.setpgid(0, 0)
    # OpenMP threads that wait by spinning would take the cores of the other workers.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Importing torch makes many objects and little garbage.
    gc.set_threshold(10_000)
    del sys.argv[1:]  # the user's modules may parse the command line
    # execnet sends its own source code as the first line.
    exec(eval(sys.stdin.readline()), globals())


def run_watchdog(worker: int, folder: str) -> None:
    """Kill the worker and remove its folder if the parent dies without doing so.

    This is a separate process, because a thread of the worker cannot run while native code holds the GIL.
    """
    # The parent writes one byte after it has cleaned up. If it dies, the pipe closes with nothing in it.
    if os.read(0, 1):
        return
    import shutil

    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(worker, signal.SIGTERM)
        else:
            os.killpg(worker, signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    if sys.argv[1] == "version":
        print_whether_supported()
    elif sys.argv[1] == "watchdog":
        run_watchdog(int(sys.argv[2]), sys.argv[3])
    else:
        run_worker()
