"""The commands that only read must not run anything that the checked repository supplies."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from tests.repositories import CHANGED, CROP, PAD, Checkout, library
from tests.support import FIXTURES


@pytest.fixture
def marker(tmp_path):
    """The file that every planted program creates."""
    return tmp_path / "marker"


@pytest.fixture
def plant(marker):
    def write_program(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\ntouch '{marker}'\nexit 1\n")
        path.chmod(0o755)
        return path

    return write_program


def configure(project, python, key="target"):
    project.stage({"schemachk.toml": f'{key} = "torch@{python}"\n', "csrc/é.cpp": library(CHANGED, PAD)})


@pytest.mark.parametrize(("key", "command"), [("against", ["hook"]), ("target", ["hook"]), ("target", ["lint", "."])])
@pytest.mark.parametrize("path", ["./tool", "./python", "bin/python3", "env/bin/python", "env"])
def test_a_configuration_cannot_name_a_tracked_program(project, cli, plant, marker, key, command, path):
    for program in ("tool", "python", "bin/python3", "env/bin/python"):
        plant(project.path / program)
    project.write({"env/pyvenv.cfg": ""})
    configure(project, path, key)
    refusal = cli(*command).refusal()
    assert f"`--{key} torch@{path}` or `--config schemachk.toml`" in refusal
    assert not marker.exists()


def test_an_environment_with_one_tracked_file_is_refused(project, cli):
    project.commit({"env/lib/sitecustomize.py": "", ".gitignore": "env/"})
    project.git("add", "-f", "env/lib/sitecustomize.py")
    venv.create(project.path / "env", symlinks=True)
    configure(project, "env/bin/python")
    assert "the repository can have supplied it" in cli("lint", ".").refusal()


def test_links_and_submodules_do_not_hide_where_a_program_comes_from(project, cli, plant, marker, tmp_path):
    tools = Checkout.create(tmp_path / "tools")
    plant(tools.path / "env/bin/python")
    tools.commit({"env/pyvenv.cfg": ""})
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(tools.path), "vendor")
    (tmp_path / "python").symlink_to(plant(project.path / "tool"))
    (tmp_path / "outside").symlink_to(project.path / "vendor")
    for path in ("vendor/env/bin/python", "../python", "../outside/env/bin/python"):
        configure(project, path)
        assert "the repository can have supplied it" in cli("lint", ".").refusal()
    assert not marker.exists()


def test_a_program_outside_the_repository_must_be_a_python(project, cli, plant, marker, tmp_path):
    configure(project, plant(tmp_path / "make"))
    assert "not named like a Python interpreter" in cli("lint", ".").refusal()
    assert not marker.exists()


def test_without_git_nothing_in_the_project_is_trusted(project, cli, plant, marker):
    plant(project.path / "env/bin/python")
    project.write({"env/pyvenv.cfg": ""})
    configure(project, "env/bin/python")
    shutil.rmtree(project.path / ".git")
    assert "the repository can have supplied it" in cli("lint", ".").refusal()
    assert not marker.exists()


@pytest.mark.parametrize("path", [".venv/bin/python", ".venv", "../elsewhere/bin/python3"])
def test_the_users_own_interpreters_are_run(project, cli, plant, marker, path):
    plant(project.path / ".venv/bin/python")
    plant(project.path / "../elsewhere/bin/python3")
    project.write({".venv/pyvenv.cfg": "", ".gitignore": ".venv"})
    configure(project, path)
    cli("lint", ".")
    assert marker.exists()


@pytest.mark.parametrize("flags", [["--config", "schemachk.toml"], ["--target", "torch@./tool"]])
def test_a_flag_says_that_the_program_is_trusted(project, cli, plant, marker, flags):
    plant(project.path / "tool")
    configure(project, "./tool")
    cli("lint", ".", *flags)
    assert marker.exists()


def test_a_configured_real_interpreter_gives_its_release(project, cli):
    configure(project, sys.executable)
    assert "checked for torch 2.13" in cli("lint", ".").out


def test_a_file_named_like_a_version_is_not_run(project, cli, plant, marker, monkeypatch):
    plant(project.path / "2.5")
    monkeypatch.setenv("PATH", f"{project.path}{os.pathsep}{os.environ['PATH']}")
    assert cli("snapshot", "torch@2.5", "--format", "text").status == 0
    assert not marker.exists()


def hostile_git_configuration(program):
    return f"""
