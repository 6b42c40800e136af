"""Every rule of `check` has a case that fires it, and a near miss that does not.

The cases of a rule are in `fixtures/check/RULE.py`. Each function there whose name starts with `fires` or `near_miss`
returns a result with `findings`, and may take pytest's fixtures as arguments.
"""

import inspect
import runpy

import pytest

from schemachk.api.explain import all_rules
from schemachk.results.finding import SEVERITIES
from tests.support import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore")

RULES = {rule.id: rule for rule in all_rules() if rule.command == "check"}
FILES = {path.stem: runpy.run_path(str(path)) for path in sorted((FIXTURES / "check").glob("*.py"))}


def cases(prefix):
    return [
        pytest.param(id, function, id=f"{id}:{name}")
        for id, names in FILES.items()
        for name, function in names.items()
        if name.startswith(prefix)
    ]


def findings_of(id, case, request):
    result = case(*map(request.getfixturevalue, inspect.signature(case).parameters))
    return [finding for finding in result.findings if finding.rule == id]


@pytest.mark.parametrize("prefix", ["fires", "near_miss"])
def test_every_rule_has_cases(prefix):
    assert {case.values[0] for case in cases(prefix)} == set(RULES), "each rule needs fixtures/check/RULE.py"


@pytest.mark.parametrize(("id", "case"), cases("fires"))
def test_rule_fires(id, case, request):
    findings = findings_of(id, case, request)
    assert findings
    for finding in findings:
        assert finding.severity in SEVERITIES[SEVERITIES.index(RULES[id].level) :]
        assert finding.message and finding.fix


@pytest.mark.parametrize(("id", "case"), cases("near_miss"))
def test_near_miss_does_not_fire(id, case, request):
    assert findings_of(id, case, request) == []
