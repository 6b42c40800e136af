"""Snapshots, and the live runtimes that they are taken of."""

import json
import sys
import venv

import pytest
import torch

from schemachk import RuntimeCompatibilityInfo
from tests.support import FIXTURES

LIBRARY = """
import torch
library = torch.library.Library("demo", "DEF")
library.define("twice(Tensor x, int[2] k=[1, 1], str unit='é') -> Tensor")
library.impl("twice", lambda x, k, unit: x * 2, "CPU")
print("noise on standard output")
"""


def test_a_live_snapshot_has_torchs_operators_and_the_users(cli, write, tmp_path):
    path = tmp_path / "runtime.json"
    result = cli("snapshot", f"torch@{sys.executable}", "--import", write("my lib.py", LIBRARY), "-o", path)
    assert (result.status, result.out) == (0, "")
    runtime = RuntimeCompatibilityInfo.get(path).runtime
    assert runtime.build.version == torch.__version__ and runtime.build.imports == ("my lib.py",)
    (twice,) = runtime.operators.definitions["demo::twice"]
    assert [argument.default.value for argument in twice.schema.arguments[1:]] == [(1, 1), "é"]
    assert runtime.operators.kernels["demo::twice"] == {"CPU"}
    assert runtime.loaders["lite-zip"]["bytecode_version"].highest == 9 and runtime.upgraders
    assert runtime.exports.exporters("aoti_torch_get_dim") == ["libtorch_cpu.so"]


def test_a_snapshot_of_a_snapshot_is_the_same(cli, write):
    first = cli("snapshot", "torch@2.5").out
    assert cli("snapshot", write("runtime.json", first)).out == first
    assert cli("diff", "torch@2.5", write("runtime.json", first), "--format", "json").json["findings"] == []


def test_format_1_opens_whole(cli):
    path = FIXTURES / "formats/snapshot-1.json"
    stored, read = json.loads(path.read_text()), cli("snapshot", path).json
    read["export"] = {key: read["export"][key] for key in stored["export"]}  # later releases add optional fields
    assert {key: read[key] for key in stored} == stored


def test_text_is_one_schema_a_line(cli, write):
    source = write("ops.txt", "b::g( ) -> ()  # later\n\na::f(Tensor  x)->(Tensor)")
    assert cli("snapshot", source, "--format", "text").out == "a::f(Tensor x) -> Tensor\nb::g() -> ()\n"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "has snapshot format 2"),
        ({"kind": "other"}, "is not a snapshot"),
        ({"schemas": [1]}, "`schemas.0` is missing or of the wrong type"),
        ({"schemas": ["nonsense"]}, "is not a schema"),
        ({"schemas": []}, "has no operators"),
        ({"build": {"package": "torch"}}, "`build.version`"),
    ],
)
def test_a_damaged_snapshot_is_refused(cli, write, change, cause):
    stored = json.loads((FIXTURES / "formats/snapshot-1.json").read_text())
    assert cause in cli("snapshot", write("runtime.json", json.dumps(stored | change))).refusal()


def test_damaged_exports_are_refused_when_they_are_needed(write):
    stored = json.loads((FIXTURES / "formats/snapshot-1.json").read_text())
    runtime = RuntimeCompatibilityInfo.from_json(json.dumps(stored | {"exports": stored["exports"][:20]})).runtime
    with pytest.raises(Exception, match="`exports` cannot be unpacked"):
        runtime.exports.exporters("aoti_torch_get_dim")


def test_an_interpreter_that_cannot_serve_is_named(cli, tmp_path, write):
    venv.create(tmp_path / "bare")
    assert "torch is not installed" in cli("snapshot", f"torch@{tmp_path}/bare/bin/python").refusal()
    assert "cannot be run" in cli("snapshot", f"torch@{tmp_path}/absent/python").refusal()


def test_a_library_that_fails_to_import_gives_its_own_error(cli, write):
    broken = write("broken.py", "raise ValueError('no such device')")
    assert "ValueError: no such device" in cli("snapshot", "torch@installed", "--import", broken).refusal()
    assert "need a live torch" in cli("snapshot", "torch@2.5", "--import", broken).refusal()
