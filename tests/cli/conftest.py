import os

import pytest

from tests.repositories import CROP, ENVIRONMENT, PAD, Checkout, library


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A repository with two committed operators. It is the current folder."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "PRE_COMMIT"))]:
        monkeypatch.delenv(name)
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    checkout = Checkout.create(tmp_path / "a project")
    checkout.commit({"csrc/é.cpp": library(CROP, PAD), "README.md": ""})
    monkeypatch.chdir(checkout.path)
    return checkout


@pytest.fixture
def run(cli):
    """Runs a command, and returns its exit status and the rules of its errors and warnings."""

    def rules(*words):
        result = cli(*words, "--format", "json")
        return result.status, [finding["rule"] for finding in result.json["findings"] if finding["severity"] != "info"]

    return rules
