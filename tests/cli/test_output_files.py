"""No command overwrites an input, or replaces the log that a stream goes to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import FIXTURES, ROOT

SCHEMA = "demo::crop(Tensor x) -> Tensor"
CPP = f'#include "names.def.txt"\nTORCH_LIBRARY(demo, m) {{ m.def("{SCHEMA}"); }}\n'


@pytest.fixture(autouse=True)
def project(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("ops.txt", SCHEMA)
    write("src/ops.cpp", CPP)
    write("src/names.def.txt", "#define NAME demo\n")
    write("schemachk.toml", "# no settings\n")
    write("mylib/__init__.py", "from . import ops\n")
    write("mylib/ops.py", "# no operators\n")
    os.mkdir("models")
    shutil.copy(FIXTURES / "lite/attention.ptl", "models/m.ptl")
    os.symlink("ops.txt", "symbolic")
    os.link("ops.txt", "hard")


def all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.mark.parametrize(
    "command",
    [
        "snapshot src/ops.cpp -o src/ops.cpp",
        "snapshot src -o ./src/ops.cpp",
        "snapshot src -o src/names.def.txt",
        "snapshot ops.txt -o symbolic",
        "snapshot symbolic -o ops.txt",
        "snapshot ops.txt -o hard",
        "snapshot ops.txt -o schemachk.toml",
        "check models/m.ptl --report json=models/m.ptl",
        "check models --report text=new.txt --report json=models/m.ptl",
        "check . --report json=schemachk.toml",
        "check models --runtime ops.txt --report json=ops.txt",
        "diff torch@2.5 src --accept intended --report json=src/ops.cpp",
        "conform --examples mylib/ops.py --report json=mylib/ops.py",
        "snapshot torch@installed --import mylib/ops.py -o mylib/ops.py",
        "backport models/m.ptl --runtime torch@2.13 -o new.ptl --report json=models/m.ptl",
    ],
)
def test_an_input_is_not_overwritten(cli, command):
    before = all_files()
    assert "an input of this command" in cli(*command.split()).refusal()
    assert all_files() == before


def test_a_module_that_the_worker_imported_is_not_overwritten(cli):
    pytest.importorskip("torch")
    assert "an input" in cli("snapshot", "torch@installed", "--import", "mylib", "-o", "mylib/ops.py").refusal()
    assert Path("mylib/ops.py").read_text() == "# no operators\n"


@pytest.mark.parametrize(
    "command",
    [
        "lint ops.txt --report json=out --report text=./out",
        "backport models/m.ptl --runtime torch@2.13 -o out --report json=out",
    ],
)
def test_two_outputs_need_two_files(cli, command):
    assert "two outputs" in cli(*command.split()).refusal()
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("check models --report json=models/report.json", "models/report.json"),
        ("snapshot src -o src/ops.json", "src/ops.json"),
        ("snapshot ops.txt --format json -o json", "json"),
        ("lint ops.txt --report json=out --report json=out --report text=/dev/null --report junit=/dev/null", "out"),
    ],
)
def test_an_earlier_output_is_refreshed(cli, command, output):
    Path(output).write_text("{}")
    assert cli(*command.split()).status == 0
    assert "format_version" in Path(output).read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("redirect", [">", ">>"])
@pytest.mark.parametrize(
    ("path", "descriptor"),
    [("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/7", 7), ("/proc/self/fd/7", 7), ("log", 1), ("log", 2)],
)
def test_a_stream_is_appended_to(path, descriptor, redirect):
    command = f'"$0" -m schemachk snapshot ops.txt --format text -o {path}'
    script = f"(echo FIRST >&{descriptor}; {command}; echo LAST >&{descriptor}) {descriptor}{redirect} log"
    subprocess.run(["sh", "-c", script, sys.executable], env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)
    rows = Path("log").read_text().splitlines()
    assert (rows[:2], rows[-1]) == (["FIRST", SCHEMA], "LAST")
