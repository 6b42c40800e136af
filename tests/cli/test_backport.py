import json
import sys

import pytest
import torch

from schemachk import Error, ModelCompatibilityInfo
from schemachk.api.backport import backport
from tests.editing import loading_bytecode_up_to
from tests.saving import LITE, MODELS, X, as_lite, library, load_lite, rezipped, runtime, script


@pytest.fixture
def loading_up_to(write):
    return lambda highest: write("old.json", loading_bytecode_up_to(highest).to_json())


def result_of(path):
    return load_lite(path.read_bytes()).forward((X,))


def suggests_backport(cli, model, source):
    return "schemachk backport" in cli("check", model, "--runtime", source).out


@pytest.mark.parametrize("version", range(4, 9))
def test_each_version_loads_and_gives_the_same_result(cli, loading_up_to, tmp_path, version):
    model, output, source = LITE / "control_flow_v9.ptl", tmp_path / "älter model.ptl", loading_up_to(version)
    assert suggests_backport(cli, model, source)
    result = cli("backport", model, "--runtime", source, "-o", output, "--format", "json")
    assert (result.status, result.json["output"], result.json["bytecode_version"]) == (0, str(output), version)
    assert ModelCompatibilityInfo.get(output).bytecode_version == version
    assert torch.equal(result_of(output), result_of(model))


def test_out_call_counts_three_arguments_as_version_7_and_four_as_6(cli, loading_up_to, tmp_path):
    model, output = LITE / "add_out_v7.ptl", tmp_path / "v6.ptl"
    assert ("aten::add.out", 3) in ModelCompatibilityInfo.get(model).operators
    assert "as bytecode version 6" in cli("backport", model, "--runtime", loading_up_to(6), "-o", output).out
    assert ("aten::add.out", 4) in ModelCompatibilityInfo.get(output).operators
    assert torch.equal(result_of(output), result_of(model))


def test_cures_a_default_that_the_runtime_lacks(cli, tmp_path):
    assert suggests_backport(cli, LITE / "default_added.ptl", "torch@1.13")
    words = [
        LITE / "default_added.ptl",
        "--runtime",
        "torch@1.13",
        "-o",
        tmp_path / "out.ptl",
        "--python",
        sys.executable,
    ]
    assert cli("backport", *words).status == 0
    assert cli("check", tmp_path / "out.ptl", "--runtime", "torch@1.13").status == 0


@pytest.mark.parametrize(
    ("file", "source", "reason"),
    [
        ("dead_branch_v9.ptl", "torch@2.1", "no bytecode version cures `missing-operator`"),
        ("grouped_attention.ptl", "torch@2.1", "no bytecode version cures `too-many-args`"),
        ("control_flow_v8.ptl", 3, "loads no version below 8"),
    ],
)
def test_writes_nothing_where_no_version_helps(cli, loading_up_to, write, file, source, reason):
    source, output = loading_up_to(source) if source == 3 else source, write("out.ptl", "earlier")
    result = cli("backport", LITE / file, "--runtime", source, "-o", output, "--format", "json")
    assert (result.status, result.json["output"], result.json["bytecode_version"]) == (1, None, None)
    assert reason in result.json["findings"][-1]["message"]
    assert output.read_text() == "earlier"
    assert not suggests_backport(cli, LITE / file, source)


def test_result_is_checked_before_it_is_kept(cli, write, tmp_path):
    """Bytecode 5 passes every argument of the writer's schema, and torch 2.1 takes one fewer."""
    snapshot = json.loads(runtime("torch@2.1").to_json())
    snapshot["loaders"]["lite-zip"]["bytecode_version"]["highest"] = 5
    source = write("old.json", json.dumps(snapshot))
    result = cli("backport", LITE / "attention.ptl", "--runtime", source, "-o", tmp_path / "out.ptl")
    assert result.status == 1 and "versions 5 and 4 either" in result.out
    assert [path.name for path in tmp_path.iterdir()] == ["old.json"]
    assert not suggests_backport(cli, LITE / "attention.ptl", source)


