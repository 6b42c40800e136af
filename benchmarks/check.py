"""Times `check` against loading the same model, as whole processes, and `is_compatible` in a running server.

usage: python benchmarks/check.py

It needs torch, executorch, and about 3 GB of temporary disk for the large models.
"""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

from timing import ROOT, SCHEMACHK, print_header, print_row, side_by_side

from schemachk import ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible

FORMS = ("scripted.pt", "zip.ptl", "flatbuffer.ptl", "export.pt2", "portable.pte")
LOADERS = {
    ".pt": "import torch; torch.jit.load(PATH)",
    ".ptl": "import torch; torch._C._load_for_lite_interpreter(PATH, None)",
    ".pt2": "import torch; torch.export.load(PATH)",
    ".pte": "from executorch.runtime import Runtime; Runtime.get().load_program(PATH).load_method('forward')",
}
# Saved in a child process: if this one grew, the commands that it starts would inherit its peak memory.
SAVE = f"""
import sys, torch
sys.path.insert(0, {str(ROOT / "fixtures" / "models")!r})
from real_models import MODELS, WRITERS
models = {{
    "resnet18": (MODELS["resnet18"][0](), MODELS["resnet18"][1]()),
    "tiny": (torch.nn.Linear(4, 4), torch.ones(1, 4)),
    "500mb": (torch.nn.Linear(11_500, 11_500), torch.ones(1, 11_500)),
}}
for name, (model, sample) in models.items():
    for form in {FORMS}:
        WRITERS[form](model.eval(), sample, f"{{sys.argv[1]}}/{{name}}.{{form}}")
"""


def source_for(path):
    return "executorch@1.4" if path.suffix == ".pte" else "torch@2.13"


def check_command(path):
    return [*SCHEMACHK, "check", path, "--runtime", source_for(path)]


def load_command(path):
    return [sys.executable, "-c", LOADERS[path.suffix].replace("PATH", repr(str(path)))]


def warm_milliseconds(path):
    runtime, model = RuntimeCompatibilityInfo.get(source_for(path)), ModelCompatibilityInfo.get(path)
    assert is_compatible(runtime, model)
    calls = 100
    seconds = min(timeit.repeat(lambda: is_compatible(runtime, model), number=calls, repeat=5))
    return seconds / calls * 1000


def main():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", SAVE, folder], check=True, capture_output=True)
        resnets = [Path(folder, f"resnet18.{form}") for form in FORMS]
        print_header("Loading it")
        for path in resnets:
            print_row(f"`check` {path.name}", *side_by_side(check_command(path), load_command(path)))

        print("\n| Format | Tiny model | 500 MB model | Warm `is_compatible`, ResNet-18 |\n|---|---|---|---|")
        for form, resnet in zip(FORMS, resnets, strict=True):
            costs = side_by_side(*(check_command(Path(folder, f"{name}.{form}")) for name in ("tiny", "500mb")))
            cells = " | ".join(f"{cost.seconds * 1000:,.0f} ms, {cost.megabytes:,.0f} MB" for cost in costs)
            print(f"| {form} | {cells} | {warm_milliseconds(resnet):.2f} ms |", flush=True)


if __name__ == "__main__":
    main()
