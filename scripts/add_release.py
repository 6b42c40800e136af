"""Measure a release from the wheel that users install, and add it to the bundled tables.

    python scripts/add_release.py torch==2.13.0
    python scripts/add_release.py executorch==1.4.1 torch==2.13.0

Needs `uv`, Linux on x86-64, and about 6 GB of disk for the temporary environment. Name the torch that an ExecuTorch
was built for, and add that torch first: ExecuTorch's own requirement may admit later ones, on which it fails to import.
"""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from measure_syntax import measure_syntax

from schemachk.api.runtimes import load_runtime
from schemachk.runtimes.releases import DATA, minor
from schemachk.runtimes.snapshot import to_document
from schemachk.runtimes.tables import Tables, write_tables
from schemachk.worker import start_worker


def install(package, version, companions, folder):
    python = str(Path(folder, "bin", "python"))
    # torch does not depend on NumPy, but its export loader does, and before 2.3 it was built for NumPy 1.
    is_early = package == "torch" and [int(number) for number in minor(version).split(".")] < [2, 3]
    requirements = [f"{package}=={version}", *companions, "numpy<2" if is_early else "numpy", "setuptools<80"]
    subprocess.run(["uv", "venv", "--quiet", "--python", "3.11", folder], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--no-cache", "--python", python, *requirements], check=True)
    return python


def measure(package, version, python):
    runtime = load_runtime(f"{package}@{python}")
    if runtime.build.version.partition("+")[0] != version or runtime.build.platform != "linux-x86_64":
        sys.exit(f"that interpreter has {runtime.build}")
    print(f"measured {runtime.build}: {len(runtime.operators)} operators")
    document = {**to_document(replace(runtime, exports=None)), "symbols": []}
    if package == "torch":
        document["symbols"] = list(runtime.exports.rows())
        with start_worker(python) as worker:
            document["package_layouts"] = worker.call("binaries.package_layouts")
    return document


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("requirement", help="PACKAGE==VERSION, at the last patch of its minor release")
    parser.add_argument("companions", nargs="*", help="requirements to install beside it")
    parser.add_argument("--python", help="an interpreter that already has that wheel")
    arguments = parser.parse_args()
    package, version = arguments.requirement.split("==")

    with tempfile.TemporaryDirectory() as folder:
        python = arguments.python or install(package, version, arguments.companions, folder)
        document = measure(package, version, python)
        if package == "torch":
            measure_syntax(python, version)
    tables = Tables(Path(DATA, package))
    others = {release: tables.document(release) for release in tables.releases if minor(release) != minor(version)}
    write_tables(Path(DATA, package), {**others, version: document})


if __name__ == "__main__":
    main()
