"""Compares the verdicts of `check` with really loading and running a ResNet-18 and a small transformer.

usage: python benchmarks/agreement.py PYTHON...

Each interpreter saves both models in every format that it can, and then tries to run every saved file.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from timing import ROOT

from schemachk import Error, ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible

MODELS = ROOT / "fixtures" / "models" / "real_models.py"


def errors_of(python, files):
    """The error from really running each file, or None. After a crash, a new process runs the remaining files."""
    errors = {}
    while remaining := [str(file) for file in files if str(file) not in errors]:
        output = subprocess.run([python, MODELS, "run", *remaining], capture_output=True, text=True).stdout
        rows = [json.loads(row) for row in output.splitlines() if row.startswith('{"file"')]
        errors |= {row["file"]: row["error"] for row in rows}
        if len(rows) < len(remaining):
            errors[remaining[len(rows)]] = "crash"
    return {Path(file): error for file, error in errors.items()}


def save_models(pythons, folder):
    """Returns the interpreter that saved each file."""
    saved_by = {}
    for number, python in enumerate(pythons):
        subfolder = Path(folder, str(number))
        subfolder.mkdir()
        subprocess.run([python, MODELS, "save", subfolder], check=True)
        saved_by |= dict.fromkeys(sorted(subfolder.iterdir()), python)
    return saved_by


def runtimes_of(pythons):
    for python in pythons:
        for package in ("torch", "executorch"):
            with suppress(Error):  # the package is not installed there
                yield python, package, RuntimeCompatibilityInfo.get(f"{package}@{python}")


def main(pythons):
    totals = Counter()
    with tempfile.TemporaryDirectory() as folder:
        saved_by = save_models(pythons, folder)
        models = {file: ModelCompatibilityInfo.get(file) for file in saved_by}
        for python, package, runtime in runtimes_of(pythons):
            files = [file for file in models if (file.suffix == ".pte") == (package == "executorch")]
            for file, error in errors_of(python, files).items():
                result = is_compatible(runtime, models[file])
                totals[file.suffix, "fails" if error else "runs", result.verdict] += 1
                if result.verdict != ("incompatible" if error else "compatible"):
                    print(f"{file.name} from {saved_by[file]} on {runtime.build}: {error or 'runs'}")
                    for finding in result.findings:
                        print(f"  {finding.rule} {finding.operator}: {finding.message}")
    print("\n| Format | Really | Verdict | Pairs |\n|---|---|---|---|")
    for row, pairs in sorted(totals.items()):
        print(f"| {' | '.join(row)} | {pairs} |")


if __name__ == "__main__":
    main(sys.argv[1:] or [sys.executable])
