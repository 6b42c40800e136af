"""A SOURCE as people first type it is accepted if it has one meaning. Otherwise the error shows the spelling."""

import os
import sys
import threading

import pytest

from schemachk.loading.parse import parse_source
from schemachk.loading.source import BundledRelease, LiveRuntime
from tests.repositories import CHANGED, PAD, library
from tests.support import FIXTURES

BROKEN = (1, ["default-changed"])


@pytest.fixture
def history(project):
    """The tags and the branch `base` are one breaking commit behind HEAD."""
    for tag in ("v1.0", "0.0.7", "2.5"):
        project.git("tag", tag)
    project.git("branch", "base")
    project.commit({"csrc/é.cpp": library(CHANGED, PAD)})
    return project


@pytest.mark.parametrize(
    "words",
    [
        ["HEAD~1", "."],
        ["v1.0", "HEAD"],
        ["0.0.7", "."],
        ["base...", "."],
        ["base:csrc", "csrc"],
        ["base..HEAD"],
        ["base.."],
        ["git:base...main"],
    ],
)
def test_a_bare_revision_is_accepted(history, run, words):
    assert run("diff", *words) == BROKEN


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("2.5", "`torch@2.5` for that release, or `git:2.5` for a tag"),
        ("1.4", "`executorch@1.4`"),
        ("torch-2.5", "`torch@2.5`"),
        ("pytorch==2.5.1", "`torch@2.5.1`"),
        ("torch", "`torch@installed`"),
        ("base..HEAD", "`schemachk diff git:base git:HEAD`"),
        ("v9.0", "no such revision"),
        ("python3", "`torch@python3`"),
        (sys.executable, f"`torch@{sys.executable}`"),
        (str(FIXTURES / "models/net.pt"), "`schemachk check "),
        ("../absent.txt", "no such file"),
    ],
)
def test_other_spellings_get_advice(history, cli, text, advice):
    assert advice in cli("diff", text, ".").refusal()


def test_diff_needs_two_sides(project, cli):
    assert "give both OLD and NEW" in cli("diff", "../a.cpp").refusal()


def test_a_requirement_and_an_environment(write, tmp_path, cli):
    assert parse_source("torch==2.5") == BundledRelease("torch==2.5", "torch", "2.5")
    python, folder = write("env/bin/python", ""), tmp_path / "env"
    write("env/pyvenv.cfg", "")
    assert parse_source(f"torch@{folder}") == LiveRuntime(f"torch@{folder}", "torch", str(python))
    assert f"`torch@{folder}`" in cli("snapshot", folder).refusal()
    assert "no bin/python" in cli("snapshot", f"torch@{tmp_path}").refusal()


def test_a_baseline_that_is_both_a_branch_and_a_folder_is_refused(history, cli, run):
    history.stage({"base/ops.cpp": library("flip() -> Tensor")})
    advice = "write `git:base` or `./base`"
    assert advice in cli("hook", "--against", "base").refusal()
    assert advice in cli("diff", "base", ".").refusal()
    assert run("hook", "--against", "git:base") == BROKEN
    assert run("hook", "--against", "./base") == run("lint", "base") == (0, [])
    history.stage({"schemachk.toml": 'against = "base"'})
    assert advice in cli("hook").refusal()
    os.chdir("csrc")
    assert advice in cli("hook").refusal()


REFUSED_BY_2_1 = "demo::f(Tensor x, ScalarType dtype=bfloat16) -> Tensor"


@pytest.mark.parametrize("targets", [["torch@2.1", "torch@2.13"], ["2.13", "torch==2.1"]])
def test_every_target_is_checked(project, run, cli, targets):
    flags = [word for target in targets for word in ("--target", target)]
    project.stage({"more.cpp": library(REFUSED_BY_2_1)})
    assert run("lint", ".", "--target", "torch@2.13") == (0, [])
    assert run("lint", ".", *flags) == run("hook", *flags) == (1, ["schema-refused"])
    project.stage({"schemachk.toml": f"target = {targets}"})
    assert run("lint", ".") == run("hook") == (1, ["schema-refused"])


def test_a_snapshot_in_a_pipe_is_read_once(project, cli, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=[cli("snapshot", ".").out], daemon=True).start()
    assert cli("lint", pipe, "--format", "json").json["checked"] == 2
