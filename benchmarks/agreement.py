"""Compares the verdicts of `check` with really loading and running a ResNet-18 and a small transformer.

usage: python benchmarks/agreement.py PYTHON...

Each interpreter saves both models in every format that it can, and then tries the files of all of them.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from timing import ROOT

from schemachk import Error, ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible

MODELS = ROOT / "fixtures" / "models" / "real_models.py"


def errors_of(python, files):
    """The error of each file, or None. After a crash, a new process takes the rest."""
    errors = {}
    while rest := [str(file) for file in files if str(file) not in errors]:
        output = subprocess.run([python, MODELS, "run", *rest], capture_output=True, text=True).stdout
        rows = [json.loads(row) for row in output.splitlines() if row.startswith('{"file"')]
        errors |= {row["file"]: row["error"] for row in rows} | dict.fromkeys(rest[len(rows) :][:1], "crash")
    return errors


def main(pythons):
    tally = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for number, python in enumerate(pythons):
            Path(folder, str(number)).mkdir()
            subprocess.run([python, MODELS, "save", Path(folder, str(number))], check=True)
        models = {file: ModelCompatibilityInfo.get(file) for file in sorted(Path(folder).glob("*/*"))}
        for python in pythons:
            for package in ("torch", "executorch"):
                try:
                    runtime = RuntimeCompatibilityInfo.get(f"{package}@{python}")
                except Error:
                    continue
                files = [file for file in models if (file.suffix == ".pte") == (package == "executorch")]
                for file, error in errors_of(python, files).items():
                    result = is_compatible(runtime, models[Path(file)])
                    outcome = "fails" if error else "runs"
                    tally[Path(file).suffix, outcome, result.verdict] += 1
                    if result.verdict != ("incompatible" if error else "compatible"):
                        saved_by = pythons[int(Path(file).parent.name)]
                        print(f"{Path(file).name} from {saved_by} on {runtime.build}: {error or outcome}")
                        print(
                            *(f"  {finding.rule} {finding.operator}: {finding.message}" for finding in result.findings),
                            sep="\n",
                        )
    print("\n| Format | Really | Verdict | Pairs |\n|---|---|---|---|")
    for row, pairs in sorted(tally.items()):
        print(f"| {' | '.join(row)} | {pairs} |")


if __name__ == "__main__":
    main(sys.argv[1:] or [sys.executable])
