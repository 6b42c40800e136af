"""`--with` and `--built-with`."""

import io
import json

import pytest
import torch

from tests.saving import (
    LITE,
    MODELS,
    X,
    as_export,
    as_lite,
    as_torchscript,
    causes,
    judged,
    library,
    load_lite,
    run_export,
    runtime,
    script,
)

pytestmark = pytest.mark.filterwarnings("ignore")

OLD = "own::affine(Tensor x, int gain, int bias, int power=1) -> Tensor"
CALL = "def forward(self, x):\n    return torch.ops.own.affine(x, 2, 5)\n"
RUN = {
    "torchscript": lambda data: torch.jit.load(io.BytesIO(data))(X),
    "lite": lambda data: load_lite(data).forward((X,)),
    "export": run_export,
}


def affine(x, gain, bias, power=1):
    return (x * gain + bias) ** power


@pytest.fixture(scope="module")
def saved():
    with library(OLD, affine):
        module = script(CALL)
        exported = as_export(lambda x: torch.ops.own.affine(x, 2, 5))
        return {"torchscript": as_torchscript(module), "lite": as_lite(module), "export": exported}


@pytest.mark.parametrize("format", RUN)
@pytest.mark.parametrize(
    ("arguments", "kernel", "rules"),
    [
        ("int gain, int bias, int power=1, bool extra=False", lambda x, g, b, p=1, e=False: affine(x, g, b, p), set()),
        ("int gain, int bias, int exponent=1", affine, set()),
        ("int gain, int bias, int power=2", lambda x, g, b, p=2: affine(x, g, b, p), {"default-changed"}),
        ("int bias, int gain, int power=1", lambda x, b, g, p=1: affine(x, g, b, p), {"argument-shifted"}),
    ],
)
def test_silent_changes_as_torch_runs_them(saved, format, arguments, kernel, rules):
    new = f"own::affine(Tensor x, {arguments}) -> Tensor"
    if format == "export" and arguments.startswith("int bias"):
        rules = set()  # its arguments are matched by name
    with library(new, kernel):
        assert torch.equal(RUN[format](saved[format]), affine(X, 2, 5)) == (not rules)
    assert judged(saved[format], adding=[new]).verdict == "compatible"
    assert {rule for rule, _ in causes(judged(saved[format], adding=[new], built_with=[OLD]))} == rules


def test_swapped_arguments_in_executorch():
    old = "aten::add.out(Tensor other, Tensor self, *, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)"
    result = judged(MODELS / "add.pte", "executorch@1.4", built_with=[old])
    assert set(causes(result)) == {("argument-shifted", "aten::add.out")}


def test_flags_take_a_list_and_a_source_tree(saved, cli, write):
    model = write("model.ptl", saved["lite"])
    tree = write(
        "csrc/ops.cpp",
        'TORCH_LIBRARY(own, m) { m.def("affine(Tensor x, int gain, int bias, int power=2) -> Tensor"); }',
    )
    check = ["check", model, "--runtime", "torch@2.13"]
    assert cli(*check).status == 1
    assert cli(*check, "--with", tree.parent).status == 0
    changed = cli(*check, "--with", tree.parent, "--built-with", write("old.txt", OLD))
    assert changed.status == 1 and "silently gets 2 in place of 1" in changed.out


def test_snapshot_adds_its_libraries_and_not_its_torch(saved, cli, write):
    snapshot = json.loads(runtime("torch@2.13").to_json())
    path = write("mine.json", json.dumps({**snapshot, "schemas": [*snapshot["schemas"], OLD]}))
    assert cli("check", write("model.ptl", saved["lite"]), "--runtime", "torch@2.1", "--with", path).status == 0
    assert cli("check", LITE / "dead_branch_v9.ptl", "--runtime", "torch@2.1", "--with", path).status == 1


def test_unread_declarations_excuse_only_the_users_operators(saved, cli, write):
    source = write("ops.cpp", 'TORCH_LIBRARY(own, m) { m.def("other() -> ()"); m.def(schema_for("affine")); }')
    assert cli("check", write("model.ptl", saved["lite"]), "--runtime", "torch@2.1", "--with", source).status == 3
    assert cli("check", LITE / "dead_branch_v9.ptl", "--runtime", "torch@2.1", "--with", source).status == 1
    elsewhere = write("other.cpp", source.read_text().replace("own", "other"))
    assert cli("check", write("model.ptl", saved["lite"]), "--runtime", "torch@2.1", "--with", elsewhere).status == 1
