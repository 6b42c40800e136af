"""Follows each tutorial from top to bottom, as its reader would.

A `python` block that starts with `# name.py` is saved, a `diff` block is applied, and each command is run. A command
must exit 0 unless it ends in `# exits N`. Its output must start with the lines shown, in which `...` is any text.
"""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.binaries.in_memory import SHIM
from tests.doctor.environments import Venv, build_torch
from tests.pages import arguments, code_blocks, commands, starts_as_shown
from tests.support import ROOT, Result


@pytest.fixture
def follow(tmp_path, monkeypatch, cli):
    clone = tmp_path / "schemachk"
    clone.mkdir()
    for name in ("example", "fixtures"):
        (clone / name).symlink_to(ROOT / name)
    monkeypatch.chdir(clone)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "demo")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "demo@example.invalid")

    def run(command):
        if command.startswith("cd "):
            os.chdir(command.removeprefix("cd "))
            return Result(0, "", "")
        if command.startswith("schemachk ") and " > " not in command:
            words = arguments(command)
            return cli(*words, "--calls", "30") if words[0] == "conform" else cli(*words)
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        return Result(done.returncode, done.stdout, done.stderr)

    def follow_page(name):
        for language, block in code_blocks(ROOT / "docs" / name):
            if language == "python":
                Path(re.match(r"# (\w+\.py)\n", block)[1]).write_text(block)
            elif language == "diff":
                apply_edit(block)
            for command, shown in commands(language, block):
                result = run(command)
                assert result.status == int(command.partition("# exits")[2] or 0), (command, result)
                assert starts_as_shown(result.out, shown), (command, result)

    return follow_page


def apply_edit(block):
    name, old, new = re.fullmatch(r"--- (.*)\n-(.*)\n\+(.*)\n", block).groups()
    text = Path(name).read_text()
    assert text.count(old) == 1, block
    Path(name).write_text(text.replace(old, new))


def test_operators(follow):
    follow("tutorial-operators.md")


def test_models(follow):
    follow("tutorial-models.md")


def test_install(follow, tmp_path, monkeypatch):
    """Small real libraries take the place of the reader's packages."""
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)
    venv = Venv(Path(".venv").absolute())
    shutil.copytree(build_torch(tmp_path / "torch"), venv.torch)
    venv.set_torch("2.13.0+cpu")
    venv.package("executorch", version="1.4.1")
    cpu_library = venv.library("executorch/_C.so")
    venv.package("torchvision", version="0.28.0")
    venv.library("torchvision/_C.so", [SHIM], venv.absent("libc10_cuda.so"))
    with zipfile.ZipFile("torchvision-0.28.0+cpu-cp311-cp311-manylinux_2_28_x86_64.whl", "w") as wheel:
        wheel.write(cpu_library, "torchvision/_C.so")
        wheel.writestr("torchvision-0.28.0+cpu.dist-info/WHEEL", "")
    follow("tutorial-install.md")
