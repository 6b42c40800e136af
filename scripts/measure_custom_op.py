"""Measure which annotations and options of `custom_op` a release refuses, for `lint`.

usage: python scripts/measure_custom_op.py PYTHON...

Each PYTHON is an interpreter with one release of torch. Any build will do, since this part of torch is pure Python.
"""

import json
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from measure_syntax import record_answers

from schemachk.domain.release_numbers import minor
from schemachk.runtimes.syntax import CUSTOM_OP_TABLE


def measure_custom_op(python):
    """Ask the torch of `python`, and rewrite its part of the table."""
    measured = json.loads(subprocess.check_output([python, Path(__file__).with_name("custom_op_samples.py")]))
    record_answers(CUSTOM_OP_TABLE, minor(measured["version"]), measured["accepted"])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for python in sys.argv[1:]:
        measure_custom_op(python)
