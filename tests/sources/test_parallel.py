"""A scan gives the same result on any number of cores, and leaves no process behind."""

import os
import signal
import subprocess
import sys
import threading

import pytest

from schemachk.sources import parallel, scan
from schemachk.sources.cache import memo
from tests.repositories import Checkout
from tests.support import ROOT

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning"),  # pytest has threads
]


@pytest.fixture
def project(tmp_path, monkeypatch):
    checkout = Checkout.create(tmp_path / "project")
    files = {"schemachk.toml": 'sources = ["src"]\n', "shared.py": 'FLIP = "flip(Tensor x) -> Tensor"\n'}
    for n in range(7):
        block = f'm.def("f{n}(Tensor x, int k) -> Tensor"); m.impl("f{n}", f);'
        files[f"src/{n}.cpp"] = f"at::Tensor f(at::Tensor x);\nTORCH_LIBRARY_FRAGMENT(demo, m) {{ {block} }}\n"
        files[f"src/use{n}.py"] = f"import torch\ntorch.ops.demo.f{n}(x)\n" + "#" * n
    files["src/broken.py"] = "import torch\ntorch.ops.demo.f1(x\n"
    files["src/define.py"] = 'import shared, torch\ntorch.library.Library("demo", "FRAGMENT").define(shared.FLIP)\n'
    checkout.commit(files)
    checkout.stage({"shared.py": 'FLIP = "flip(Tensor y) -> Tensor"\n', "src/3.cpp": ""})
    monkeypatch.chdir(checkout.path)
    return checkout


def reports(cli, *options):
    return [cli(*words, "--format", "json", *options) for words in (["lint", "."], ["lint", "git::"], ["hook"])]


def refuse_to_fork():
    raise BlockingIOError


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def send_half(_, pipe):
    os.write(pipe.fileno(), (100).to_bytes(8, "little") + b"[]")


@pytest.mark.parametrize(
    "fault", [None, (os, "fork", refuse_to_fork), (parallel, "_send", die), (parallel, "_send", send_half)]
)
def test_the_result_is_that_of_one_core(cli, project, monkeypatch, fault):
    expected = reports(cli, "--no-cache")
    assert [result.status for result in expected] == [1, 1, 1]
    for module in (scan, memo):
        monkeypatch.setattr(module, "usable_cores", lambda: 3)
    monkeypatch.setattr(scan, "MIN_FILES_TO_SHARE", 1)
    monkeypatch.setattr(memo, "BYTES_PER_PROCESS", 1)
    received, receive = [], parallel._receive
    monkeypatch.setattr(parallel, "_receive", lambda pipe: received.append(receive(pipe)) or received[-1])
    if fault:
        monkeypatch.setattr(*fault)
    assert reports(cli, "--no-cache") == reports(cli) == reports(cli) == expected
    assert any(received) == (fault is None)


def test_a_process_with_threads_does_not_fork():
    cores = []
    thread = threading.Thread(target=lambda: cores.append(parallel.usable_cores()))
    thread.start()
    thread.join()
    assert cores == [1]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_children_too(number):
    script = """
import os, signal, time
from schemachk.cli.signals import clean_up_on_termination
from schemachk.sources.parallel import share_out
signal.signal(signal.SIGINT, signal.default_int_handler)
def wait(_):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(60)
try:
    with clean_up_on_termination():
        share_out([1, 2, 3], 3, wait, wait)
except KeyboardInterrupt:
    print("interrupted")
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        pids = [int(process.stdout.readline()) for _ in range(3)]
        process.send_signal(number)
        assert process.communicate(timeout=30)[0] == ("interrupted\n" if number == signal.SIGINT else "")
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
