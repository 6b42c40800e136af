"""The pytest plugin, in a real pytest with real xdist workers."""

import re
import subprocess
import sys

from tests.conform.running import ENVIRONMENT, KERNELS

TESTS = """
import pytest

@pytest.mark.conform("defects::meta_d*", "picky::unpack", imports=["defects", "picky"], calls=100)
def test_operator(conformance):
    conformance.check()
"""

UNUSABLE_MARKS = """
import pytest

absent_device = pytest.mark.conform("aten::relu", devices=["absent"])
absent_python = pytest.mark.conform("aten::relu", python="/no/such/python")

class Unprintable:
    def __str__(self): raise RuntimeError

@pytest.mark.skip
@absent_device
def test_skip(conformance): conformance.check()

@pytest.mark.skipif("True")
@absent_python
def test_skipif(conformance): conformance.check()

@pytest.mark.xfail(strict=True)
@absent_python
def test_xfail(conformance): conformance.check()

@pytest.mark.skipif(False, reason="")
@absent_device
def test_skipif_false(conformance): pass

@pytest.mark.conform("aten::relu", cals=1)
def test_misspelt_option(conformance): pass

@pytest.mark.conform("aten::relu", imports=[Unprintable()])
def test_unexpected_error(conformance): pass

def test_other(): pass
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


def test_a_mark_that_cannot_be_used_affects_only_its_test(write, tmp_path):
    write("test_kernels.py", UNUSABLE_MARKS)
    out = run_pytest(tmp_path, "-v")
    assert dict(re.findall(r"^test_kernels.py::test_(\w+)\S* ([A-Z]+)", out, re.MULTILINE)) == {
        "skip": "SKIPPED",
        "skipif": "SKIPPED",
        "xfail": "XFAIL",
        "skipif_false": "FAILED",
        "misspelt_option": "FAILED",
        "unexpected_error": "FAILED",
        "other": "PASSED",
    }, out
    assert "schemachk: the `conform` mark has no option `cals`" in out and "no `absent` device is present" in out


def test_unused_it_imports_nothing(write, tmp_path):
    loaded = "sorted(name for name in sys.modules if name.startswith(('schemachk', 'torch', 'execnet')))"
    write(
        "test_other.py", f"import sys\ndef test():\n    assert {loaded} == ['schemachk', 'schemachk.pytest_plugin']\n"
    )
    assert "1 passed" in run_pytest(tmp_path)
