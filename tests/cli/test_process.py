"""The process in bad conditions: broken streams, no room, signals and an untrusted current folder."""

import errno
import os
import signal
import subprocess
import sys

import pytest

from schemachk.cli.commands import explain
from schemachk.errors import ProbeError
from schemachk.files import find_program
from schemachk.worker import start_worker
from tests.processes import is_running, wait_until
from tests.support import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, /proc and signals")

ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}
LEAVES_A_MARK = "open('ran', 'w').close()\n"

# Starts a child of its own, and then holds the GIL, as native code can while it loads.
STALLING = """
import ctypes, os
child = os.fork()
if child:
    with open("pids.part", "w") as file:
        file.write(f"{os.getpid()} {child}")
    os.rename("pids.part", "pids")
ctypes.PyDLL(None).sleep(300)
"""


@pytest.fixture
def shell(write, tmp_path):
    """Runs a line of `sh`, in which `schemachk` is the one under test."""
    write("old.txt", "demo::f(int a=1) -> ()")
    write("new.txt", "demo::f(int a=2) -> ()")

    def run(line, **streams):
        command = ["sh", "-c", f'schemachk() {{ "$0" -m schemachk "$@"; }}; {line}', sys.executable]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, text=True, **streams)

    return run


@pytest.mark.parametrize("redirect", [">&-", ">/dev/full"])
@pytest.mark.parametrize("command", ["--help", "--version", "diff --help", "diff old.txt new.txt", "snapshot old.txt"])
def test_standard_output_that_cannot_be_written_is_an_error(shell, command, redirect):
    run = shell(f"schemachk {command} {redirect}")
    assert run.returncode == 2
    assert run.stderr.startswith("error: cannot write to standard output: ") and run.stderr.count("\n") == 1


def test_a_command_that_prints_nothing_needs_no_streams(shell, tmp_path):
    assert shell("schemachk snapshot old.txt -o out.json <&- >&- 2>&-").returncode == 0
    assert "demo::f" in (tmp_path / "out.json").read_text()


@pytest.mark.parametrize("redirect", ["2>&-", "2>/dev/full", ""], ids=["closed", "full", "broken-pipe"])
@pytest.mark.parametrize(("command", "status"), [("diff missing new.txt", 2), ("snapshot old.txt -o out.json", 0)])
def test_standard_error_does_not_change_the_status(shell, command, status, redirect):
    reader, writer = os.pipe()
    os.close(reader)
    run = shell(f"schemachk {command} {redirect}", stderr=writer)
    os.close(writer)
    assert (run.returncode, run.stdout) == (status, "")


def test_a_deleted_current_folder(shell):
    run = shell("mkdir gone; cd gone; rmdir ../gone; schemachk diff torch@2.5 .")
    assert (run.returncode, run.stderr) == (2, "error: the current folder no longer exists\n")


def test_no_room_for_temporary_files(shell):
    # Under the limit, Python would write a truncated .pyc file, which breaks every later import of that module.
    run = shell("export PYTHONDONTWRITEBYTECODE=1; ulimit -f 10; schemachk snapshot torch@installed")
    assert run.returncode == 2 and run.stderr.startswith("error: cannot write temporary files: file too large")


@pytest.mark.parametrize("columns", ["0", "1", "-5", "", "wide", "²", "9" * 30])
def test_any_terminal_width(cli, monkeypatch, columns):
    for name, value in {"FORCE_COLOR": "1", "COLUMNS": columns, "LINES": columns}.items():
        monkeypatch.setenv(name, value)
    result = cli("explain", "default-changed")
    assert result.status == 0 and "Example:" in result.out
    with pytest.raises(SystemExit, match="0"):
        cli("conform", "--help")


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (MemoryError(), "error: out of memory"),
        (OSError(errno.EMFILE, "Too many open files"), "error: too many open files"),
        (OSError(errno.EIO, "Input/output error", "ops.txt"), "ops.txt: error: input/output error"),
    ],
)
def test_any_system_error_is_one_line(cli, monkeypatch, failure, message):
    def fail(arguments):
        raise failure

    monkeypatch.setattr(explain, "run", fail)
    assert cli("explain").refusal() == message


def test_a_bug_does_not_look_like_findings():
    script = "import sys; from schemachk.cli import main; main.main = lambda: 1 / 0; sys.exit(main.program())"
    run = subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT, capture_output=True, text=True)
    assert run.returncode == 2 and "ZeroDivisionError" in run.stderr


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        ("snapshot torch@installed", signal.SIGTERM),
        ("conform", signal.SIGHUP),
        ("snapshot torch@installed", signal.SIGKILL),  # no handler runs, as under pytest or the Python API
    ],
)
def test_a_signal_leaves_no_worker_and_no_folder(write, tmp_path, command, ending):
    pytest.importorskip("torch")
    write("stalling.py", STALLING)
    temporary, pids = tmp_path / "temporary", tmp_path / "pids"
    temporary.mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "schemachk", *command.split(), "--import", "stalling"],
        cwd=tmp_path,
        env=ENVIRONMENT | {"TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # under `nohup` it is inherited ignored
    ) as process:
        wait_until(pids.exists)
        process.send_signal(ending)
        assert (process.stderr.read(), process.wait()) == (b"", -ending)
    wait_until(lambda: not any(map(is_running, pids.read_text().split())))
    wait_until(lambda: not list(temporary.glob("schemachk-*")))


def test_nothing_is_imported_from_the_current_folder(shell, write, tmp_path):
    pytest.importorskip("torch")
    modules = ("struct", "typing", "json", "linecache", "sitecustomize", "execnet", "sympy", "torch/__init__", "triton")
    for name in modules:
        write(f"untrusted/{name}.py", LEAVES_A_MARK)
    write("installed/mylib.py", "import torch\ntorch.library.define('mylib::f', '(Tensor x) -> Tensor')\n")
    command = 'schemachk snapshot "torch@$0" --import mylib --format text'
    run = shell(f"cd untrusted; PYTHONPATH=$PYTHONPATH:../installed; {command}")
    assert run.returncode == 0 and "mylib::f(" in run.stdout
    assert not (tmp_path / "untrusted/ran").exists()


@pytest.mark.parametrize("module", ["mylib", "tools/register.py", "../elsewhere.py"])
def test_import_can_use_the_current_folder(write, tmp_path, monkeypatch, module):
    pytest.importorskip("torch")
    write("project/mylib/__init__.py", "import torch\ntorch.library.define('mylib::f', '(Tensor x) -> Tensor')\n")
    write("project/tools/register.py", "import mylib\n")
    write("elsewhere.py", "import mylib\n")
    monkeypatch.chdir(tmp_path / "project")
    with start_worker() as worker:
        assert worker.call("libraries.load", imports=[module], libraries=[]) == ["mylib::f"]


def test_a_program_is_not_taken_from_the_current_folder(write, tmp_path, monkeypatch):
    for path in (write("python", ""), write("bin/python", "")):
        path.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", ".::bin")
    assert find_program("python") == str(tmp_path / "bin/python")
    assert find_program("./python") == "./python"


def test_an_interpreter_that_prints_as_it_starts_is_refused(write):
    wrapper = write("python", f'#!/bin/sh\necho Welcome\nexec "{sys.executable}" "$@"\n')
    wrapper.chmod(0o755)
    with pytest.raises(ProbeError, match="prints to standard output"), start_worker(str(wrapper)):
        pass
