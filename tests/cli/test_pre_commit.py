"""The real pre-commit installs the hook from a copy of this repository, and real commits run it."""

import os
import shutil
import sys
from pathlib import Path

import hatchling
import lark
import pytest

from tests.repositories import Checkout, library
from tests.support import ROOT

CROP, CHANGED, PAD = "crop(Tensor x, int size=224) -> ()", "crop(Tensor x, int size=256) -> ()", "pad(Tensor x) -> ()"
PRE_COMMIT = (sys.executable, "-m", "pre_commit")


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The configuration that a user writes, and an environment in which pip needs no index."""
    home = tmp_path_factory.mktemp("published")
    source = Checkout.create(home / "schemachk")
    for folder in ("schemachk", "grammars"):
        shutil.copytree(ROOT / folder, source.path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / file, source.path)
    source.commit({})
    revision = source.git("rev-parse", "HEAD").strip()
    packages = dict.fromkeys(str(Path(module.__path__[0]).parent) for module in (hatchling, lark))
    environment = {
        "PRE_COMMIT_HOME": str(home / "cache"),
        "VIRTUALENV_OVERRIDE_APP_DATA": str(home / "virtualenv"),
        "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
        "PYTHONPATH": os.pathsep.join(packages),
        "PIP_NO_INDEX": "1",
        "PIP_NO_DEPS": "1",
        "PIP_IGNORE_INSTALLED": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this the other way round
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }
    return f"repos:\n- repo: {source.path.as_uri()}\n  rev: '{revision}'\n  hooks:\n  - id: schemachk\n", environment


@pytest.fixture
def fresh(published, tmp_path):
    configuration, environment = published
    checkout = Checkout.create(tmp_path / "project", **environment)
    checkout.stage({".pre-commit-config.yaml": configuration, "a.cpp": library(CROP), "b.cu": library(PAD)})
    assert checkout.run(*PRE_COMMIT, "install")[0] == 0
    return checkout


@pytest.fixture
def project(fresh):
    fresh.commit({})
    return fresh


def commit(checkout, *options):
    return checkout.run("git", "commit", "-m", "change", *options)


def assert_stops(result, *words):
    assert result[0] != 0 and all(word in result[1] for word in words), result[1]


def assert_passes(result, *words):
    assert result[0] == 0 and all(word in result[1] for word in ("Passed", *words)), result[1]


def test_first_commit(fresh):
    assert_passes(commit(fresh), "2 operators checked", "first commit")


def test_deletion_only(project):
    project.git("rm", "-q", "b.cu")
    assert_stops(commit(project), "b.cu:2", "operator-removed demo::pad")


def test_a_partly_staged_file_is_judged_as_staged(project):
    project.stage({"a.cpp": library(CHANGED)})
    project.write({"a.cpp": library(CROP)})
    assert_stops(commit(project), "default-changed")
    project.stage({"a.cpp": "// note\n" + library(CROP)})
    project.write({"a.cpp": library(CHANGED), "untracked.cpp": library("broken(")})
    assert_passes(commit(project))


def test_commit_all_uses_its_temporary_index(project):
    project.write({"a.cpp": library(CHANGED)})
    assert_stops(commit(project, "-a"), "a.cpp:2", "default-changed")
    assert_stops(commit(project, "a.cpp"), "default-changed")


def test_linked_worktree(project, tmp_path):
    project.git("worktree", "add", "-q", "-b", "side", tmp_path / "side")
    side = Checkout(tmp_path / "side", **project.extra)
    side.stage({"a.cpp": library(CHANGED)})
    assert_stops(commit(side), "default-changed")


def test_a_merge_answers_only_for_its_own_breaks(project):
    project.git("checkout", "-q", "-b", "side")
    project.commit({"a.cpp": library(CHANGED)})
    project.git("checkout", "-q", "main")
    project.commit({"c.cpp": library("flip() -> ()")})
    project.git("merge", "--no-commit", "side")
    project.stage({"b.cu": ""})
    result = commit(project)
    assert_stops(result, "operator-removed demo::pad")
    assert "default-changed" not in result[1] and "flip" not in result[1]
    project.stage({"b.cu": library(PAD)})
    assert_passes(commit(project), "both parents")


def test_a_range_and_a_shallow_clone(project, tmp_path):
    project.commit({"a.cpp": library(CHANGED)})
    span = ("run", "--from-ref", "HEAD~1", "--to-ref", "HEAD")
    assert_stops(project.run(*PRE_COMMIT, *span), "default-changed")
    project.git("clone", "-q", "--depth", "1", project.path.as_uri(), tmp_path / "shallow")
    shallow = Checkout(tmp_path / "shallow", **project.extra)
    assert_passes(shallow.run(*PRE_COMMIT, "run", "--all-files"), "no change was checked")
    shallow.run(*PRE_COMMIT, "install")
    shallow.stage({"schemachk.toml": 'against = "git:HEAD~1"'})
    assert_stops(commit(shallow), "exit code: 2", "fetch-depth: 0")