def test_model_without_its_source(cli, loading_up_to, write, tmp_path):
    model = write("bare.ptl", rezipped((LITE / "attention.ptl").read_bytes(), ".py", lambda _: None))
    assert "without the source" in cli("backport", model, "--runtime", loading_up_to(7), "-o", tmp_path / "o").out
    assert not suggests_backport(cli, model, loading_up_to(7))


def test_model_that_already_runs_is_copied(cli, tmp_path):
    model, output = LITE / "attention.ptl", tmp_path / "out.ptl"
    assert cli("backport", model, "--runtime", "torch@2.5", "-o", output).status == 0
    assert output.read_bytes() == model.read_bytes()


def test_custom_operators_are_imported_for_the_writer(cli, loading_up_to, write, tmp_path):
    schema = "ported::twice(Tensor x) -> Tensor"
    with library(schema, lambda x: x * 2):
        model = write("model.ptl", as_lite(script("def forward(self, x):\n    return torch.ops.ported.twice(x)\n")))
    module = write("ported.py", "import torch\ntorch.library.define('ported::twice', '(Tensor x) -> Tensor')\n")
    words = ["backport", model, "--runtime", loading_up_to(7), "--with", write("ops.txt", schema), "-o", tmp_path / "o"]
    assert "ported::twice" in cli(*words).refusal()
    assert cli(*words, "--import", module).status == 0


def test_never_writes_over_the_input(cli, loading_up_to, write, tmp_path):
    data = (LITE / "attention.ptl").read_bytes()
    model = write("model.ptl", data)
    (tmp_path / "link.ptl").symlink_to(model)
    for output in (model, tmp_path / "link.ptl"):
        assert "input" in cli("backport", model, "--runtime", loading_up_to(7), "-o", output).refusal()
        with pytest.raises(Error, match="is the model itself"):
            backport(str(model), runtime("torch@1.10"), str(output))
    assert model.read_bytes() == data


def test_other_formats_are_refused(cli, tmp_path):
    result = cli("backport", MODELS / "net.pt", "--runtime", "torch@2.1", "-o", tmp_path / "out")
    assert "only lite interpreter models" in result.refusal()


def test_to_version_needs_no_runtime(cli, tmp_path):
    model, output = LITE / "control_flow_v9.ptl", tmp_path / "v5.ptl"
    result = cli("backport", model, "--to-version", 5, "-o", output)
    assert (result.status, result.out.strip()) == (0, f"wrote {output} as bytecode version 5")
    assert ModelCompatibilityInfo.get(output).bytecode_version == 5
    assert torch.equal(result_of(output), result_of(model))
    # torch's own backport would leave debug records that the loaders before 1.12 fail on.
    assert ModelCompatibilityInfo.get(output).requirements.values.features == ()


def test_to_version_writes_nothing_that_the_runtime_cannot_run(cli, loading_up_to, tmp_path):
    words = [LITE / "control_flow_v7.ptl", "--runtime", loading_up_to(6), "-o", tmp_path / "out.ptl"]
    result = cli("backport", *words, "--to-version", 7)
    assert (result.status, "nothing was written" in result.out, (tmp_path / "out.ptl").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--to-version", 8], "must be from 4 to 7"),
        (["--to-version", 3], "must be from 4 to 7"),
        ([], "give --runtime SOURCE, --to-version N, or both"),
        (["--to-version", 5, "--with", "ops.txt"], "needs --runtime"),
    ],
)
def test_impossible_requests(cli, tmp_path, words, reason):
    assert reason in cli("backport", LITE / "control_flow_v7.ptl", *words, "-o", tmp_path / "out.ptl").refusal()


@pytest.mark.parametrize(("source", "version"), [("torch@1.9", 5), ("torch@1.10", 7), ("torch@1.11", 7)])
def test_for_the_releases_before_bytecode_8(cli, write, tmp_path, source, version):
    model = write("new.ptl", as_lite(script("def forward(self, x):\n    return x.relu() + 1\n")))
    assert suggests_backport(cli, model, source)
    result = cli("backport", model, "--runtime", source, "-o", tmp_path / "old.ptl", "--format", "json")
    assert (result.status, result.json["bytecode_version"]) == (0, version)
