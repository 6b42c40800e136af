"""Every rule runs on every pair in `fixtures/rules`. A line without `# expect` is a near miss."""

import pytest

import schemachk
from schemachk.rules.changes.catalogue import RULES
from schemachk.rules.changes.implementations import implementations
from schemachk.rules.changes.unresolved import losses
from tests.support import FIXTURES

SCHEMA_RULES = sorted(RULES.keys() - {rule.id for rule in (*implementations.rules, *losses.rules)})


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
