import struct
from pathlib import Path

import executorch.kernels
import pytest

from schemachk import InputError, ModelCompatibilityInfo, RuntimeCompatibilityInfo
from tests.editing import ADD, EXECUTORCH, executorch_runs, replaced, with_registry
from tests.saving import MODELS, causes, edited, judged, runtime

PORTABLE = str(Path(executorch.kernels.__path__[0], "portable", "functions.yaml"))


def test_defaults_are_never_filled_in():
    # add.out(self, other, alpha, out) and the result, without alpha
    model = replaced(ADD, struct.pack("<6i", 5, 0, 0, 2, 1, 1), struct.pack("<6i", 4, 0, 0, 1, 1, 1))
    assert (executorch_runs(ADD), executorch_runs(model)) == (True, False)
    (finding,) = judged(model, EXECUTORCH).findings
    assert (finding.rule, finding.fails_at, finding.methods) == ("too-few-args", "call", ("forward",))
    assert "may crash" in judged(model, "executorch@0.7").findings[0].message


@pytest.mark.parametrize("identifier", [b"ET11", b"ET13"])
def test_other_program_versions(identifier):
    model = replaced(ADD, b"ET12", identifier)
    assert not executorch_runs(model)
    assert judged(model, EXECUTORCH).findings[0].rule == "program-version"
    lenient = edited(EXECUTORCH, loaders={"executorch": {"program_version": {"lowest": 11, "highest": 13}}})
    assert judged(model, lenient).verdict == "unknown"


def test_delegates():
    model = (MODELS / "net_xnnpack.pte").read_bytes()
    assert ModelCompatibilityInfo.get(model).requirements.delegates == ("XnnpackBackend",)
    other = model.replace(b"XnnpackBackend", b"UnknownBackend")
    assert (executorch_runs(model), executorch_runs(other)) == (True, False)
    assert causes(judged(other, EXECUTORCH)) == [("missing-delegate", None)]
    assert "not available" in judged(model, with_registry(backends={"XnnpackBackend": False})).findings[0].message
    assert causes(judged(model, PORTABLE)) == [("delegate-unknown", None)]


@pytest.mark.parametrize("file", ["uint16.pte", "mixed_orders.pte"])
def test_calls_that_no_registry_can_judge(file):
    result = judged(MODELS / file, EXECUTORCH)
    assert not executorch_runs((MODELS / file).read_bytes())
    assert result.verdict == "incompatible" and ("kernel-refuses-input", "aten::mul.out") in causes(result)


def test_says_when_the_build_itself_was_not_measured():
    assert judged(ADD, EXECUTORCH).findings == ()
    result = judged(ADD, PORTABLE)
    assert result and [(finding.rule, finding.severity) for finding in result.findings] == [
        ("kernel-inputs-unchecked", "info")
    ]


def test_dim_order_copy_names_the_export_setting(write):
    result = judged(
        MODELS / "convert.pte", RuntimeCompatibilityInfo.get(write("functions.yaml", "- op: _to_copy.out\n"))
    )
    assert causes(result) == [("missing-operator", "dim_order_ops::_to_dim_order_copy.out")]
    assert "_skip_dim_order=True" in result.findings[0].fix


def test_the_packages_own_kernel_yaml_agrees_with_its_runtime():
    for path in MODELS.glob("*.pte"):
        if "xnnpack" not in path.name:
            assert causes(judged(path, PORTABLE)) == causes(judged(path, EXECUTORCH)), path


def test_yaml_runtime_has_the_primitives():
    assert "executorch_prim::et_view.default" in {
        use.name for use in ModelCompatibilityInfo.get(MODELS / "view.pte").operators
    }
    assert judged(MODELS / "view.pte", PORTABLE)


