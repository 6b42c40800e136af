"""Verdicts against what really happened when each file was loaded and run on each release."""

import json

import pytest

from schemachk import ModelCompatibilityInfo
from tests.saving import LITE, MODELS, edited, judged, runtime
from tests.support import CASES, case_rows, needs_cases

MEASURED = {
    folder / file: runs
    for folder in (LITE, MODELS)
    for file, runs in json.loads((folder / "measured.json").read_text()).items()
}
# Nothing that a runtime lists shows whether these run.
UNDECIDABLE = {"mixed_orders.pte", "uint16.pte", "dim_order_mixed.pte", "dtype_unsupported.pte", "without_grad_2.6.pt2"}
SHARED = [
    (CASES / folder / row["file"], row)
    for folder in ("lite", "modern")
    for row in case_rows(f"{folder}/truth.json")
    if row["format"] not in ("aoti", "extension")
]
SHARED_IDS = [path.name for path, _ in SHARED]


def right_verdicts(path, runs, source):
    """The true verdict, and `unknown` where the runtime lacks the facts. Old ExecuTorch cannot list its backends."""
    registry = runtime(source).runtime.executorch
    may_be_unknown = path.name in UNDECIDABLE
    may_be_unknown |= "xnnpack" in path.name and registry is not None and registry.backends is None
    true_verdict = "compatible" if runs else "incompatible"
    return {true_verdict, "unknown"} if may_be_unknown else {true_verdict}


@pytest.mark.parametrize("path", MEASURED, ids=lambda path: path.name)
def test_fixtures_on_bundled_releases(path):
    for source, runs in MEASURED[path].items():
        result = judged(path, source)
        assert result.verdict in right_verdicts(path, runs, source), (source, result.findings)


def test_every_fixture_is_measured():
    assert {*LITE.glob("*.pt*"), *MODELS.glob("*.pt*")} == set(MEASURED)


@needs_cases
@pytest.mark.parametrize(("path", "row"), SHARED, ids=SHARED_IDS)
def test_shared_verdicts(path, row):
    for release, runs in {**row["runs_on"], **row.get("also_runs_on", {})}.items():
        package, _, version = release.rpartition("-")
        source = f"{package or 'torch'}@{version}"
        # The cases were measured on the CPU wheel of 2.13, which differs from the bundled one in having no XNNPACK.
        is_cpu_wheel = release == "2.13.0" and "xnnpack" in path.name
        result = judged(path, "torch@installed" if is_cpu_wheel else source)
        if release not in row.get("exclude", ()):
            assert result.verdict in right_verdicts(path, runs, source), (release, result.findings)
            assert set(row.get("causes", {}).get(release, ())) <= {finding.rule for finding in result.findings}


@needs_cases
@pytest.mark.parametrize(("path", "row"), SHARED, ids=SHARED_IDS)
def test_shared_contents(path, row):
    model = ModelCompatibilityInfo.get(path)
    counted = {
        (use["name"], count) for use in row["operators"] for count in use.get("arg_counts", [use.get("num_args")])
    }
    assert (model.format, set(model.operators)) == (row["format"], counted)
    assert (model.bytecode_version, model.operator_version) == (
        row.get("bytecode_version"),
        row.get("operator_version"),
    )
    assert list(model.requirements.delegates) == row.get("delegates", [])
    if row["format"] == "export":
        assert list(model.requirements.higher_order) == row["higher_order"]
    if row["format"] == "executorch":
        keys = {(call.operator, call.key) for method in model.requirements.methods for call in method.calls}
        assert keys == {(use["name"], key) for use in row["operators"] for key in use["kernel_keys"]}


@pytest.mark.parametrize("file", ["net.pt", "net_2.13.pt2"])
def test_snapshot_from_before_a_loader_was_measured_gives_unknown(file):
    loaders = json.loads(runtime("torch@2.13").to_json())["loaders"]
    old = edited("torch@2.13", loaders={"lite-zip": loaders["lite-zip"]}, export=None, script_types=None)
    result = judged(MODELS / file, old)
    assert (result.verdict, [finding.rule for finding in result.findings]) == ("unknown", ["loader-unknown"])


@pytest.mark.parametrize(("file", "source"), [("net.pte", "torch@2.13"), ("net.pt", "executorch@1.4")])
def test_the_other_package_has_no_loader(file, source):
    assert [finding.rule for finding in judged(MODELS / file, source).findings] == ["missing-loader"]


def test_live_runtimes_agree_with_the_bundled_ones():
    live, bundled = runtime("torch@installed").runtime, runtime("torch@2.13").runtime
    assert (live.loaders, live.script_types) == (bundled.loaders, bundled.script_types)
    assert (live.export.higher_order, live.export.fields) == (bundled.export.higher_order, bundled.export.fields)
    assert (live.export.ignores_unknown_fields, live.export.module_path_nesting) == (True, 2)
    live, bundled = runtime("executorch@installed").runtime, runtime("executorch@1.4").runtime
    assert (live.loaders, set(live.operators.definitions)) == (bundled.loaders, set(bundled.operators.definitions))
    assert live.executorch.primitives == bundled.executorch.primitives
    assert (live.executorch.torch, live.executorch.checks_argument_counts) == ("2.13", True)
    assert live.executorch.backends["XnnpackBackend"]


@pytest.mark.parametrize(
    ("file", "source", "fix"),
    [
        (LITE / "attention.ptl", "torch@1.13", "use torch 2.0 or newer"),
        (MODELS / "removed.pt", "torch@2.13", "use torch 1.13 or older"),
    ],
)
def test_a_missing_operator_names_the_releases_that_have_it(file, source, fix):
    assert [finding.fix.partition(",")[0] for finding in judged(file, source).findings] == [fix]
