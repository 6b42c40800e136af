"""What is an error, a warning or unknown."""

import subprocess
import sys

import pytest

from schemachk.conform.run.step_clock import StepClock, remove_locks
from tests.conform.running import KERNELS, Report, assert_scripts_fail
from tests.processes import wait_until

EXAMPLES = """\
import torch
EXAMPLES = [("verdicts::fails_on_example", (torch.ones(4, 8), b)) for b in (False, True)]
EXAMPLES += [("verdicts::returns_before_its_checks", (torch.ones(35),))]
boxes = torch.tensor([[1, 0.5], [2, 1.5], [3, 2.5], [4, 0.25]])
EXAMPLES += [("verdicts::misreads_order", (torch.randn(5), boxes, torch.tensor([2, 3, 1, 0])))]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("verdicts")


@pytest.fixture(scope="module")
def report(folder):
    (folder / "examples.py").write_text(EXAMPLES)
    options = ("--examples", "examples.py", "--calls", 50, "--jobs", 1, "--timeout", 1, "--report", "text=report.txt")
    return Report("--import", KERNELS / "verdicts.py", "--device", "cpu", *options, cwd=folder)


@pytest.mark.parametrize(
    ("name", "verdict", "rules"),
    [
        ("only_allocates", "unknown", set()),
        ("refuses_all_by_logging", "unknown", set()),
        ("crashes_on_both_sides", "failed", {"crash", "missing-input-check"}),
        ("fails_on_example", "failed", {"meta-error", "missing-input-check"}),
        ("reads_data_without_fake", "failed", {"meta-missing"}),
        ("only_at_autograd_key", "failed", {"gradient-wrong"}),
        ("works_at_autograd_key", "failed", {"gradient-wrong"}),
        ("hands_on_to_gpu", "unknown", set()),
        ("returns_before_its_checks", "failed", {"missing-input-check"}),
        ("flattens_empty_input", "failed", {"meta-shape"}),
        ("misreads_order", "failed", {"layout-dependent"}),
        ("gpu_only", "unknown", set()),
        ("gpu_only_forgets_device", "unknown", {"meta-device"}),
        ("gpu_only_without_fake", "failed", {"meta-missing"}),
        ("builds_for_each_rank", "passed", set()),
    ],
)
def test_verdict_and_rules(report, name, verdict, rules):
    assert (report.operators[f"verdicts::{name}"]["verdict"], report.rules(f"verdicts::{name}")) == (verdict, rules)


@pytest.mark.parametrize(
    ("name", "severity"), [("codecs::decode", "warning"), ("codecs::scale", "error"), ("verdicts::decode", "error")]
)
def test_a_missing_fake_is_a_warning_only_for_a_codec_in_a_namespace_without_fakes(report, name, severity):
    assert report.finding(name, "meta-missing")["severity"] == severity


def test_a_crash_is_not_shrunk_out_of_the_contract(report):
    error = report.finding("verdicts::crashes_on_both_sides", "crash")
    warning = report.finding("verdicts::crashes_on_both_sides", "missing-input-check")
    assert (error["severity"], warning["severity"]) == ("error", "warning")
    assert "step=0" not in error["call"] and "step=0" in warning["call"]
    assert "step must be positive" in warning["message"]


def test_a_failure_on_an_example_is_reported_on_that_example(report):
    finding = report.finding("verdicts::fails_on_example", "meta-error")
    assert finding["call"] == "fails_on_example(x=float32[4, 8], flag=True)" and "TypeError" in finding["message"]


def test_malformed_calls_are_listed_apart(report, folder):
    inside, outside = (folder / "report.txt").read_text().split("Seen only on malformed input")
    assert "missing-input-check" not in inside and "error crash" in inside and "error crash" not in outside


def test_the_fake_of_a_gpu_operator_runs_without_a_gpu(report):
    operator = report.operators["verdicts::gpu_only"]
    assert (operator["devices"], operator["not_run"]) == (["meta"], ["cuda"])


def test_scripts_fail(report):
    assert_scripts_fail([finding for finding in report.findings if finding["severity"] != "info"])


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_held_build_lock_stops_the_clock_and_is_removed(tmp_path):
    notes, lock = tmp_path / "notes", tmp_path / "lock"
    notes.mkdir()
    lock.touch()
    (notes / "note").write_text(str(lock))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as blocked:
        clock = StepClock(blocked.pid, notes)
        assert not any(clock.has_exceeded(0) for _ in range(100))
        remove_locks(notes)
        wait_until(lambda: clock.has_exceeded(0.01))
    assert not lock.exists()
