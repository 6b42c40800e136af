"""When an `allow` entry is stale, and how `prune` removes it."""

import pytest

from schemachk.config.prune import remove_entries
from schemachk.config.settings import read_settings
from tests.repositories import CHANGED, CROP, PAD, library

OWN_TEXT = '# Ours.\nsources = ["csrc"]  # only these\n'
FLIP = "flip() -> Tensor"


@pytest.fixture
def accepted(project, cli):
    """After the release v1, a changed default and a removal were accepted and committed."""
    project.commit({"schemachk.toml": OWN_TEXT})
    project.git("tag", "v1")
    project.stage({"csrc/é.cpp": library(CHANGED)})
    assert "git add" in cli("hook", "--accept", "intended").err
    project.commit({})
    return project


def operators():
    return [entry.operator for entry in read_settings("schemachk.toml").allow]


def test_the_next_commit_gets_no_warning(accepted, cli):
    accepted.stage({"csrc/é.cpp": library(CHANGED, FLIP)})
    for words in (["hook"], ["diff", "git:HEAD", "."], ["hook", "--against", "git:v1"]):
        result = cli(*words)
        assert (result.status, result.err) == (0, "")


def test_entries_stay_until_the_baseline_has_their_break(accepted, cli):
    assert "2 entries may be needed only for older baselines" in cli("prune").out
    assert cli("prune", "--against", "git:v1", "--format", "json").json["stale"] == []
    accepted.git("tag", "v2")
    assert "would remove 2 entries" in cli("prune", "--against", "git:v2", "--dry-run").out
    assert operators() == ["demo::crop", "demo::pad"]
    assert cli("prune", "--against", "git:v2").status == 0
    assert (accepted.path / "schemachk.toml").read_text() == OWN_TEXT


def test_an_entry_that_no_baseline_can_need_is_stale_at_once(accepted, cli):
    accepted.stage({"csrc/é.cpp": library(CROP, PAD, FLIP)})
    assert cli("hook", "--against", "git:v1").err.count("`schemachk prune`") == 2
    cli("prune")
    assert operators() == []


def test_entries_of_other_commands_and_projects_stay(project, cli):
    entries = {
        "demo::crop": 'rule = "fake-kernel-missing"',
        "demo::pad": 'rule = "no-result-no-write"',
        "demo::c*": "",
        "demo::p*": "until = 2001-01-01",
        "demo::gone": 'rule = "missing-operator"',
        "demo::cro?": 'rule = "kernel-removed"',
        "aten::align_as": 'rule = "operator-removed"',
    }
    text = "".join(f'[[allow]]\noperator = "{name}"\nreason = "why"\n{keys}\n' for name, keys in entries.items())
    project.write({"schemachk.toml": text})
    cli("prune", "--against", "git:HEAD")
    assert operators() == [name for name in entries if name not in ("demo::pad", "demo::p*")]


def test_no_configuration(project, cli):
    result = cli("prune")
    assert result.status == 0 and "no configuration" in result.out


def block(name, reason='"why"'):
    return f'[[tool.schemachk.allow]]\noperator = "{name}"\nreason = {reason}\n'


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_the_rest_of_the_file_stays_as_it_was(write, saved):
    start, end = f"[project]\nname   =   'x'\n\n{block('a')}", f"\n# About ruff.\n[tool.ruff]\n\n{block('c')}"
    path = write("pyproject.toml", saved(f"{start}\n{block('b')}{end}"))
    remove_entries(str(path), [1])
    assert path.read_bytes().decode() == saved(start + end)


@pytest.mark.parametrize(
    "text",
    [
        '[tool.schemachk]\nallow = [\n {operator = "a", reason = "x"},\n {operator = "b", reason = "y"},\n]\n',
        block("a", '"""\n[see]\n[[allow]]\n"""') + block("b"),
    ],
)
def test_other_layouts(write, text):
    path = str(write("pyproject.toml", text))
    remove_entries(path, [0])
    assert [entry.operator for entry in read_settings(path).allow] == ["b"]
