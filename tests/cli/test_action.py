"""Runs the GitHub Action's script with bash, in a clone like the one that actions/checkout makes."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.repositories import CHANGED, CROP, PAD, Checkout, library
from tests.support import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
CHECK = ACTION["runs"]["steps"][-1]


@pytest.fixture
def clone(tmp_path):
    """A branch of `main`, which has gained an operator since."""
    origin = Checkout.create(tmp_path / "origin")
    origin.commit({"ops.cpp": library(CROP)})
    origin.git("branch", "start")
    origin.commit({"pad.cpp": library(PAD)})
    origin.git("clone", "-q", ".", tmp_path / "clone")
    clone = Checkout(tmp_path / "clone")
    clone.git("checkout", "-q", "--detach", "origin/start")
    return clone


@pytest.fixture
def run_action(clone, tmp_path):
    program = tmp_path / "schemachk-venv/bin/schemachk"
    program.parent.mkdir(parents=True)
    program.write_text(f"#!{sys.executable}\nfrom schemachk.cli.main import program\nraise SystemExit(program())\n")
    program.chmod(0o755)

    def run(**variables):
        environment = dict.fromkeys([*CHECK["env"], "GITHUB_BASE_REF"], "")
        environment.update(FAIL_ON="error", DEFAULT_BRANCH="main", PYTHONPATH=str(ROOT))
        environment.update(RUNNER_TEMP=str(tmp_path), GITHUB_STEP_SUMMARY=str(tmp_path / "summary.md"))
        return Checkout(clone.path, **environment | variables).run("bash", "-eo", "pipefail", "-c", CHECK["run"])

    return run


def test_a_pull_request_that_breaks_an_operator_fails(clone, run_action, tmp_path):
    clone.commit({"ops.cpp": library(CHANGED)})
    status, output = run_action(GITHUB_BASE_REF="main", SARIF_FILE="a b.sarif")
    assert status == 1 and "::error file=ops.cpp,line=2,title=default-changed::" in output
    assert "`demo::crop`" in (tmp_path / "summary.md").read_text()
    assert len(json.loads((clone.path / "a b.sarif").read_text())["runs"][0]["results"]) == 1


def test_an_operator_that_the_base_gained_does_not_look_removed(clone, run_action):
    clone.commit({"ops.cpp": library(CROP, "other() -> ()")})
    assert run_action(GITHUB_BASE_REF="main")[0] == 0


def test_a_push_is_compared_with_the_commit_before_it(clone, run_action):
    clone.commit({"ops.cpp": library(CHANGED)})
    before = clone.git("rev-parse", "HEAD").strip()
    clone.commit({"ops.cpp": library(CHANGED, "other() -> ()")})
    assert run_action(BEFORE=before)[0] == 0
    assert run_action(BEFORE="0" * 40)[0] == 1  # a new branch
    assert run_action(BEFORE=before, AGAINST="git:origin/start")[0] == 1


def test_an_input_is_never_run_as_shell(clone, run_action):
    assert not any("${{" in step["run"] for step in ACTION["runs"]["steps"])
    assert run_action(AGAINST="$(touch ran)")[0] == 2
    assert not (clone.path / "ran").exists()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_it(tmp_path):
    """actionlint reads only workflows. So one job uses the action, and another has a copy of its steps."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    jobs = {
        "user": {"runs-on": "ubuntu-latest", "steps": [{"uses": "./", "with": dict.fromkeys(inputs, "x")}]},
        "steps": {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]},
    }
    workflow = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": jobs})
    Checkout.create(tmp_path).write({".github/workflows/a.yml": workflow})
    shutil.copy(ROOT / "action.yml", tmp_path)
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
