"""Runtimes that have no Python: operator lists, linked libraries, and apps with only the lite interpreter."""

import io
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

from schemachk import InputError, RuntimeCompatibilityInfo
from schemachk.runtimes import linked_kernels
from tests.edge.programs import EDGE
from tests.editing import EXECUTORCH
from tests.saving import MODELS, causes, judged, runtime
from tests.support import FIXTURES

ATTENTION = FIXTURES / "lite" / "attention.ptl"
CONTROL_FLOW = FIXTURES / "lite" / "control_flow_v8.ptl"
ATTEND = "aten::scaled_dot_product_attention"
MOBILE_YAML = f"""\
include_all_non_op_selectives: false
include_all_operators: false
operators:
  {ATTEND}: {{include_all_overloads: true, is_root_operator: true, is_used_for_training: false}}
"""


def test_lite_loader_refuses_other_formats(cli):
    for model in (MODELS / "net.pt", MODELS / "net_2.13.pt2"):
        refused = cli("check", model, "--runtime", "torch@2.13", "--loader", "lite")
        assert refused.status == 1 and "only the lite interpreter" in refused.out
        assert cli("check", model, "--runtime", "torch@2.13", "--loader", "full").status == 0
    assert cli("check", ATTENTION, "--runtime", "torch@2.13", "--loader", "lite").status == 0


def test_lite_loader_is_kept_in_a_payload():
    app = RuntimeCompatibilityInfo.from_json(runtime("torch@2.13").with_loader("lite").to_json(symbols=False))
    assert causes(judged(MODELS / "net.pt", app)) == [("missing-loader", None)]
    assert judged(MODELS / "net.pt", app.with_loader("full"))
    with pytest.raises(InputError, match="`lite` or `full`"):
        app.with_loader("mobile")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("selected_operators.yaml", MOBILE_YAML),
        ("selected_operators.yaml", f"operators: {{{ATTEND}: {{}}, aten::add.Tensor: {{}}}}"),
        ("ops.yaml", f"- aten::add.Tensor\n- {ATTEND}\n"),
        ("ops.yaml", f"[aten::add.Tensor, '{ATTEND}']"),
        ("ops.txt", f"\ufeff# for the app (arm64)\r\n\r\naten::add.Tensor\r\n{ATTEND}  # new\r\n"),
        ("ops.txt", f"aten::add.Tensor,{ATTEND}"),
        ("ops.json", f'["aten::add.Tensor", "{ATTEND}"]'),
    ],
)
def test_operator_lists_of_pytorch_mobile(write, name, text):
    path = write(name, text)
    alone = RuntimeCompatibilityInfo.get(path)
    assert causes(judged(ATTENTION, alone)) == [("loader-unknown", None)]
    assert ("missing-operator", "aten::sin") in causes(judged(CONTROL_FLOW, alone))
    verdicts = [judged(ATTENTION, runtime(source).only(path)).verdict for source in ("torch@2.5", "torch@1.13")]
    assert verdicts == ["compatible", "incompatible"]
    assert judged(CONTROL_FLOW, runtime("torch@2.5").only(path)).findings[0].message == "this build did not select it"


def test_list_that_fits_both_packages(write):
    both = RuntimeCompatibilityInfo.get(write("selected_operators.yaml", "include_all_operators: true\noperators: {}"))
    assert [judged(model, both).verdict for model in (ATTENTION, MODELS / "view.pte")] == ["unknown", "compatible"]


def test_list_of_executorch_kernels(write):
    path = write("kernels.txt", "aten::convolution.out\n")
    assert causes(judged(MODELS / "add.pte", RuntimeCompatibilityInfo.get(path))) == [
        ("missing-operator", "aten::add.out")
    ]
    assert judged(EDGE / "conv2d_bfloat16.pte", RuntimeCompatibilityInfo.get(path)).verdict == "unknown"
    builds = [runtime(source).only(path) for source in ("executorch@0.6", EXECUTORCH)]
    assert [judged(EDGE / "conv2d_bfloat16.pte", build).verdict for build in builds] == ["incompatible", "compatible"]


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("ops.yaml", "- aten::add.Tensor\n- add\n", "ops.yaml:2: error: `add` is not the name of an operator"),
        ("ops.txt", "aten::add.Tensor\naten:mul\n", "`aten:mul` is not the name of an operator"),
        ("ops.txt", "aten::relu(Tensor self) -> Tensor\n", "does not select operators"),
        ("app.apk", "PK", "is not an intact zip file"),
    ],
)
def test_bad_selections(cli, write, name, text, complaint):
    result = cli("check", ATTENTION, "--runtime", "torch@2.5", "--only", write(name, text))
    assert result.status == 2 and complaint in result.err


