"""Every rule runs on every pair in `fixtures/rules`. A line without `# expect` is a near miss."""

import pytest

import schemachk
from schemachk.api.explain import rules_of
from schemachk.rules.changes.rule_sets import runtime_rules
from schemachk.rules.changes.unread_code import unread_file_changes
from schemachk.rules.changes.unresolved import losses
from tests.support import FIXTURES

RULES = {rule.id: rule for rule in rules_of("diff")}
SCHEMA_RULES = sorted(
    RULES.keys() - {rule.id for rule in (*runtime_rules.rules, *losses.rules, *unread_file_changes.rules)}
)


@pytest.mark.parametrize("rule", SCHEMA_RULES)
def test_a_pair_gives_its_rule_on_the_marked_lines_and_nothing_else(rule):
    old, new = (FIXTURES / "rules" / rule / name for name in ("old.txt", "new.txt"))
    marked = [
        (rule, str(path), number)
        for path in (old, new)
        for number, line in enumerate(path.read_text().splitlines(), start=1)
        if line.endswith(f"# expect: {rule}")
    ]
    found = [(finding.rule, finding.location.file, finding.location.line) for finding in schemachk.diff(old, new)]
    assert marked and sorted(found) == sorted(marked)
    assert not schemachk.diff(old, old) and not schemachk.diff(new, new)


@pytest.mark.parametrize("rule", SCHEMA_RULES)
def test_the_example_that_explain_prints_gives_its_rule(rule, changes):
    lines = [line.strip() for line in RULES[rule].documentation.example.splitlines()]
    old, new = ("\n".join(line.lstrip("+- ") for line in lines if not line.startswith(other)) for other in "+-")
    assert [finding.rule for finding in changes(old, new)] == [rule]


@pytest.mark.parametrize("rule", SCHEMA_RULES)
def test_a_break_comes_with_a_call_and_a_fix(rule):
    for finding in schemachk.diff(FIXTURES / "rules" / rule / "old.txt", FIXTURES / "rules" / rule / "new.txt"):
        assert finding.fix
        assert bool(finding.witness and finding.effect) == any((*finding.breaks, *finding.may_break))
