"""Start-up is most of a run, so each job must leave alone the modules and tables that it does not need."""

import subprocess
import sys

import pytest

from schemachk.config.settings import find_settings
from tests.support import FIXTURES, ROOT

SLOW_LIBRARIES = {
    "tomllib",
    "tomli",
    "datetime",
    "subprocess",
    "tempfile",
    "logging",
    "importlib.metadata",
    "packaging",
}
ONLY_WITH_A_CONFIGURATION = {"schemachk.config.allow_list", "schemachk.api.explain"}
PROJECT = '[project]\ndependencies = ["schemachk>=0.1"]\n[tool.ruff]\n'

SCRIPT = """
import sys
before = set(sys.modules)
sys.path.insert(0, sys.argv[1])
from schemachk.cli.main import main
from schemachk.runtimes.releases import tables
assert main(sys.argv[2:]) in (0, 1)
print(*set(sys.modules) - before, *(f"table:{name}" for name in tables("torch")._rows), file=sys.stderr)
"""


@pytest.fixture
def loaded_by(tmp_path, write):
    """The modules that a command imports, and the tables that it reads in full, in a project with no configuration."""
    write("pyproject.toml", PROJECT)

    def run(*words):
        command = [sys.executable, "-c", SCRIPT, ROOT, *words]
        return set(subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr.split())

    return run


@pytest.mark.parametrize("model", ["lite/attention.ptl", "models/net.pt", "models/net.pte"])
def test_a_check_on_one_release(loaded_by, model):
    loaded = loaded_by("check", FIXTURES / model, "--runtime", "executorch@1.4" if "pte" in model else "torch@2.13")
    assert "schemachk.runtimes.release_runtime" in loaded
    assert not loaded & {*SLOW_LIBRARIES, *ONLY_WITH_A_CONFIGURATION, "table:schemas", "table:kernels"}
    assert not loaded & {"schemachk.runtimes.exports", "schemachk.sources.schema_list", "schemachk.rules.changes"}


def test_a_diff_of_two_lists(loaded_by, write):
    loaded = loaded_by("diff", write("old.txt", "m::f(int a=1) -> ()"), write("new.txt", "m::f(int a=2) -> ()"))
    assert "schemachk.rules.changes.replay" in loaded
    assert not loaded & {*SLOW_LIBRARIES, *ONLY_WITH_A_CONFIGURATION, "zipfile"}
    assert not loaded & {"schemachk.runtimes.snapshot", "schemachk.formats", "schemachk.rules.models"}


@pytest.mark.parametrize(
    "text",
    [
        '[ tool . "schemachk" ]\nagainst = "v1"',
        '[tool]\nother = 1\nschemachk.against = "v1"',
        "['tool' ]\nother = 1\nschemachk = { against = 'v1' }",
        'tool.schemachk.against = "v1"',
        'tool = { other = 1, schemachk = { against = "v1" } }',
    ],
)
def test_the_search_that_spares_the_toml_parser_knows_every_spelling(tmp_path, monkeypatch, write, text):
    write("pyproject.toml", text)
    monkeypatch.chdir(tmp_path)
    assert find_settings().against == "v1"