def test_kernels_of_the_real_library_are_those_that_it_registers():
    library = find_spec("executorch.extension.pybindings._portable_lib").origin
    found, real = RuntimeCompatibilityInfo.get(library).runtime, runtime(EXECUTORCH).runtime
    assert set(found.operators.definitions) == set(real.operators.definitions)
    assert found.executorch.backends["XnnpackBackend"]
    delegated = MODELS / "net_xnnpack.pte"
    assert judged(delegated, RuntimeCompatibilityInfo(found)).verdict == "unknown"
    assert judged(delegated, runtime(EXECUTORCH).only(library))


def android_package(**libraries):
    """Each keyword is `ABI__NAME`, with the strings of that library."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for key, strings in libraries.items():
            archive.writestr(f"jni/{key.replace('__', '/')}.so", "\x7fELF" + "".join(f"{each}\0" for each in strings))
    return data.getvalue()


@pytest.mark.parametrize("chunk", [7, 1 << 22])
def test_android_package_has_what_all_its_processors_have(write, monkeypatch, chunk):
    monkeypatch.setattr(linked_kernels, "_CHUNK", chunk)
    core = ["\1executorch_prim::add.Scalar", "vector::reserve", "Failed to run aten::sub.out"]
    package = android_package(
        arm64__core=[*core, "aten::mul.out"],
        arm64__kernels=["libexecutorch.so", "xyzaten::add.out"],
        arm64__torch=["aten::cat.out"],
        x86_64__core=[*core, "aten::add.out", "aten::cat.out", "XnnpackBackend"],
    )
    app = RuntimeCompatibilityInfo.get(write("app.aar", package))
    assert list(app.runtime.operators.definitions) == ["aten::add.out"]
    assert ("missing-delegate", None) in causes(judged(MODELS / "net_xnnpack.pte", app))


def test_android_package_without_executorch(write):
    with pytest.raises(InputError, match="has no library with ExecuTorch's runtime"):
        RuntimeCompatibilityInfo.get(write("app.apk", android_package(arm64__torch=["aten::add.out"])))


def test_selected_operators_as_torchgen_reads_them(cli, write):
    from torchgen.selective_build.selector import SelectiveBuilder

    text = cli("inspect", CONTROL_FLOW, MODELS / "net.pt", "--format", "selected-operators").out
    selector = SelectiveBuilder.from_yaml_str(text)
    names = ("aten::add.Tensor", "aten::add.Scalar", "aten::conv2d.padding")
    assert [selector.is_root_operator(name) for name in names] == [True, False, True]
    assert selector.is_kernel_dtype_selected("add", "Float")
    build = runtime("torch@2.5").only(write("selected_operators.yaml", text))
    assert judged(CONTROL_FLOW, build) and judged(MODELS / "net.pt", build) and not judged(ATTENTION, build)


def test_operator_names_are_those_that_torch_exports(cli):
    from torch.jit.mobile import _export_operator_list, _load_for_lite_interpreter

    names = yaml.safe_load(cli("inspect", CONTROL_FLOW, "--format", "operator-names").out)
    assert names == sorted(_export_operator_list(_load_for_lite_interpreter(str(CONTROL_FLOW))))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [MODELS / "net.pte", MODELS / "concatenate.pte", EDGE / "cat_channels_last.pte"])
def test_selected_operators_are_those_that_executorch_generates(cli, tmp_path, model):
    from executorch.codegen.tools.gen_oplist import gen_oplist

    ours = yaml.safe_load(cli("inspect", model, "--format", "selected-operators").out)
    gen_oplist(str(tmp_path / "theirs.yaml"), model_file_path=str(model))
    theirs = yaml.safe_load(Path(tmp_path, "theirs.yaml").read_text())
    assert ours["operators"].keys() == theirs["operators"].keys()
    assert ours["et_kernel_metadata"] == {name: sorted(keys) for name, keys in theirs["et_kernel_metadata"].items()}


@pytest.mark.parametrize(
    ("models", "complaint"),
    [
        ([ATTENTION, MODELS / "add.pte"], "write a list for each"),
        ([MODELS / "net_2.13.pt2"], "has no selective build"),
        ([ATTENTION, "absent.ptl"], "absent.ptl"),
    ],
)
def test_no_list_is_written_for_models_that_cannot_share_one(cli, models, complaint):
    result = cli("inspect", *models, "--format", "selected-operators")
    assert (result.status, result.out) == (2, "") and complaint in result.err
