"""Times whole processes side by side. Each benchmark is a script in this folder that prints a table."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))
SCHEMACHK = [sys.executable, "-m", "schemachk"]
IMPORT_TORCH = [sys.executable, "-c", "import torch"]
# Allow .pyc files, as an installed package has them.
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""}
# No run uses the user's cache. Only a `Cached` command has one.
ENVIRONMENT["SCHEMACHK_NO_CACHE"] = "1"
ROUNDS = int(os.environ.get("ROUNDS", "7"))


class Cost(NamedTuple):
    """Wall time and peak memory."""

    seconds: float
    megabytes: float | None


class Cached(NamedTuple):
    """A command with a cache in `folder`. Before each run the cache is emptied if `is_first`."""

    words: list
    folder: Path
    is_first: bool = False

    def environment(self):
        return {**ENVIRONMENT, "SCHEMACHK_NO_CACHE": "0", "SCHEMACHK_CACHE_DIR": str(self.folder)}


@contextmanager
def first_and_second_run(words):
    """Two commands for `side_by_side`. The first fills an empty cache, and the second finds it full."""
    with tempfile.TemporaryDirectory() as folder:
        yield Cached(words, Path(folder, "cache"), is_first=True), Cached(words, Path(folder, "cache"))


def run_once(command, cwd=ROOT, statuses=(0, 1, 3)):
    """Wall time, and the peak resident memory of the largest process."""
    environment = ENVIRONMENT
    if isinstance(command, Cached):
        if command.is_first:
            shutil.rmtree(command.folder, ignore_errors=True)
        command, environment = command.words, command.environment()
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), cwd=cwd, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    stderr = process.stderr.read().decode(errors="replace")
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses or "Traceback" in stderr:
        sys.exit(f"{command} exited with {process.returncode}:\n{stderr}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def side_by_side(*commands, cwd=ROOT, rounds=ROUNDS):
    """The median cost of each command. They take turns, so that a busy machine slows them all equally."""
    for command in commands:
        run_once(command, cwd)  # fills the page cache, and writes the .pyc files
    runs = [[run_once(command, cwd) for command in commands] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*runs, strict=True)]


def inner_seconds(*commands, rounds=ROUNDS):
    """The median of the seconds that each command prints, for a job that is timed inside its process."""
    runs = [[float(subprocess.check_output(command, env=ENVIRONMENT)) for command in commands] for _ in range(rounds)]
    return [Cost(statistics.median(seconds), None) for seconds in zip(*runs, strict=True)]


def print_header(peer="Peer"):
    """`peer` names the tool that schemachk is compared with."""
    print(f"\n| Job | schemachk | {peer} | Times faster |\n|---|---|---|---|")


def print_row(job, ours, peer):
    cells = [f"{time * 1000:,.0f} ms" + (f", {memory:,.0f} MB" if memory else "") for time, memory in (ours, peer)]
    print(f"| {job} | {cells[0]} | {cells[1]} | {peer.seconds / ours.seconds:.1f} |", flush=True)
