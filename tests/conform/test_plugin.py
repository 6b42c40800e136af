"""The pytest plugin, in a real pytest with real xdist workers."""

import re
import subprocess
import sys

from tests.conform.running import ENVIRONMENT, KERNELS

TESTS = """
import pytest

@pytest.mark.conform("defects::meta_d*", "picky::unpack", imports=["defects", "picky"], calls=40)
def test_operator(conformance):
    conformance.check()
"""


def run_pytest(folder, *words):
    # The plugin is named, as the project need not be installed, and so others are not loaded by themselves.
    command = [sys.executable, "-m", "pytest", "-p", "schemachk.pytest_plugin", "--strict-markers", *words]
    environment = ENVIRONMENT | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout


def test_each_operator_is_a_test_that_xdist_spreads(write, tmp_path):
    write("test_kernels.py", TESTS)
    write("pytest.ini", f'[pytest]\npythonpath = "{KERNELS}"\n')
    write("schemachk.toml", '[[allow]]\noperator = "defects::meta_device_*"\nreason = "known"\n')
    out = run_pytest(tmp_path, "-p", "xdist", "-n", "2", "-v", "-rs")
    ran = re.findall(r"\[(gw\d)\] \[.*\] (\w+) test_kernels.py::test_operator\[(.*)\]", out)
    assert {name: outcome for _, outcome, name in ran} == {
        "defects::meta_device_forgotten": "PASSED",
        "defects::meta_dtype_half": "FAILED",
        "picky::unpack": "SKIPPED",
    }, out
    assert {worker for worker, *_ in ran} == {"gw0", "gw1"}
    assert "op = torch.ops.defects.meta_dtype_half.default" in out and "not in the packed format" in out


def test_a_mistake_in_the_mark_is_one_line(write, tmp_path):
    write("test_kernels.py", TESTS.replace("calls=", "cals="))
    out = run_pytest(tmp_path)
    assert "the `conform` mark has no option `cals`" in out and "Traceback" not in out


def test_unused_it_imports_nothing(write, tmp_path):
    loaded = "sorted(name for name in sys.modules if name.startswith(('schemachk', 'torch', 'execnet')))"
    write(
        "test_other.py", f"import sys\ndef test():\n    assert {loaded} == ['schemachk', 'schemachk.pytest_plugin']\n"
    )
    assert "1 passed" in run_pytest(tmp_path)
