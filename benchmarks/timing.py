"""Times whole processes side by side. Each benchmark is a script in this folder that prints a table."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
SCHEMACHK = [sys.executable, "-m", "schemachk"]
IMPORT_TORCH = [sys.executable, "-c", "import torch"]
ROUNDS = int(os.environ.get("ROUNDS", "7"))


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run_once(command, cwd=ROOT, statuses=(0, 1, 3)):
    """Wall time, and the peak resident memory of the largest process."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), cwd=cwd, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    complaint = process.stderr.read().decode(errors="replace")
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses or "Traceback" in complaint:
        sys.exit(f"{command} exited with {process.returncode}:\n{complaint}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def side_by_side(*commands, cwd=ROOT, rounds=ROUNDS):
    """The median cost of each command. They take turns, so that a busy machine slows all alike."""
    for command in commands:
        run_once(command, cwd)  # fills the page cache, and writes the .pyc files
    runs = [[run_once(command, cwd) for command in commands] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*runs, strict=True)]


def print_header(peer="Peer"):
    print(f"\n| Job | schemachk | {peer} | Times faster |\n|---|---|---|---|")


def print_row(job, ours, peer):
    cells = [f"{cost.seconds * 1000:,.0f} ms, {cost.megabytes:,.0f} MB" for cost in (ours, peer)]
    print(f"| {job} | {cells[0]} | {cells[1]} | {peer.seconds / ours.seconds:.1f} |", flush=True)
