"""A folder of generated models, with what really happened when each was run on each runtime.

Results are kept in the folder, so a search can be repeated after a fix without starting torch.
"""

import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from schemachk import Error, ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible

from .recipes import recipe

_IN_TORCH = Path(__file__).with_name("in_torch.py")
# `check` does not know which dtypes a CPU kernel of torch takes.
_KERNEL_LACKS_DTYPE = re.compile(r"\"[\w ]+\" not implemented for '\w+'")


class Comparison(NamedTuple):
    """One model on one runtime. `error` is None if it really ran. `stage` is where it failed."""

    path: Path
    runtime: str
    stage: str
    error: str | None
    verdict: str
    findings: tuple

    @property
    def outcome(self):
        if self.verdict == "unknown":
            return "unknown"
        if (self.verdict == "compatible") == (self.error is None):
            return "right"
        return "kernel lacks dtype" if _KERNEL_LACKS_DTYPE.search(self.error or "") else "wrong"


class Corpus:
    def __init__(self, folder):
        self.folder = Path(folder)
        (self.folder / "runtimes").mkdir(parents=True, exist_ok=True)

    def add_runtime(self, python):
        """Takes a snapshot of that interpreter's torch, and returns the name of the runtime."""
        runtime = RuntimeCompatibilityInfo.get(f"torch@{python}")
        self._file(runtime.build.version, "snapshot.json").write_text(runtime.to_json())
        return runtime.build.version

    def save_models(self, python, name, seeds, kinds=("jit", "export")):
        """Has the runtime save the model of each seed, in every format that it can."""
        folder = self.folder / "models" / name
        folder.mkdir(parents=True, exist_ok=True)
        jobs = [{"kind": kind, "recipe": recipe(seed), "folder": str(folder)} for kind in kinds for seed in seeds]
        files = [report for reports in _in_torch(python, "save", jobs) for report in reports if "path" in report]
        saved = {str(Path(file["path"]).relative_to(self.folder)): file["expected"] for file in files}
        _update(self._file(name, "saved.json"), saved)

    def run_models(self, python, name, is_chosen=lambda path: True):
        """Has the runtime load and run each chosen model that it has not tried yet."""
        results = self._file(name, "results.json")
        saved = {path: expected for file in self._files("saved.json") for path, expected in _read(file).items()}
        paths = sorted(
            filter(is_chosen, saved.keys() - _read(results).keys()), key=lambda path: (path.endswith(".pt2"), path)
        )
        jobs = [
            {
                "kind": "export" if path.endswith(".pt2") else "jit",
                "path": str(self.folder / path),
                "expected": saved[path],
            }
            for path in paths
        ]
        last_reports = [
            {key: value for report in each for key, value in report.items()} for each in _in_torch(python, "run", jobs)
        ]
        _update(results, dict(zip(paths, last_reports, strict=True)))

    def comparisons(self):
        models = {}
        for snapshot in self._files("snapshot.json"):
            name = snapshot.name.removesuffix(".snapshot.json")
            runtime = RuntimeCompatibilityInfo.get(snapshot)
            for path, result in _read(self._file(name, "results.json")).items():
                try:
                    if path not in models:
                        models[path] = ModelCompatibilityInfo.get(self.folder / path)
                    judged = is_compatible(runtime, models[path])
                    verdict, findings = judged.verdict, judged.findings
                except Error as error:
                    verdict, findings = "unknown", (error,)
                yield Comparison(self.folder / path, name, result["stage"], result.get("error"), verdict, findings)

    def _file(self, name, ending):
        return self.folder / "runtimes" / f"{name}.{ending}"

    def _files(self, ending):
        return sorted((self.folder / "runtimes").glob(f"*.{ending}"))


def _in_torch(python, command, jobs):
    if not jobs:
        return []
    text = "".join(f"{json.dumps(job)}\n" for job in jobs)
    output = subprocess.run([python, _IN_TORCH, command], input=text, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in output.stdout.splitlines()]


def _read(path):
    return json.loads(path.read_text()) if path.exists() else {}


def _update(path, entries):
    path.write_text(json.dumps(_read(path) | entries))
