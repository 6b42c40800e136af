"""Inputs checked per second by `conform` and by torch.library.opcheck, on the same operators and one core.

usage: python benchmarks/conform.py [LIBRARY.py]

opcheck gets a few inputs for each operator. Its start-up is not counted. `conform` is timed with and without its own.
Both are measured in CPU time, over all processes, so that a busy machine changes little.
If LIBRARY.json lists the library's defects, `conform` is also timed on all of its operators that do not hang.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import ROOT, SCHEMACHK, run_once

# Runs opcheck on the operators that take one tensor. Writes their names, the number of inputs and the seconds.
OPCHECK = """
import json, runpy, sys, time, torch
torch.set_num_threads(1)
before = set(torch._C._dispatch_get_all_op_names())
library = runpy.run_path(sys.argv[1])
added = sorted(set(torch._C._dispatch_get_all_op_names()) - before)
torch.library.opcheck(torch.ops.aten.sin.default, (torch.randn(2),))
names, seconds, shapes = [], 0, [(2, 3), (4, 2), (3, 5), (6, 2), (2, 2)]
for name in added:
    namespace, _, base = name.partition("::")
    if "." in base:
        continue
    op = getattr(getattr(torch.ops, namespace), base).default
    if [str(argument.type) for argument in op._schema.arguments] == ["Tensor"]:
        start = time.process_time()
        try:
            for shape in shapes:
                torch.library.opcheck(op, (torch.randn(shape),))
        except Exception:
            continue
        names.append(name)
        seconds += time.process_time() - start
with open(sys.argv[2], "w") as file:
    json.dump([names, len(names) * len(shapes), seconds], file)
"""


def conform(library, names, folder, *options):
    """Run `conform`. Returns the CPU seconds that it took and the number of valid calls that it made."""
    before = os.times()
    report = folder / "report.json"
    run_once([*SCHEMACHK, "conform", *names, "--import", library, f"--report=json={report}", *options])
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return seconds, sum(operator["calls"] for operator in json.loads(report.read_text())["operators"])


def main(library, folder):
    subprocess.run(
        [sys.executable, "-c", OPCHECK, library, folder / "opcheck.json"], cwd=folder, capture_output=True, check=True
    )
    names, inputs, opcheck_seconds = json.loads((folder / "opcheck.json").read_text())
    seconds, calls = conform(library, names, folder, "--jobs", "1")
    start_up, _ = conform(library, names[:1], folder, "--calls", "1")
    theirs = inputs / opcheck_seconds
    print("| Job | schemachk | opcheck | Times as many |\n|---|---|---|---|")
    for job, time in ((f"Inputs a second, {len(names)} operators", seconds - start_up), ("With start-up", seconds)):
        print(f"| {job} | {calls / time:,.0f} | {theirs:,.1f} | {calls / time / theirs:.1f} |", flush=True)
    labels = library.with_suffix(".json")
    if labels.exists():
        names = [row["op"] for row in json.loads(labels.read_text()) if row["defect"] != "hang"]
        seconds, calls = conform(library, names, folder)
        print(f"\nAll {len(names)} operators that do not hang: {calls:,} valid calls in {seconds:.0f} s of CPU time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else ROOT / "fixtures/kernels/defects.py").resolve(), Path(scratch))
