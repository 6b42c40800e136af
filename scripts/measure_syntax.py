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
from schemachk.runtimes.syntax import TABLE, refusals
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
    release = minor(version)
    with start_worker(python) as worker:
        answers = worker.call("syntax.definable", signatures=[f"({sample}) -> ()" for sample in SAMPLES.values()])
    before = refusals()
    rows = []
    for feature, is_accepted in sorted(zip(SAMPLES, answers, strict=True)):
        refusing = set(before.get(feature, ())) - {release}
        if not is_accepted:
            refusing.add(release)
        if refusing:
            rows.append(f"{feature}\t{' '.join(sorted(refusing, key=numeric_order))}\n")
    write_atomically(TABLE, "".join(rows).encode())
    print(f"torch {release} refuses {answers.count(False)} of {len(answers)} samples")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for python in sys.argv[1:]:
        question = "from importlib.metadata import version; print(version('torch'))"
        measure_syntax(python, subprocess.check_output([python, "-c", question], text=True))
