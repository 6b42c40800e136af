"""`--save`, `--against` and `--reference`, on two versions of one library."""

import json

import pytest

from schemachk.api.conform import check_kernels
from tests.conform.running import assert_scripts_fail, conform, endings
from tests.support import CASES, FIXTURES, case_rows, needs_cases

LIBRARY = FIXTURES / "calls/versions.py"
CHANGES = {
    "rounding_of_halves": "is 1, and was 0",
    "one_element_of_many": "the result has other values between",
    "dtype": "the result is int32, and was int64",
    "shape": "the result has shape",
    "refusal": "now raises ZeroDivisionError",
    "crash": "now crashes",
    "now_random": "and was",
    "writes": "`x` is",
    "removed": "no longer exists",
}
MISMATCHES = {"wrong_for_negatives": "where the reference gives", "wrong_shape": "has shape", "writes": "`x` is"}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "old.calls"
    check_kernels(imports=[LIBRARY], save=path, calls=80)
    return path


@pytest.fixture(scope="module")
def new(saved):
    words = ("--import", LIBRARY, "--against", saved, "--reference", LIBRARY, "--calls", 40, "--jobs", 1)
    return conform(*words, "--format", "json", LIBRARY_VERSION="new")


def findings_of(result, rule):
    return {f["operator"].partition("::")[2]: f for f in result.json["findings"] if f["rule"] == rule}


@pytest.mark.parametrize(("rule", "expected"), [("behaviour-changed", CHANGES), ("reference-mismatch", MISMATCHES)])
def test_each_difference_is_an_error_and_no_near_miss_is_reported(new, rule, expected):
    found = findings_of(new, rule)
    assert found.keys() == expected.keys()
    for name, words in expected.items():
        assert words in found[name]["message"] and found[name]["severity"] == "error", found[name]


def test_scripts_fail_on_the_new_version_and_pass_on_the_old(new):
    changes = findings_of(new, "behaviour-changed")
    old = [finding["repro"] for finding in changes.values()]
    assert endings(old) == [None] * len(old)
    switch = "import os; os.environ['LIBRARY_VERSION'] = 'new'\n"
    assert endings([switch + changes.pop("removed")["repro"]])[0][0] == "AttributeError"
    findings = [*changes.values(), *findings_of(new, "reference-mismatch").values()]
    assert_scripts_fail([{"repro": switch + finding["repro"]} for finding in findings])


def test_what_was_not_compared_is_reported(new):
    (operator,) = (operator for operator in new.json["operators"] if operator["name"] == "versions::never_compared")
    assert "no call could be compared with its reference, as the reference raises TypeError" in operator["reason"]
    assert "has no call of `versions::more_precise`" in new.err


def test_a_saved_file_is_small_and_has_one_call_a_line(saved):
    rows = saved.read_text().splitlines()
    assert len(rows) == len(json.loads(saved.read_text())["calls"]) + 2
    assert max(map(len, rows)) < 20_000


@needs_cases
def test_the_shared_changes_are_found_with_no_false_alarm(tmp_path):
    check_kernels(imports=[CASES / "behaviour/old.py"], save=tmp_path / "old.calls", calls=100)
    results = check_kernels(imports=[CASES / "behaviour/new.py"], against=tmp_path / "old.calls", calls=1)
    found = {f.operator for result in results for f in result.findings if f.rule == "behaviour-changed"}
    assert found == {row["operator"] for row in case_rows("behaviour/truth.json") if row["change"]}