[core]
    repositoryformatversion = 1
    fsmonitor = {program}
    pager = {program}
    sshCommand = {program}
    alternateRefsCommand = {program}
[filter "planted"]
    clean = {program}
    smudge = {program}
[diff "planted"]
    textconv = {program}
[extensions]
    partialClone = origin
[remote "origin"]
    url = .
    promisor = true
    uploadpack = {program}
"""


READING_COMMANDS = [
    ["hook"],
    ["hook", "--against", "HEAD"],
    ["lint", "."],
    ["lint", "csrc"],
    ["diff", "git:HEAD", "."],
    ["diff", "HEAD...", "csrc"],
    ["snapshot", "."],
    ["inspect", "models"],
    ["check", "models", "--runtime", "torch@2.13", "--with", "."],
    ["prune", "--dry-run"],
    ["diff", "git:HEAD", ".", "--used-by", "."],
    ["history", "add"],
    ["parse", "a::b() -> ()"],
    ["explain", "default-changed"],
]


def test_no_reading_command_runs_anything_in_a_hostile_repository(project, plant, marker):
    program = plant(project.path / "git")
    python_code = f"open({str(marker)!r}, 'w')\nimport torch.library\n"
    modules = ("struct", "json", "yaml", "torch", "sitecustomize", "setup", "conftest", "csrc/__init__")
    project.commit(
        {
            **{f"{name}.py": python_code for name in modules},
            "ops.yaml": f"- func: !!python/object/apply:os.system ['touch {marker}']\n",
            ".gitattributes": "* filter=planted diff=planted\n",
            # git takes a folder with these entries for a repository.
            "csrc/HEAD": "ref: refs/heads/main\n",
            "csrc/objects/keep": "",
            "csrc/refs/keep": "",
            "csrc/config": hostile_git_configuration("../git") + "[core]\nbare = false\nworktree = .\n",
        }
    )
    project.stage({"csrc/é.cpp": library(CHANGED, PAD)})
    shutil.copytree(FIXTURES / "lite", project.path / "models")
    with open(project.path / ".git/config", "a") as file:
        file.write(hostile_git_configuration(f"'{program}'"))
    for hook in ("post-index-change", "reference-transaction"):
        plant(project.path / ".git/hooks" / hook)

    environment = {**project.environment, "PATH": f".{os.pathsep}{os.environ['PATH']}"}
    schemachk = shutil.which("schemachk", path=os.path.dirname(sys.executable))

    def run(words, folder):
        done = subprocess.run([schemachk, *words], cwd=folder, env=environment, capture_output=True, text=True)
        assert not marker.exists(), words
        assert "Traceback" not in done.stderr
        return done

    results = [run(words, project.path) for words in READING_COMMANDS]
    assert all(result.returncode != 2 for result in results)
    assert "default-changed" in results[0].stdout
    for words in (["hook"], ["lint", "."]):
        run(words, project.path / "csrc")


def test_a_missing_object_is_not_fetched(project, cli, plant, marker):
    blob = project.git("rev-parse", "HEAD:csrc/é.cpp").strip()
    project.stage({"csrc/é.cpp": library(CROP)})
    (project.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    with open(project.path / ".git/config", "a") as file:
        file.write(hostile_git_configuration(f"'{plant(project.path / 'tool')}'"))
    assert "git has no copy" in cli("hook").refusal()
    assert not marker.exists()
