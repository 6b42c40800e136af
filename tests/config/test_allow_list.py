"""Which findings an `allow` entry covers, and what `--accept` writes."""

import json
import shutil
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

import schemachk
from schemachk.config.policy import Policy
from schemachk.config.settings import AllowEntry, Settings, read_settings
from schemachk.domain.patterns import NamePatterns
from tests.support import FIXTURES

STORED = FIXTURES / "rules/first-release-allow"


def reworded_findings():
    findings = schemachk.diff(STORED / "old.json", STORED / "new.json")
    return [replace(finding, message="entirely different words") for finding in findings]


def policy_with(*entries):
    return Policy(Settings(allow=entries))


def test_entries_of_the_first_release_cover_reworded_findings():
    policy = Policy(read_settings(str(STORED / "schemachk.toml")))
    assert policy.apply(reworded_findings()) == []
    assert {finding.rule for finding, _ in policy.allowed} == {"kernel-removed", "backend-removed", "class-removed"}
    policy.notice_stale({finding.rule for finding, _ in policy.allowed}, ())
    assert policy.notices == []


def test_they_do_not_cover_the_loss_of_another_kernel_or_device():
    others = [replace(finding, detail="XPU") for finding in reworded_findings() if finding.detail]
    assert len(others) == 4
    assert Policy(read_settings(str(STORED / "schemachk.toml"))).apply(others) == others


@pytest.mark.parametrize(("rule", "allowed"), [(None, ["demo::one"]), ("operator-removed", [])])
def test_a_stored_message_implies_its_rule(rule, allowed):
    policy = policy_with(AllowEntry("*", "why", rule, message="no longer has a kernel for Meta"))
    policy.apply(reworded_findings())
    assert [finding.operator for finding, _ in policy.allowed] == allowed


def test_accept_writes_a_detail_and_no_message(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new = shutil.copy(STORED / "new.json", tmp_path)
    command = "diff", STORED / "old.json", new, "--fail-on", "warning"
    assert cli(*command, "--accept", "intended").status == 0
    entries = read_settings("schemachk.toml").allow
    assert {entry.message for entry in entries} == {None}
    assert {entry.detail for entry in entries} == {None, "CUDA", "Meta", "MPS Meta", "MPS Meta SparseCPU"}
    result = cli(*command)
    assert (result.status, result.err) == (0, "")

    snapshot = json.loads((STORED / "new.json").read_text())
    snapshot["kernels"]["demo::one"] = "MPS"
    (tmp_path / "new.json").write_text(json.dumps(snapshot))
    assert [finding["operator"] for finding in cli(*command, "--format", "json").json["findings"]] == ["demo::one"]


def test_the_first_entry_that_has_not_expired_gives_the_reason():
    expired = AllowEntry("demo::one", "expired", until=date(2001, 1, 1))
    policy = policy_with(expired, AllowEntry("demo::o*", "first", until=date.today()), AllowEntry("demo::one", "last"))
    policy.apply(reworded_findings())
    assert ([reason for _, reason in policy.allowed], policy.notices) == (["first"], [])


def test_an_expired_entry_gets_one_warning():
    policy = policy_with(AllowEntry("*", "expired", until=date(2001, 1, 1)))
    assert len(policy.apply(reworded_findings())) == 5
    assert len(policy.notices) == 1


@given(st.lists(st.text("ab*?[]!", max_size=6), max_size=8), st.text("ab[]!", max_size=5))
def test_indexed_patterns_match_as_fnmatch_does(patterns, name):
    expected = sorted({pattern for pattern in patterns if fnmatchcase(name, pattern)})
    assert sorted(NamePatterns(patterns).matching(name)) == expected
