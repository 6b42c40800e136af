"""Measure a release from the wheel that users install, and add it to the bundled tables.

    python scripts/add_release.py torch==2.13.0
    python scripts/add_release.py executorch==1.4.1 torch==2.13.0

Needs `uv`, `g++`, Linux on x86-64, and about 6 GB of disk for the temporary environment.

For ExecuTorch, name the torch that it was built for, and add that torch first. ExecuTorch's own requirement may allow
later releases of torch, on which it fails to import.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from add_symbols import add_release_symbols
from measure_custom_op import measure_custom_op
from measure_syntax import measure_syntax

from schemachk.api.sources import load_runtime
from schemachk.domain.release_numbers import minor, numeric_order
from schemachk.errors import ProbeError
from schemachk.runtimes.releases import DATA, load_release
from schemachk.runtimes.snapshot import to_document
from schemachk.runtimes.tables import Tables, write_tables
from schemachk.worker import start_worker


def install(package, version, companions, folder):
    python = str(Path(folder, "bin", "python"))
    # torch does not depend on NumPy, but its export loader does, and before 2.3 it was built for NumPy 1.
    is_early = package == "torch" and numeric_order(version) < (2, 3)
    requirements = [f"{package}=={version}", *companions, "numpy<2" if is_early else "numpy", "setuptools<80"]
    interpreter = "3.9" if package == "torch" and numeric_order(version) < (1, 13) else "3.11"
    subprocess.run(["uv", "venv", "--quiet", "--python", interpreter, folder], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--no-cache", "--python", python, *requirements], check=True)
    return python


def measure(package, version, python):
    runtime = load_runtime(f"{package}@{python}")
    if runtime.build.version.partition("+")[0] != version or runtime.build.platform != "linux-x86_64":
        sys.exit(f"that interpreter has {runtime.build}")
    print(f"measured {runtime.build}: {len(runtime.operators)} operators")
    document = to_document(replace(runtime, exports=None, system_versions=None))
    if package == "torch":
        if numeric_order(version) < (1, 13):
            document["schemas"] = with_lost_marks(document["schemas"])
        document |= measure_release_facts(python)
        with start_worker(python) as worker:
            document["features"] |= worker.call("features.measure_noisy_features")
            document["export_features"] = document.get("export_features", {}) | worker.call("exported.saved_while_loop")
    return document


def with_lost_marks(schemas):
    """Before 1.13, torch prints `ScalarType` as `int`, and leaves out the alias annotation of a list's items.

    A schema that differs from that of 1.13 only in those ways is taken to be the same, so that `diff` shows no change.
    """

    def as_printed_before(text):
        return re.sub(r"\b(ScalarType|Layout|MemoryFormat)\b", "int", re.sub(r"\([\w!]+\)(?=\[\])", "", text))

    complete = {as_printed_before(operator.text): operator.text for operator in load_release("torch", "1.13").operators}
    return [complete.get(text, text) for text in schemas]


def measure_release_facts(python):
    """The `ReleaseFacts` of this torch. They are the same in every build of a release."""
    with start_worker(python) as worker:
        return {
            "package_layouts": worker.call("aoti.package_layouts"),
            "requires_sample_inputs": worker.call("exported.requires_sample_inputs"),
            "proxy_fills_defaults": proxy_fills_defaults(python),
        }


def proxy_fills_defaults(python):
    """Whether a compiled call still runs after its operator gains an argument with a default."""

    def runs(model, added_arguments):
        with start_worker(python) as worker:
            return worker.call("aoti.run_proxy_call", path=model, added_arguments=added_arguments)

    with tempfile.TemporaryDirectory() as folder:
        with start_worker(python) as worker:
            model = worker.call("aoti.compile_proxy_call", folder=folder)
        if model is None:
            return None
        if not runs(model, ""):
            sys.exit("the trial model gives a wrong result even with its own operator")
        try:
            return runs(model, ", int offset=0")
        except ProbeError:  # it raised an error, or crashed
            return False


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
            measure_custom_op(python)
    tables = Tables(Path(DATA, package))
    others = {release: tables.document(release) for release in tables.releases if minor(release) != minor(version)}
    write_tables(Path(DATA, package), {**others, version: document})
    if package == "torch" and (absent := add_release_symbols(version)):
        sys.exit(f"the symbols of {', '.join(absent)} were not added; see scripts/add_symbols.py")


if __name__ == "__main__":
    main()
