"""Measure which parts of the schema language a release refuses to define, for `lint --target`.

usage: python scripts/measure_syntax.py PYTHON...

Each PYTHON is an interpreter with the wheel of one release of torch.
"""

import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from schemachk.domain.release_numbers import minor, numeric_order
from schemachk.files import write_atomically
from schemachk.runtimes.syntax import SCHEMA_TABLE, refusals
from schemachk.schema.defaults import ENUMERATORS
from schemachk.schema.dtypes import DTYPE_NUMBERS
from schemachk.schema.types import BUILT_IN_NAMES
from schemachk.worker import start_worker

# The arguments of a sample of each feature that schemachk/rules/lint/features.py names.
SAMPLES = {
    **{
        f"type {name}": f"{name} x" for name in (*BUILT_IN_NAMES, "None", "Dimname", "DeviceIndex", "ConstQuantizerPtr")
    },
    **{f"type {name}": f"{name}(Tensor) x" for name in ("Future", "RRef", "Await")},
    **{f"type {name}": f"{name}(str, int) x" for name in ("Dict", "Union")},
    **{f"dtype {name}": f"ScalarType x={name}" for name in (*DTYPE_NUMBERS, *ENUMERATORS)},
    **{f"optional dtype {name}": f"ScalarType? x={name}" for name in (*DTYPE_NUMBERS, *ENUMERATORS)},
    "type variable": "double x",
    "anonymous write": "Tensor! x",
    "printed anonymous set": "Tensor($0! -> ) x",
    "printed empty annotation": "Tensor(a!)[](!)[] x",
    "printed optional element": "Tensor?(a!)[] x",
    "printed complex": "complex x=0.+1.j",
    "printed list default": "int[] x=1",
    "printed device": "Device x=cpu",
}


def measure_syntax(python, version):
    """Ask the torch of `python`, which is of that version, and rewrite its part of the table."""
    with start_worker(python) as worker:
        answers = worker.call("syntax.definable", signatures=[f"({sample}) -> ()" for sample in SAMPLES.values()])
    record_answers(SCHEMA_TABLE, minor(version), dict(zip(SAMPLES, answers, strict=True)))


def record_answers(table, release, accepted):
    """Replace what `table` says about one release. `accepted` has a boolean for each feature."""
    refusals.cache_clear()
    refusing = {feature: set(releases) - {release} for feature, releases in refusals(table).items()}
    refused = [feature for feature, is_accepted in accepted.items() if not is_accepted]
    for feature in refused:
        refusing.setdefault(feature, set()).add(release)
    rows = [
        f"{feature}\t{' '.join(sorted(releases, key=numeric_order))}\n"
        for feature, releases in sorted(refusing.items())
        if releases
    ]
    write_atomically(table, "".join(rows).encode())
    print(f"torch {release} refuses {len(refused)} of {len(accepted)} samples")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for python in sys.argv[1:]:
        question = "from importlib.metadata import version; print(version('torch'))"
        measure_syntax(python, subprocess.check_output([python, "-c", question], text=True))
