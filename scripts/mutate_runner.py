"""Runs tests for `mutate.py`, in the interpreter that has the test dependencies.

Each line of input is a request in JSON, `[files, timeout]`, and gets one line of JSON in answer. Importing pytest and
torch takes longer than killing most mutants, so they are imported once, and each request runs in a fork.
"""

import importlib
import importlib.util
import json
import os
import resource
import signal
import sys
import tempfile
import time
from contextlib import suppress
from typing import IO, NoReturn

import pytest

MAX_MEMORY = 6 * 2**30


def run_files(files: list[str], timeout: int, log: IO[str], output: IO[str]) -> NoReturn:
    """In the fork. The files run one by one until one fails, and `log` gets the seconds of each that passed."""
    status = 1
    try:
        os.setsid()
        signal.alarm(timeout)
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
        for file in files:
            start = time.monotonic()
            result = pytest.main(["-x", "-q", "--tb=line", "-p", "no:cacheprovider", file])
            if result not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
                break
            print(time.monotonic() - start, file=log, flush=True)
        else:
            status = 0
        sys.stdout.flush()
    finally:
        os._exit(status)


def answer(files: list[str], timeout: int) -> dict[str, object]:
    with tempfile.TemporaryFile("w+") as log, tempfile.TemporaryFile("w+", errors="replace") as output:
        pid = os.fork()
        if pid == 0:
            run_files(files, timeout, log, output)
        try:
            _, status = os.waitpid(pid, 0)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)  # whatever the tests started and left behind
        log.seek(0)
        output.seek(0)
        return {"passed": status == 0, "seconds": [float(line) for line in log], "output": output.read()}


def main() -> None:
    spec = importlib.util.find_spec("schemachk")
    if spec is None or not str(spec.origin).startswith(os.getcwd()):
        sys.exit("the tests would not import the copy of schemachk")
    for name in ("hypothesis.strategies", "torch"):
        importlib.import_module(name)
    for line in sys.stdin:
        print(json.dumps(answer(*json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
