"""The CUDA branches of `conform` and of torch, over a stub of the CUDA runtime. No GPU kernel runs.

It needs a CUDA build of torch: in this interpreter, or in the one that CUDA_PYTHON names.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.conform.running import KERNELS, Report

STUB = KERNELS / "cuda_stub"
PYTHON = os.environ.get("CUDA_PYTHON") or (torch.version.cuda and sys.executable)

pytestmark = pytest.mark.skipif(
    not (PYTHON and sys.platform == "linux" and shutil.which("g++")), reason="needs a CUDA build of torch, and g++"
)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """An interpreter that has the stub in place of the CUDA runtime and driver."""
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    packages = Path(subprocess.check_output([PYTHON, "-c", where], text=True).strip())
    headers = next(packages.glob("triton/backends/nvidia/include"), None)
    if headers is None:
        pytest.skip("needs the CUDA headers that come with Triton")
    folder = tmp_path_factory.mktemp("stub")
    library, script = folder / "libcuda.so.1", folder / "python"
    subprocess.run(["g++", "-shared", "-fPIC", f"-I{headers}", STUB / "runtime.cpp", "-o", library], check=True)
    command = shlex.join(["env", f"LD_LIBRARY_PATH={folder}", f"LD_PRELOAD={library}", PYTHON])
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o755)
    return script


@pytest.fixture(scope="module")
def report(python):
    return Report("--import", STUB / "operators.py", "--python", python, "--jobs", 1, "--calls", 40)


@pytest.mark.parametrize(
    ("name", "devices"),
    [
        ("cpu_only", ["cpu", "meta"]),
        ("reads_precision", ["cpu", "cuda", "meta"]),
        ("follows_the_seed", ["cuda", "meta"]),
        ("own_random_numbers", ["cpu", "cuda", "meta"]),
        ("asserts_on_count", ["cuda", "meta"]),
    ],
)
def test_a_correct_operator_passes(report, name, devices):
    operator = report.operators[f"stub::{name}"]
    assert (operator["verdict"], operator["devices"]) == ("passed", devices), report.findings
    assert operator["calls"] == 40 * (len(devices) - 1)


def test_a_write_past_the_end_of_device_memory(report):
    assert report.finding("stub::stores_one_more", "out-of-bounds")["device"] == "cuda"


def test_an_unchecked_launch_and_its_script(report, python):
    finding = report.finding("stub::empty_grid", "launch-unchecked")
    assert "invalid configuration" in finding["message"] and "TRITON_F32_DEFAULT" in finding["repro"]
    done = subprocess.run([python, "-c", finding["repro"]], capture_output=True, text=True)
    assert "invalid configuration" in done.stderr
