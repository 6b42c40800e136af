"""Fuzz one reader with atheris, starting from the fixtures.

    pip install atheris
    python scripts/fuzz.py schema -max_total_time=600

The targets are in tests/fuzzing.py. Further arguments go to libFuzzer, which saves an input that fails.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parent.parent))

# Imports are instrumented for the whole run, because schemachk imports each reader only when it first needs it.
with atheris.instrument_imports(include=["schemachk"]), tempfile.TemporaryDirectory() as corpus:
    from schemachk import Error
    from tests.fuzzing import TARGETS

    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nChoose from {', '.join(TARGETS)}.")
    target = TARGETS[sys.argv[1]]

    def attempt(data):
        with suppress(Error):
            target.feed(data)

    for number, seed in enumerate(target.seeds()):
        Path(corpus, str(number)).write_bytes(seed)
        attempt(seed)
    # By default, libFuzzer drops a seed that adds no coverage over a smaller one, and mutates only the smallest.
    options = ["-keep_seed=1", "-len_control=0", "-timeout=5", "-rss_limit_mb=1024"]
    atheris.Setup([sys.argv[0], corpus, *options, *sys.argv[2:]], attempt)
    atheris.Fuzz()
