"""The built package, outside the checkout and with no torch."""

import importlib.util
import json
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support import FIXTURES, ROOT

DEPENDENCIES = ("execnet", "elftools", "lark", "yaml", "rich", "tomlkit", "tomli", "shtab", "packaging")


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """`build` makes the wheel from the sdist, so both must be whole."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", folder, ROOT], check=True, capture_output=True
    )
    return folder


@pytest.fixture(scope="module")
def run(dist, tmp_path_factory):
    site, elsewhere = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("elsewhere")
    zipfile.ZipFile(next(dist.glob("*.whl"))).extractall(site)
    for spec in filter(None, map(importlib.util.find_spec, DEPENDENCIES)):
        (site / spec.name).symlink_to(Path(spec.origin).parent)

    def command(*words):
        # -S leaves out the site packages, and torch with them.
        line = [sys.executable, "-S", "-m", "schemachk", *words]
        return subprocess.run(
            line, cwd=elsewhere, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True, text=True
        )

    return command


def test_the_main_job(run):
    result = run("diff", ROOT / "example/before", ROOT / "example/after")
    assert (result.returncode, result.stderr) == (1, "") and "transforms.py:5" in result.stdout


def test_a_diff_of_releases(run):
    result = run("diff", "torch@2.5", "torch@2.13")
    assert (result.returncode, result.stderr) == (1, "") and "aten::align_to" in result.stdout


def test_the_other_jobs_that_need_no_torch(run):
    assert "write `float`" in run("parse", "f(double x=1) -> ()").stderr
    assert json.loads(run("history", "aten::qr", "--format", "json").stdout)["history"]
    assert "runs on torch" in run("check", min((FIXTURES / "lite").glob("control_flow_v9*"))).stdout
    assert run("lint", FIXTURES / "demo").returncode == 0


def test_the_wheel_is_typed_and_under_8_mb(dist):
    entries = zipfile.ZipFile(next(dist.glob("*.whl"))).infolist()
    assert {"schemachk/py.typed", "schemachk/grammars/schema.lark"} <= {entry.filename for entry in entries}
    assert next(dist.glob("*.whl")).stat().st_size < 8_000_000
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        assert not [name for name in sdist.getnames() if "/.venv" in name]
