"""Every rule of `diff` has a case that fires it and a near miss.

A rule about schemas has `fixtures/rules/ID/old.txt` and `new.txt`. A line that ends in `# expect: ID` must get a
finding, and every other line of `new.txt` is a near miss. Any other rule has three snapshots or source files there:
the change from `old.*` to `new.*` fires it, and the change to `near-miss.*` does not.
"""

import shutil

import pytest

import schemachk
from schemachk.api.explain import rules_of
from tests.support import FIXTURES

RULES = {rule.id: rule for rule in rules_of("diff")}
FOLDER = FIXTURES / "rules"
SCHEMA_RULES = sorted(rule for rule in RULES if (FOLDER / rule / "old.txt").exists())


@pytest.mark.parametrize("rule", SCHEMA_RULES)
def test_a_pair_gives_its_rule_on_the_marked_lines_and_nothing_else(rule):
    old, new = FOLDER / rule / "old.txt", FOLDER / rule / "new.txt"
    marked = [
        (rule, str(path), number)
        for path in (old, new)
        for number, line in enumerate(path.read_text().splitlines(), start=1)
        if line.endswith(f"# expect: {rule}")
    ]
    found = [(finding.rule, finding.location.file, finding.location.line) for finding in schemachk.diff(old, new)]
    assert marked and sorted(found) == sorted(marked)
    assert any("# expect" not in line for line in new.read_text().splitlines()), "there is no near miss"
    assert not schemachk.diff(old, old) and not schemachk.diff(new, new)


@pytest.mark.parametrize("rule", sorted(RULES.keys() - SCHEMA_RULES))
def test_any_other_rule_fires_and_its_near_miss_does_not(rule, tmp_path):
    def version(name):
        """A copy in a folder of its own, so that all versions have the same file name."""
        paths = list((FOLDER / rule).glob(f"{name}.*"))
        assert paths, f"add fixtures/rules/{rule}/{name}.*"
        (tmp_path / name).mkdir()
        return shutil.copy(paths[0], tmp_path / name / f"ops{paths[0].suffix}")

    old = version("old")
    findings = schemachk.diff(old, version("new"))
    assert [(finding.rule, finding.severity) for finding in findings] == [(rule, RULES[rule].level)]
    assert not schemachk.diff(old, version("near-miss"))


@pytest.mark.parametrize("rule", SCHEMA_RULES)
def test_the_example_that_explain_prints_gives_its_rule_at_its_level(rule, changes):
    lines = [line.strip() for line in RULES[rule].documentation.example.splitlines()]
    old, new = ("\n".join(line.lstrip("+- ") for line in lines if not line.startswith(other)) for other in "+-")
    findings = changes(old, new, direction="both")
    assert [(finding.rule, finding.severity) for finding in findings] == [(rule, RULES[rule].level)]


@pytest.mark.parametrize("rule", SCHEMA_RULES)
def test_a_break_comes_with_a_call_and_a_fix(rule):
    for finding in schemachk.diff(FOLDER / rule / "old.txt", FOLDER / rule / "new.txt"):
        assert finding.fix
        assert bool(finding.witness and finding.effect) == any((*finding.breaks, *finding.may_break))
