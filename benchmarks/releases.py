"""Times `check` on every bundled release against one `import torch`.

usage: python benchmarks/releases.py [WHEEL...]

To get a real extension wheel, run `pip download --no-deps torchvision`.
"""

import itertools
import sys
import tempfile
from pathlib import Path

from timing import IMPORT_TORCH, ROOT, SCHEMACHK, print_header, print_row, side_by_side

MODELS = sorted((ROOT / "fixtures").glob("*/*.pt*"))


def main():
    print_header("`import torch`")
    with tempfile.TemporaryDirectory() as folder:
        for number, model in zip(range(1000), itertools.cycle(MODELS)):
            Path(folder, f"{number}-{model.name}").write_bytes(model.read_bytes())
        jobs = {
            **{f"One {model.suffix} model, against every release": model for model in reversed(MODELS)},
            **{f"`{Path(wheel).name.partition('-cp')[0]}`, against every release": wheel for wheel in sys.argv[1:]},
            f"1,000 files, copies of {len(MODELS)} models of every format, against every release": folder,
        }
        commands = [[*SCHEMACHK, "check", Path(file).resolve(), "--format", "json"] for file in jobs.values()]
        peer, *costs = side_by_side(IMPORT_TORCH, *commands)
        for job, cost in zip(jobs, costs, strict=True):
            print_row(job, cost, peer)


if __name__ == "__main__":
    main()
