import subprocess
import sys
from typing import NamedTuple

import pytest
import torch

from schemachk import ModelCompatibilityInfo
from tests.editing import PLAIN_LITE, lite_loads, with_program
from tests.saving import LITE, X, as_lite, causes, edited, judged, library, load_lite, rezipped, schemas, script


@pytest.mark.parametrize(
    ("file", "source", "cause", "stage"),
    [
        ("dead_branch_v9.ptl", "torch@2.1", ("missing-operator", "aten::rms_norm"), "load"),
        ("removed.ptl", "torch@2.13", ("missing-operator", "aten::symeig"), "load"),
        ("grouped_attention.ptl", "torch@2.1", ("too-many-args", "aten::scaled_dot_product_attention"), "call"),
        ("attention_v5.ptl", "torch@2.1", ("too-many-args", "aten::scaled_dot_product_attention"), "call"),
        ("padding_v5.ptl", "torch@2.13", ("too-few-args", "aten::pad_sequence"), "call"),
        ("default_added.ptl", "torch@1.13", ("no-default", "aten::var.correction"), "call"),
        ("type_widened.ptl", "torch@1.13", ("argument-type", "aten::var.correction"), "call"),
    ],
)
def test_names_the_cause_and_the_stage(file, source, cause, stage):
    result = judged(LITE / file, source)
    assert (causes(result), result.findings[0].fails_at, result.findings[0].methods) == ([cause], stage, ("forward",))


def test_names_only_the_method_that_fails():
    (finding,) = judged(LITE / "two_methods.ptl", "torch@2.0").findings
    assert (finding.rule, finding.methods, finding.fails_at) == ("too-many-args", ("attend",), "call")


@pytest.mark.parametrize("version", [*range(2, 12), 200])
def test_bytecode_versions_as_torch_loads_them(version):
    model = with_program(version=version)
    assert causes(judged(model)).count(("bytecode-version", None)) == (not lite_loads(model))


@pytest.mark.parametrize("version", [0, 1, 10, 11])
def test_operator_versions_as_torch_loads_them(version):
    model = rezipped(PLAIN_LITE, "version", lambda _: f"{version}\n")
    assert causes(judged(model)) == ([] if lite_loads(model) else [("operator-version", None)])


def test_unreadable_bytecode_on_a_runtime_that_may_load_it_is_unknown():
    newer = edited("torch@2.13", loaders={"lite-zip": {"bytecode_version": {"lowest": 4, "highest": 10}}})
    result = judged(with_program(version=10), newer)
    assert (result.verdict, causes(result)) == ("unknown", [("model-not-read", None)])


STATS = "__torch__.m.Stats[NamedTuple, [[low, Tensor],[high, Tensor]]]"


@pytest.mark.parametrize(
    ("types", "signature", "rule"),
    [
        (("Dict[str, List[Optional[int]]]", "Tuple[Tensor, float]"), ("Optional[Device]",), None),
        ((STATS, "List[__torch__.m.Stats]"), (), None),
        (("List[__torch__.m.Stats]", STATS), (), "undefined-type"),
        ((STATS,), ("Optional[__torch__.m.Stats]",), "undefined-type"),
        (("Tuple[()]",), (), "unsupported-type"),
        ((), ("Tuple[()]",), "unsupported-type"),
        (("Future[int]",), (), "unsupported-type"),
    ],
)
def test_types_as_torch_loads_them(types, signature, rule):
    model = with_program(types, signature)
    assert lite_loads(model) == (rule is None)
    assert causes(judged(model)) == ([(rule, None)] if rule else [])


class Stats(NamedTuple):
    low: torch.Tensor
    high: torch.Tensor


class Summarising(torch.nn.Module):
    def forward(self, x) -> list[Stats]:
        first = Stats(x.min(), x.max())
        return [first, first]


def test_nested_named_tuple_in_a_signature_saves_and_does_not_load():
    model = as_lite(torch.jit.script(Summarising()))
    assert not lite_loads(model)
    assert causes(judged(model)) == [("undefined-type", None)]


def test_union_in_the_type_table_crashes_the_loader(write):
    path = write("union.ptl", with_program(("Union[int, str]",)))
    command = [sys.executable, "-c", "import sys, torch; torch._C._load_for_lite_interpreter(sys.argv[1], None)", path]
    assert subprocess.run(command, capture_output=True).returncode != 0
    assert causes(judged(path)) == [("unsupported-type", None)]


OLD = "lite_demo::mix(Tensor x, int by, int times=2) -> Tensor"
BODY = """
def forward(self, x):
    for _ in range(2):
        x = torch.ops.lite_demo.mix(x, 3).relu() if x.dim() > 0 else x
    return x
"""


@pytest.mark.parametrize("version", [4, 5, 6, 8, 9])
@pytest.mark.parametrize(
    "new",
    [
        OLD,
        "lite_demo::mix(Tensor x, int by, int times=2, bool clamp=False) -> Tensor",
        "lite_demo::mix(Tensor x, int by, int times) -> Tensor",
        "lite_demo::mix(Tensor x, int by) -> Tensor",
        "lite_demo::mix(Tensor x, str by, int times=2) -> Tensor",
    ],
)
def test_changed_operator_within_control_flow(version, new):
    """A kernel that checks what it is handed shows whether the stack was right."""
    with library(OLD, lambda x, by, times=2: x):
        model = as_lite(script(BODY), version)
    passed = 3 if version <= 5 else 2
    arguments = torch._C.parse_schema(new).arguments
    is_sound = "str" not in new and len(arguments) >= passed
    is_sound &= all(version > 5 and argument.has_default_value() for argument in arguments[passed:])
    if is_sound:  # a shifted stack can crash the process, so only sound calls are run
        with library(new, lambda x, by, *rest: x + by):
            assert torch.equal(load_lite(model).forward((X,)), X + 3 + 3)
    assert judged(model, adding=[new]).verdict == ("compatible" if is_sound else "incompatible")


def test_absent_namespace_is_told_from_absent_operator():
    with library(OLD, lambda x, by, times=2: x):
        model = as_lite(script(BODY))
    assert "has no `lite_demo::` operators" in judged(model).findings[0].message
    assert judged(model, adding=["lite_demo::other() -> ()"]).findings[0].message == "this operator is missing"


def test_upgrader_needs_every_argument():
    model = as_lite(script("def forward(self, x):\n    return torch.linspace(0, 1, 5)\n"))
    assert judged(model).verdict == "compatible"
    assert causes(judged(rezipped(model, "version", lambda _: "7\n"))) == [("upgrader-arity", "aten::linspace")]


def test_bare_list_proves_failure_but_never_success():
    names = [use.name for use in ModelCompatibilityInfo.get(PLAIN_LITE).operators]
    assert names == ["aten::scaled_dot_product_attention"]
    assert judged(PLAIN_LITE, schemas(f"{names[0]}(Tensor q, Tensor k, Tensor v) -> Tensor")).verdict == "unknown"
    assert judged(PLAIN_LITE, schemas("aten::relu(Tensor self) -> Tensor")).verdict == "incompatible"


@pytest.mark.parametrize(("name", "stages"), [("forward", ["call"]), ("__setstate__", ["load"]), ("__getstate__", [])])
def test_the_loader_calls_setstate_and_never_getstate(name, stages):
    instructions = (("STORE", 1, 0), ("MOVE", 1, 0), ("INTERFACE_CALL", 0, 1), ("RET", 0, 0))
    result = judged(with_program(instructions=instructions, constants=("absent",), name=name))
    assert [finding.fails_at for finding in result.findings] == stages
