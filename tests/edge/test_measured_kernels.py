"""The verdicts that come from measured kernels, against the real ExecuTorch runtime and eager torch."""

import gzip
import json
import runpy
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from schemachk import ModelCompatibilityInfo, RuntimeCompatibilityInfo
from schemachk.domain.call_traits import CallTraits
from schemachk.domain.kernel_table import KernelTable, Outcome, by_layout, table_rows
from schemachk.runtimes import releases
from schemachk.runtimes.kernel_tables import FOLDER, TRIALS, bundled_table, measured_releases
from schemachk.runtimes.kernel_trials import measure_kernels
from schemachk.runtimes.tables import Tables
from tests.edge.programs import EDGE, checked
from tests.editing import ADD, EXECUTORCH
from tests.saving import causes, edited, judged, runtime
from tests.support import CASES, needs_cases

MODELS = runpy.run_path(str(EDGE / "make.py"))["MODELS"]
UNDECIDED = {"sum_rank_7", "cat_channels_last_mask"}


def really_runs(name):
    from executorch.extension.pybindings.portable_lib import _load_for_executorch

    module, x = MODELS[name]
    try:
        (result,) = _load_for_executorch(str(EDGE / f"{name}.pte")).forward([x])
    except RuntimeError:
        return False
    return torch.allclose(result.double(), module(x).double(), 0.02, 0.02)


@pytest.mark.parametrize("name", MODELS)
def test_verdict_is_what_the_runtime_does(name):
    expected = "unknown" if name in UNDECIDED else "compatible" if really_runs(name) else "incompatible"
    assert checked(name).verdict == expected


@pytest.mark.parametrize(
    ("name", "release", "message"),
    [
        ("cat_channels_last", "1.4", "the kernel returns wrong values for channels-last tensors"),
        ("log_softmax_float64", "1.4", "the kernel refuses float64 tensors"),
        ("conv3d", "1.4", "the kernel refuses tensors of rank 5"),
        ("conv2d_bfloat16", "0.6", "the kernel aborts the process on bfloat16 tensors"),
        ("batch_norm_mixed", "1.4", "the kernel refuses float16 `input`, `out0`, `out1` and `out2` with float32 `w"),
        ("crop_by_padding", "1.4", "the kernel refuses float32 tensors at rank 2, with `pad=[-1, 1]`"),
    ],
)
def test_names_the_cause(name, release, message):
    (finding,) = checked(name, f"executorch@{release}").findings
    assert finding.message.startswith(message) and finding.fails_at == "call"


def test_names_the_releases_that_run_the_call():
    (finding,) = checked("conv2d_bfloat16", "executorch@0.6").findings
    assert finding.fix.endswith("to 1.6 can run this call")


def with_build(**fields):
    return edited(EXECUTORCH, build={**runtime(EXECUTORCH).build._asdict(), **fields})


def test_release_that_was_not_measured_is_unknown():
    result = judged(ADD, with_build(version="9.0.0"))
    assert causes(result) == [("kernel-not-measured", None)] and "--measure-kernels" in result.findings[0].fix


def test_similar_build_borrows_the_measurements_and_says_so():
    other_platform, other_patch = with_build(platform="macos-arm64"), with_build(version="1.4.0")
    assert "Linux wheel of ExecuTorch 1.4.1" in judged(ADD, other_platform).findings[0].message
    assert checked("conv3d", other_platform).verdict == "incompatible"
    assert checked("conv3d", other_patch).verdict == "unknown"


def test_own_build_is_measured_like_the_bundled_one():
    """This also shows that the bundled table was made by today's probe."""
    names = ("aten::cat.out", "aten::_log_softmax.out", "aten::cumsum.out", "aten::topk.values")
    operators = runtime(EXECUTORCH).runtime.operators
    tables = measure_kernels(
        None, replace(operators, definitions={name: operators.definitions[name] for name in names})
    )
    bundled = Tables(FOLDER).facts(TRIALS, "1.4.1")
    assert {f"{name}\t{row}" for name in tables for row in tables[name]} == {f for f in bundled if f.startswith(names)}

    own = RuntimeCompatibilityInfo(replace(with_build(version="9.0.0").runtime, measured_kernels=tables))
    own = RuntimeCompatibilityInfo.from_json(own.to_json())
    assert [checked(name, own).verdict for name in ("cat_contiguous", "cat_channels_last", "conv3d")] == [
        *("compatible", "incompatible", "unknown")
    ]