KEYED = """\
- op: add.out
  type_alias: {{T0: [{}]}}
  dim_order_alias: {{D0: [{}]}}
  kernels:
    - arg_meta: {{self: [T0, D0], other: [T0, D0], out: [T0, D0], result: [T0, D0]}}
      kernel_name: mine::add_out
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (KEYED.format("Double, Float", "0, 1, 2, 3"), []),
        (KEYED.format("Double", "0, 1, 2, 3"), [("missing-kernel", "aten::add.out")]),
        (KEYED.format("Float", "0, 2, 3, 1"), [("missing-kernel", "aten::add.out")]),
        (KEYED.format("Double", "0, 1") + "    - {arg_meta: null, kernel_name: mine::any_add_out}\n", []),
    ],
)
def test_kernel_keys(write, text, expected):
    described = RuntimeCompatibilityInfo.get(write("kernels.yaml", text))
    assert causes(judged(ADD, described)) == expected
    assert causes(judged(ADD, RuntimeCompatibilityInfo.from_json(described.to_json()))) == expected


def test_custom_ops_yaml_adds_to_functions_yaml(cli, write):
    model = write("custom.pte", replaced(ADD, b"aten::add", b"mine::add"))
    custom = "- func: mine::add.out(Tensor a, Tensor b, Scalar alpha{}, *, Tensor(a!) out) -> Tensor(a!)\n"
    assert cli("check", model, "--runtime", PORTABLE).status == 1
    assert cli("check", model, "--runtime", PORTABLE, "--with", write("custom_ops.yaml", custom.format(""))).status == 0
    grown = cli("check", model, "--runtime", PORTABLE, "--with", write("custom_ops.yaml", custom.format(", int n=1")))
    assert grown.status == 1 and "too-few-args" in grown.out


@pytest.mark.filterwarnings("ignore")
def test_selective_build_that_executorch_generates(tmp_path):
    from executorch.codegen.tools.gen_oplist import gen_oplist

    selection = tmp_path / "selected_operators.yaml"
    gen_oplist(str(selection), model_file_path=str(MODELS / "concatenate.pte"))
    built = RuntimeCompatibilityInfo.get(selection)
    assert causes(judged(MODELS / "concatenate.pte", built)) == []
    assert causes(judged(ADD, built)) == [("missing-operator", "aten::add.out")]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("operators: {aten::add.out: {}}\net_kernel_metadata: {aten::add.out: [default]}", "compatible"),
        ("operators: {aten::add: {include_all_overloads: true}}", "compatible"),
        ("include_all_operators: true\noperators: {}", "compatible"),
        ('operators: {aten::add.out: {}}\net_kernel_metadata: {aten::add.out: ["v1/7;0|7;0|7;0|7;0"]}', "unknown"),
        ("operators: {aten::mul.out: {}}", "incompatible"),
    ],
)
def test_selective_builds(write, text, verdict):
    assert judged(ADD, RuntimeCompatibilityInfo.get(write("selected_operators.yaml", text))).verdict == verdict


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (KEYED.format("Real", "0"), ":1: the kernels of `aten::add.out` are malformed"),
        ("- op: add.out\n- kernels: []\n", "neither `op:` nor `func:`"),
        ("operators: [aten::add.out]", "must be mappings"),
        ("operators: {}", "has no operators"),
    ],
)
def test_bad_yaml(write, text, complaint):
    with pytest.raises(InputError, match=complaint):
        RuntimeCompatibilityInfo.get(write("build.yaml", text))


def test_xnnpack_node_that_the_backend_is_too_old_for():
    from executorch.backends.xnnpack.serialization.xnnpack_graph_schema import XNodeUnion

    assert runtime("executorch@installed").runtime.executorch.xnnpack_nodes >= len(XNodeUnion.__args__)
    # ExecuTorch 0.6 knows 40 kinds, and fails on the GELU.
    assert causes(judged(MODELS / "gelu_xnnpack.pte", with_registry(xnnpack_nodes=40))) == [("missing-delegate", None)]
    assert judged(MODELS / "net_xnnpack.pte", with_registry(xnnpack_nodes=40))
    assert judged(MODELS / "net_xnnpack.pte", with_registry(xnnpack_nodes=None)).verdict == "unknown"
