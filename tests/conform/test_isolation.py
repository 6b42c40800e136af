"""A kernel that kills or stalls its process spoils only that call."""

import os
import signal
import subprocess
import sys

import pytest

from tests.conform.running import COMMAND, ENVIRONMENT, KERNELS, Report, assert_scripts_fail
from tests.processes import is_running, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and a limit on memory")

STALLING = """
import os, time, torch
library = torch.library.Library("stall", "DEF")
for name in ("a_unfaked", "b_stalls", "c_waits"):
    library.define(f"{name}(Tensor x) -> Tensor")
library.impl("a_unfaked", lambda x: x.new_zeros(1), "CPU")

def stall(x):
    with open(f"{__file__}.part", "w") as file:
        file.write(f"{os.getpid()} {os.getppid()}")
    os.rename(file.name, f"{__file__}.pids")
    time.sleep(600)

library.impl("b_stalls", stall, "CPU")
"""


@pytest.fixture(scope="module")
def fatal(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fatal")
    options = ("--import", KERNELS / "fatal.py", "--timeout", 8, "--calls", 20, "--jobs", 1)
    report = Report("fatal::[!r]*", "aten::_stack", *options, cwd=folder)
    assert list(folder.iterdir()) == []
    return report


@pytest.mark.parametrize(
    ("name", "rule", "words"),
    [
        ("segfault", "crash", "SIGSEGV"),
        ("abort_in_fake", "crash", "the fake kernel kills the process with SIGABRT"),
        ("quiet_exit", "crash", "status 0"),
        ("deadlock", "hang", "8 seconds"),
    ],
)
def test_a_death_is_a_finding_and_the_other_calls_go_on(fatal, name, rule, words):
    finding = fatal.finding(f"fatal::{name}", rule)
    assert words in finding["message"] and finding["call"].endswith("fails=True)")
    assert fatal.operators[f"fatal::{name}"]["calls"] > 1


def test_a_runaway_allocation_is_a_crash():
    report = Report("fatal::runaway", "--import", KERNELS / "fatal.py", "--timeout", 200, "--calls", 20)
    finding = report.finding("fatal::runaway", "crash")
    assert "memory" in finding["message"] and finding["call"].endswith("fails=True)")


def test_a_refused_allocation_is_no_defect(fatal):
    assert fatal.operators["fatal::absurd_request"]["verdict"] == "passed"


def test_scripts_of_deaths_fail(fatal):
    assert_scripts_fail([finding for finding in fatal.findings if finding["severity"] == "error"])


def test_a_death_that_does_not_come_again_is_neither_a_finding_nor_a_pass(fatal):
    operator = fatal.operators["fatal::only_once"]
    assert operator["verdict"] == "unknown" and "SIGABRT" in operator["reason"]


def test_a_crash_in_torch_itself(fatal):
    assert fatal.finding("aten::_stack", "crash")["call"] == "_stack(tensors=[])"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_no_child_outlives_the_run(write, ending):
    library = write("stalling.py", STALLING)
    pids = library.with_suffix(".py.pids")
    command = [*COMMAND, "--import", library, "--calls", "5", "--timeout", "600"]
    with subprocess.Popen(
        command,
        env=ENVIRONMENT | {"TMPDIR": str(library.parent)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(pids.exists)
        os.killpg(process.pid, ending)
        out, err = process.communicate(timeout=60)
    wait_until(lambda: not any(map(is_running, pids.read_text().split())))
    wait_until(lambda: not list(library.parent.glob("schemachk-*")))
    if ending == signal.SIGINT:
        assert (process.returncode, err) == (130, "")
        assert "error meta-missing stall::a_unfaked" in out
        assert "unknown stall::b_stalls and stall::c_waits: the run was interrupted" in out


def test_a_kernel_may_rely_on_threads_that_its_import_started(write):
    library = write(
        "pooled.py",
        "import concurrent.futures, torch\n"
        "pool = concurrent.futures.ThreadPoolExecutor(1)\n"
        "pool.submit(int).result()\n"
        "library = torch.library.Library('pooled', 'DEF')\n"
        "library.define('fill_(Tensor(a!) x) -> ()')\n"
        "library.impl('fill_', lambda x: pool.submit(x.zero_).result() is None or None, 'CPU')\n",
    )
    assert Report("--import", library, "--calls", 5).operators["pooled::fill_"]["verdict"] == "passed"
