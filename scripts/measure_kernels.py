"""Measure the kernels of a bundled ExecuTorch release, and add them to the bundled tables.

    python scripts/measure_kernels.py path/to/python --reference path/to/python --keep /tmp/trials

Run `add_release.py` for the release first. The first interpreter has its wheel and the torch that it was built for.
The torch of `--reference` gives the expected values; use the same one for every release, since the oldest lack many
dtypes. The folder of `--keep` saves the trials and their outcomes for the next run. Empty it after a change to the
probe.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from schemachk.runtimes.kernel_tables import FOLDER, TRIALS
from schemachk.runtimes.kernel_trials import rows_of_trials
from schemachk.runtimes.releases import load_release
from schemachk.runtimes.tables import Tables, write_facts
from schemachk.worker import start_worker


def kept(path, make):
    """The JSON value in `path`, which `make` gives the first time."""
    if not path.exists():
        path.write_text(json.dumps(make()))
    return json.loads(path.read_text())


def write_trials(python, folder):
    """The arguments of each operator's trials."""
    with start_worker(python) as worker:
        return {
            name: worker.call("edge_kernels.trials.write_trials", operator=name, path=str(folder / name))
            for name in worker.call("edge_kernels.trials.measurable_operators")
        }


def measure(python, trials, folder):
    """The release's version, and the facts of its table."""
    with start_worker(python) as worker:
        version = worker.call("edge.version").partition("+")[0]
        operators = load_release("executorch", version).operators
        names = [name for name in trials if trials[name] and name in operators]
        if missing := set(names) - set(worker.call("edge_kernels.runner.prepare", imports=[], libraries=[])):
            sys.exit(f"that runtime is not the bundled {version}: it lacks {' '.join(sorted(missing))}")
        outcomes = kept(
            folder / f"{version}.json",
            lambda: {name: worker.call("edge_kernels.runner.run_trials", path=str(folder / name)) for name in names},
        )
    rows = {name: rows_of_trials(operators.definitions[name][0].schema, trials[name], outcomes[name]) for name in names}
    unmeasured = sorted(name for name in operators.definitions if not rows.get(name))
    print(f"executorch {version}: {sum(map(len, outcomes.values())):,} trials; not measured: {' '.join(unmeasured)}")
    return version, {f"{name}\t{row}" for name in names for row in rows[name]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="an interpreter that has the release")
    parser.add_argument("--reference", metavar="PYTHON", help="default: this interpreter")
    parser.add_argument("--keep", metavar="FOLDER", type=Path)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.keep or Path(temporary)).absolute()
        folder.mkdir(exist_ok=True)
        trials = kept(folder / "arguments.json", lambda: write_trials(arguments.reference, folder))
        version, facts = measure(arguments.python, trials, folder)
    tables = Tables(FOLDER)
    others = {release: set(tables.facts(TRIALS, release)) for release in tables.releases}
    write_facts(FOLDER, {release: {TRIALS: rows} for release, rows in {**others, version: facts}.items()})


if __name__ == "__main__":
    main()
