"""`schemachk record`, its pytest option and `schemachk.record`, on real programs."""

import json
import subprocess
import sys

import pytest
import torch

from schemachk.conform.calls_file.document import read_calls
from schemachk.domain.kernels.recipe_source import source_items
from tests.conform.running import ENVIRONMENT, Report, assert_scripts_fail
from tests.support import FIXTURES

CALLS = FIXTURES / "calls"


def python(*words, cwd):
    environment = {**ENVIRONMENT, "PYTHONPATH": f"{ENVIRONMENT['PYTHONPATH']}:{CALLS}"}
    return subprocess.run([sys.executable, *map(str, words)], cwd=cwd, env=environment, capture_output=True, text=True)


class Recorded:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "shop.calls"
        self.done = python("-m", "schemachk", "record", "-o", "shop.calls", CALLS / "usage.py", "stored", cwd=folder)
        self.calls = read_calls(str(self.path))

    def of(self, name):
        return [call for call in self.calls if call.operator == f"shop::{name}"]

    def arguments(self, name):
        sources = (", ".join(source_items(call.arguments, "cpu")) for call in self.of(name))
        return [eval(f"{{{source}}}", {"torch": torch}) for source in sources]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return Recorded(tmp_path_factory.mktemp("recorded"))


def test_the_program_runs_as_without_recording(recorded, tmp_path):
    plain = python(CALLS / "usage.py", "stored", cwd=tmp_path)
    assert recorded.done.returncode == 0 and "Traceback" not in recorded.done.stderr
    assert recorded.done.stdout.startswith(plain.stdout) and "next random number" in plain.stdout
    assert (recorded.folder / "stored").read_text() == "once"


@pytest.mark.parametrize("name", ["composite", "at_autograd", "in_thread", "in_child", "in_script"])
def test_a_call_is_seen_wherever_it_is_made(recorded, name):
    (arguments,) = recorded.arguments(name)
    assert torch.equal(arguments["x"], torch.arange(6.0).reshape(2, 3) / 3)


def test_only_valid_and_harmless_calls_of_custom_operators_are_kept(recorded):
    assert all(call.operator.startswith("shop::") for call in recorded.calls)
    assert recorded.of("refused") == recorded.of("store") == []
    assert "not recorded shop::store: it takes the name of a file" in recorded.done.stdout


def test_of_many_calls_a_few_distinct_ones_are_kept(recorded):
    assert sorted(str(arguments["x"].dtype) for arguments in recorded.arguments("plain")) == [
        *["torch.float32"] * 3,
        "torch.int8",
    ]


def test_values_and_layouts_are_exact(recorded):
    by_dtype = {arguments["x"].dtype: arguments for arguments in recorded.arguments("echo")}
    assert by_dtype[torch.float32]["x"].stride() == (1, 3)
    assert str(by_dtype[torch.float64]["x"].tolist()) == "[nan, -inf, 1e-30]"
    assert by_dtype[torch.float64]["by"] == float("inf")
    assert by_dtype[torch.int64]["x"].tolist() == [2**63 - 1, -(2**63), 0]
    assert (by_dtype[torch.int64]["by"], by_dtype[torch.int64]["dtype"]) == (1j, torch.bfloat16)
    assert by_dtype[torch.complex64]["x"].tolist() == [1 + 2j, 3j]
    assert by_dtype[torch.complex64]["y"].stride() == (0, 1)
    assert by_dtype[torch.complex64]["y"].tolist() == [[True, False]] * 3
    stepped = by_dtype[torch.bfloat16]["x"]
    assert torch.equal(stepped, (torch.arange(600) / 7).bfloat16()[3::2])
    assert (stepped.stride(), stepped.storage_offset(), by_dtype[torch.bfloat16]["y"].shape) == ((2,), 3, (0, 2))


def test_shared_memory_stays_shared(recorded):
    (arguments,) = recorded.arguments("views")
    assert arguments["a"] is arguments["c"]
    assert arguments["b"].data_ptr() == arguments["a"].data_ptr() + 8
    assert arguments["b"].tolist() == [2, 3, 4, 5]


def test_a_written_argument_is_kept_from_before_and_after(recorded):
    assert recorded.arguments("grow_")[0]["x"].tolist() == [1, 2]
    assert recorded.of("grow_")[0].results["x"].values == [2, 3]


