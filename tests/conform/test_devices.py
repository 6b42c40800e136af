"""The same checks on a PrivateUse1 device, and on CUDA where there is one."""

import pytest
import torch

from tests.conform.running import KERNELS, Report, assert_scripts_fail, conform

LIBRARY = ("--import", KERNELS / "two_devices.py", "--jobs", 1)
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture(scope="module", params=["spare", pytest.param("cuda", marks=NO_GPU)])
def device(request):
    return request.param


@pytest.fixture(scope="module")
def report(device):
    return Report("pair::[!f]*", *LIBRARY, "--device", device, "--calls", 16, SECOND_DEVICE=device)


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("rounds_otherwise", set()),
        ("breaks_ties_otherwise", set()),
        ("drops_tail", {"device-mismatch"}),
        ("writes_input", {"undeclared-mutation"}),
        ("stays_on_host", {"meta-device"}),
        ("second_only", {"meta-dtype"}),
    ],
)
def test_the_second_device_is_checked_against_the_cpu_the_schema_and_the_fake(report, device, name, rules):
    assert report.rules(f"pair::{name}") == rules
    assert all(report.finding(f"pair::{name}", rule)["device"] == device for rule in rules)


def test_devices_are_those_that_ran(report, device):
    listed = {name: (operator["devices"], operator["not_run"]) for name, operator in report.operators.items()}
    assert listed["pair::rounds_otherwise"] == (["cpu", device, "meta"], [])
    assert listed["pair::second_only"] == ([device, "meta"], [])
    assert listed["pair::also_on_xpu"] == (["cpu", "meta"], ["xpu"])


def test_a_call_on_the_cpu_does_not_count_for_the_device(report, device):
    operator = report.operators["pair::always_raises"]
    assert (operator["verdict"], operator["not_run"]) == ("unknown", [device])


def test_a_device_side_assert_is_a_refusal_and_the_worker_is_replaced(report):
    # It is the first operator to run there, so every other verdict depends on the new worker.
    assert report.operators["pair::asserts"]["verdict"] == "passed"
    assert report.operators["pair::asserts"]["calls"] == 32


def test_scripts_fail(report, device):
    if device == "cuda":
        pytest.skip("the scripts are run in forks, which cannot use CUDA")
    assert_scripts_fail([finding for finding in report.findings if finding["severity"] == "error"])


def test_a_fault_on_the_device_is_a_crash_of_the_call_that_caused_it():
    report = Report("pair::faults_device", *LIBRARY, "--device", "spare", "--calls", 16)
    finding = report.finding("pair::faults_device", "crash")
    assert "illegal memory access" in finding["message"] and finding["call"].startswith("faults_device(x=float64[")


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_asking_for_an_absent_device_is_an_error():
    assert "no `cuda` device is present" in conform("aten::relu", "--device", "cuda").refusal()