def test_kernel_that_a_measured_build_lacks_trials_for():
    (finding,) = judged(ADD, edited(EXECUTORCH, measured_kernels={"aten::mul.out": ["0;s,s;r 6,6,6"]})).findings
    assert finding.operator == "aten::add.out" and "--measure-kernels" not in finding.fix


def test_measuring_needs_a_live_executorch(cli):
    result = cli("snapshot", EXECUTORCH, "--measure-kernels")
    assert result.status == 2 and "needs a live ExecuTorch" in result.err


@pytest.mark.parametrize("rows", [[""], ["4"], ["4;;;"], ["4;=;zz 6,6,6"], ["4;=,=,i,extra;r 6,6,6"]])
def test_damaged_rows_are_never_a_pass(rows):
    assert judged(ADD, edited(EXECUTORCH, measured_kernels={"aten::add.out": rows})).verdict == "unknown"


def test_every_bundled_release_is_measured_and_the_data_is_small():
    assert measured_releases() == releases.tables("executorch").releases
    for release in measured_releases():
        operators = releases.load_release("executorch", release).operators.definitions
        assert [name for name in operators if name.startswith("aten::") and not bundled_table(release, name)] == []
    assert len(gzip.compress(Path(FOLDER, f"{TRIALS}.tsv").read_bytes())) < 600_000


def table(*trials):
    """Each trial is `dtypes layout options outcome`."""
    parsed = [trial.split() for trial in trials]
    return KernelTable(by_layout(table_rows((traits(*fields[:3]), Outcome(fields[3])) for fields in parsed)))


def traits(dtypes, layout, options):
    return CallTraits(dtypes, layout, tuple(options.split(",")))


@pytest.mark.parametrize(
    ("trials", "call", "expected"),
    [
        (["6 2 a r", "6 2 a w"], "6 2 a", Outcome.VARIES),
        (["6 2 a f", "6 2 a a"], "6 2 a", Outcome.REFUSES),
        (["6 2 a r"], "6 2 b", Outcome.RUNS),
        (["6 2 !F r"], "6 2 !T", None),
        (["6 2 a r"], "5 2 a", None),
        (["6 2 a r"], "6 3 a", None),
        # The first option decides, so the second may be new. A new first option cannot be decided.
        (["6 2 a,x r", "6 2 a,y r", "6 2 b,x w"], "6 2 b,z", Outcome.WRONG_VALUES),
        (["6 2 a,x r", "6 2 a,y r", "6 2 b,x w"], "6 2 c,x", Outcome.VARIES),
        # Dtypes that were not tried with a layout follow those that they behaved like.
        (["6 2 a r", "5 2 a r", "6 3 a w", "4 2 a f", "4 3 a f"], "5 3 a", Outcome.WRONG_VALUES),
        (["6 2 a r", "5 2 a r", "4 2 a r", "6 3 a w", "4 3 a r"], "5 3 a", Outcome.VARIES),
        (["6 2 a r", "5 2 a a"], "5 7 a", Outcome.ABORTS),
        (["6 2 a f", "5 2 a f", "6 3 a r"], "5 3 a", Outcome.RUNS),
    ],
)
def test_what_follows_from_trials(trials, call, expected):
    assert table(*trials).outcome(traits(*call.split())) is expected


@needs_cases
def test_shared_programs():
    folder = CASES / "edge-kernels"
    cases = json.loads((folder / "truth.json").read_text())
    verdicts = [(judged(folder / case["file"], EXECUTORCH).verdict, case["outcome"] == "runs") for case in cases]
    assert not {("compatible", False), ("incompatible", True)} & set(verdicts)
    assert sum(verdict == "unknown" for verdict, _ in verdicts) <= len(cases) * 0.05


def test_inputs_dtypes_and_devices(cli):
    model = ModelCompatibilityInfo.get(EDGE / "batch_norm_mixed.pte")
    assert (model.dtypes, model.devices) == (("float16", "float32"), ("cpu",))
    assert model.inputs == (("forward", "0", "Tensor", "float16", (1, 2, 3, 3), "cpu", None),)
    assert "0: float32[<=8, <=3]\n" in cli("inspect", EDGE / "dynamic.pte").out
    assert "0: float32[2, 3, 2, 2], dim order [0, 2, 3, 1]\n" in cli("inspect", EDGE / "cat_channels_last.pte").out
    (document,) = json.loads(cli("inspect", EDGE / "conv3d.pte", "--format", "json").out)["models"]
    assert document["inputs"][0]["shape"] == [1, 1, 3, 3, 3] and document["dtypes"] == ["float32"]