def test_random_and_unwritten_values_are_left_out(recorded):
    assert recorded.of("noise")[0].results["return"] == ("float32", [2, 3], None)
    assert recorded.of("half_written")[0].results["return"].values == [1, 1.333333, 1.666667, None, None, None]


def test_a_large_call_is_shrunk_and_keeps_its_relations(recorded):
    (arguments,) = recorded.arguments("bags")
    table, ids, offsets, rows = arguments.values()
    assert table.numel() + ids.numel() < 5000
    assert rows == len(table) > ids.max() and offsets[-1] == len(ids)


@pytest.mark.parametrize(("name", "shape"), [("fixed_size", (300, 400)), ("unchecked", (8192,))])
def test_a_call_that_cannot_be_shrunk_keeps_its_shape_and_range(recorded, name, shape):
    (arguments,) = recorded.arguments(name)
    assert arguments["x"].shape == shape
    assert 0.95 < arguments["x"].max() - arguments["x"].min() <= 1
    assert recorded.path.stat().st_size < 40_000


def test_conform_starts_from_the_calls_and_finds_no_change(recorded, write):
    more = write("more.py", "import torch\nEXAMPLES = [('shop::fixed_size', (torch.ones(300, 400),))]\n")
    given = ("--examples", recorded.path, "--examples", more, "--against", recorded.path)
    names = [f"shop::{name}" for name in ("unlock", "bags", "fixed_size", "echo", "views", "noise", "half_written")]
    report = Report(*names, "--import", CALLS / "shop.py", *given, "--calls", 5, "--jobs", 1)
    assert all(operator["calls"] for operator in report.operators.values())
    assert "behaviour-changed" not in {finding["rule"] for finding in report.findings}
    assert_scripts_fail([report.finding("shop::unlock", "meta-dtype")])


def test_the_pytest_option_records_the_workers_of_xdist(write, tmp_path):
    write("test_it.py", "import shop, torch\ndef test_it():\n    torch.ops.shop.plain(torch.ones(2))\n")
    done = python("-m", "pytest", "-n", 1, "--schemachk-record=it.calls", cwd=tmp_path)
    assert done.returncode == 0 and "schemachk: wrote 1 call of 1 operator to" in done.stdout
    assert [call.operator for call in read_calls(str(tmp_path / "it.calls"))] == ["shop::plain"]


def test_calls_before_a_crash_are_kept_and_the_crash_is_reported(write, tmp_path):
    write("dies.py", "import os, shop, torch\nprint('text')\ntorch.ops.shop.plain(torch.ones(2))\nos._exit(5)\n")
    done = python("-m", "schemachk", "record", "--format", "json", "-o", "it.calls", "-m", "dies", "-o", cwd=tmp_path)
    assert done.returncode == 2 and "the program exited with status 5, so it.calls may lack" in done.stderr
    assert json.loads(done.stdout)["operators"] == [{"name": "shop::plain", "calls": 1}]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["idle.py"], "no custom operator was called, so it.calls was not written"),
        (["-m", "no_such_module"], "exited with status 1 before any call was recorded"),
        (["absent.py"], "absent.py: error: no such file or directory"),
        (["--python", "/no/python", "idle.py"], "/no/python: cannot be run"),
        ([], "give a SCRIPT or `-m MODULE`"),
    ],
)
def test_a_run_that_records_nothing_leaves_the_file_alone(cli, write, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    write("idle.py", "")
    earlier = write("it.calls", "earlier")
    assert message in cli("record", "-o", "it.calls", *words).refusal()
    assert earlier.read_text() == "earlier"


def test_a_bad_output_is_refused_before_the_program_runs(cli, write, tmp_path):
    script = write("marks.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert "no such file or directory" in cli("record", "-o", tmp_path / "absent/it.calls", script).refusal()
    assert "is an input" in cli("record", "-o", script, script).refusal()
    assert not (tmp_path / "ran").exists()


def test_a_block_is_recorded_and_torch_is_then_as_before(tmp_path):
    from schemachk.api.record import record

    library = torch.library.Library("in_block", "DEF")
    library.define("twice(Tensor x) -> Tensor")
    library.impl("twice", lambda x: x * 2, "CPU")
    call = torch._ops.OpOverload.__call__
    with record(tmp_path / "it.calls"):
        torch.ops.in_block.twice(torch.ones(1))
    assert read_calls(str(tmp_path / "it.calls"))[0].results["return"].values == [2]
    assert torch._ops.OpOverload.__call__ is call and torch._C._len_torch_dispatch_stack() == 0
