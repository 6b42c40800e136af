"""Measure a release from the wheel that users install, and add it to the bundled tables.

usage: python scripts/add_release.py torch==2.13.0 [--python EXE]

Needs `uv`, Linux on x86-64, and about 6 GB of disk for the temporary environment.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from schemachk.api.runtimes import load_runtime
from schemachk.runtimes.releases import DATA, minor
from schemachk.runtimes.snapshot import to_document
from schemachk.runtimes.tables import Tables, write_tables


def install(requirement, folder):
    python = str(Path(folder, "bin", "python"))
    subprocess.run(["uv", "venv", "--quiet", "--python", "3.11", folder], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--no-cache", "--python", python, requirement], check=True)
    return python


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("requirement", help="PACKAGE==VERSION, at the last patch of its minor release")
    parser.add_argument("--python", help="an interpreter that already has that wheel")
    arguments = parser.parse_args()
    package, version = arguments.requirement.split("==")

    with tempfile.TemporaryDirectory() as folder:
        runtime = load_runtime(f"{package}@{arguments.python or install(arguments.requirement, folder)}")
    if runtime.build.version.partition("+")[0] != version:
        sys.exit(f"that interpreter has {runtime.build}")

    tables = Tables(DATA / package)
    documents = {release: tables.document(release) for release in tables.releases if minor(release) != minor(version)}
    write_tables(DATA / package, {**documents, version: to_document(runtime)})
    print(f"added {runtime.build}: {len(runtime.operators)} operators")


if __name__ == "__main__":
    main()
