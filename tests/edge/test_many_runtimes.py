"""Ranges and folders of runtimes, the table that reports them, and the same through the API."""

import json

import pytest

from schemachk import ModelCompatibilityInfo, RuntimeCompatibilityInfo, compatible_releases
from schemachk.runtimes.releases import bundled_sources
from tests.edge.programs import EDGE
from tests.saving import judged, runtime, schemas
from tests.support import FIXTURES

OLD, NEW = "attention.ptl", "grouped_attention.ptl"


@pytest.fixture(autouse=True)
def beside_the_models(monkeypatch):
    monkeypatch.chdir(FIXTURES / "lite")


def runtimes_of(cli, *words):
    return [result["runtime"] for result in json.loads(cli("check", OLD, *words, "--format", "json").out)["results"]]


def test_range_is_one_table_with_each_cause_once(cli):
    result = cli("check", OLD, NEW, "--runtime", "torch@2.3..2.6")
    assert result.status == 1
    assert result.out.splitlines()[:5] == [
        "torch                  2.3  2.4  2.5  2.6",
        "attention.ptl          yes  yes  yes  yes",
        "grouped_attention.ptl  no   no   yes  yes",
        "",
        "grouped_attention.ptl on torch 2.3 to 2.4:",
    ]
    assert result.out.count("too-many-args") == 1
    assert cli("check", OLD, NEW, "--runtime", "torch@2.5..2.6").status == 0


def test_ends_of_a_range(cli):
    everything = bundled_sources("torch")
    assert runtimes_of(cli, "--runtime", "torch@2.9.1..2.11") == ["torch@2.9", "torch@2.10", "torch@2.11"]
    assert runtimes_of(cli, "--runtime", "torch@2.15..") == everything[everything.index("torch@2.15") :]
    assert runtimes_of(cli, "--runtime", "torch@..2.0") == everything[: everything.index("torch@2.1")]
    assert runtimes_of(cli, "--runtime", "torch@2.1..2.2", "--runtime", "torch@2.2") == ["torch@2.1", "torch@2.2"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("torch@2.9..2.5", "write the older release first: `torch@2.5..2.9`"), ("torch@2.5..9.9", "9.9 is not a bundled")],
)
def test_bad_ranges(cli, text, complaint):
    result = cli("check", OLD, "--runtime", text)
    assert result.status == 2 and complaint in result.err


def test_folder_of_snapshots(cli, write, tmp_path):
    write("app-9.json", runtime("torch@2.4").to_json(symbols=False))
    assert cli("snapshot", "torch@2.5", "--no-symbols", "-o", tmp_path / "app-10.json.gz").status == 0
    write("ops.txt", "aten::relu")
    result = cli("check", NEW, "--runtime", tmp_path)
    header, row = (text.split() for text in result.out.splitlines()[:2])
    assert (result.status, header[1:], row) == (1, ["app-9", "app-10"], [NEW, "no", "yes"])
    assert "ops.txt is not a .json snapshot" in result.out

    write("app-11.json", "{")
    damaged = cli("check", NEW, "--runtime", tmp_path)
    assert damaged.status == 2 and "app-11.json" in damaged.err


def test_folder_with_source_code_is_still_one_runtime(cli, write, tmp_path):
    write("runtime.json", runtime("torch@2.5").to_json(symbols=False))
    write("csrc/ops.cpp", 'TORCH_LIBRARY(demo, m) { m.def("f(Tensor x) -> Tensor"); }')
    assert runtimes_of(cli, "--runtime", tmp_path) == [str(tmp_path)]


def test_payload_without_symbols():
    whole = runtime("torch@2.5")
    payload = whole.to_json(symbols=False)
    assert json.loads(payload)["exports"] is None and len(payload) < 0.75 * len(whole.to_json())
    assert judged(NEW, RuntimeCompatibilityInfo.from_json(payload))


def test_compatible_releases():
    everything = bundled_sources("torch")
    assert compatible_releases(ModelCompatibilityInfo.get(NEW)) == tuple(everything[everything.index("torch@2.5") :])
    assert compatible_releases(ModelCompatibilityInfo.get(EDGE / "sum_rank_7.pte")) == ()
    with pytest.raises(TypeError):
        compatible_releases(NEW)


def test_compatible_releases_with_own_operators():
    model = ModelCompatibilityInfo.get((EDGE / "cat_contiguous.pte").read_bytes().replace(b"aten::cat", b"mine::cat"))
    library = schemas("mine::cat.out(Tensor[] tensors, int dim, *, Tensor(a!) out) -> Tensor(a!)")
    assert compatible_releases(model) == ()
    assert compatible_releases(model, library) == tuple(bundled_sources("executorch"))


@pytest.mark.parametrize("format", ["markdown", "sarif", "github", "junit"])
def test_every_report_names_the_model_the_range_and_the_cause(cli, format):
    result = cli("check", NEW, "--format", format)
    newest = bundled_sources("torch")[-1].partition("@")[2]
    assert result.status == 0 and NEW in result.out and "aten::scaled_dot_product_attention" in result.out
    cause = "on 2.4: too-many-args: the model passes 8 arguments"
    assert f"runs on torch 2.5 to {newest}, and fails on 1.9 to 2.4; {cause}" in result.out


def test_long_range_merges_equal_columns(cli):
    header, row = (text.split() for text in cli("check", NEW, "--runtime", "torch@2.1..2.12").out.splitlines()[:2])
    assert (header, row) == (["torch", "2.1-2.4", "2.5-2.12"], [NEW, "no", "yes"])
