"""Measures every speed figure in docs/performance.md.

usage: python benchmarks/all.py [WHEEL...]

Run it with the interpreter of the test environment, on a quiet machine. It takes about ten minutes.
"""

import subprocess
import sys
from pathlib import Path

for name in ("diff", "check", "releases", "hook", "lint", "conform", "scale"):
    wheels = sys.argv[1:] if name == "releases" else []
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *wheels], check=True)
