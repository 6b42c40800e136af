import io

import pytest
import torch

from schemachk import ModelCompatibilityInfo
from tests.editing import export_outcome, first_node, with_json
from tests.saving import MODELS, X, as_export, causes, edited, judged, library, rezipped, runtime

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def added():
    return as_export(lambda x: torch.add(x, x, alpha=2))


EDITS = {
    "nothing": (lambda program: None, "same", []),
    "later minor": (lambda program: program["schema_version"].update(minor=90), "same", []),
    "other opset": (lambda program: program["opset_version"].update(aten=11), "same", []),
    "unknown field": (lambda program: program.update(novel=1), "same", []),
    "inputs reversed": (lambda program: first_node(program)["inputs"].reverse(), "same", []),
    "earlier major": (lambda program: program["schema_version"].update(major=7), "raises", ["schema-version"]),
    "later major": (lambda p: p["schema_version"].update(major=9), "raises", ["schema-version", "model-not-read"]),
    "absent field": (lambda program: program.pop("range_constraints"), "raises", ["unsupported-field"]),
    "unknown kind": (lambda p: first_node(p)["inputs"][2].update(arg={"as_novel": 2}), "raises", ["unsupported-field"]),
    "wrong type": (lambda p: first_node(p)["inputs"][2].update(arg={"as_string": "2"}), "raises", ["argument-type"]),
    "optional renamed": (lambda p: first_node(p)["inputs"][2].update(name="novel"), "differs", ["argument-dropped"]),
    "required renamed": (
        lambda p: first_node(p)["inputs"][1].update(name="y"),
        "raises",
        ["argument-dropped", "no-default"],
    ),
    "keyword by position": (lambda p: first_node(p)["inputs"][2].update(kind=1), "raises", ["too-many-args"]),
    "unknown overload": (
        lambda p: first_node(p).update(target="torch.ops.aten.add.novel"),
        "raises",
        ["missing-operator"],
    ),
    "unknown wrapper": (
        lambda p: first_node(p).update(target="torch.ops.higher_order.no"),
        "raises",
        ["missing-higher-order"],
    ),
    "unknown dialect": (lambda program: program.update(verifiers=["NOVEL"]), "raises", ["missing-loader"]),
}


@pytest.mark.parametrize("name", EDITS)
def test_edits_as_torch_takes_them(added, name):
    edit, really, rules = EDITS[name]
    model = with_json(added, edit)
    assert export_outcome(model, X + 2 * X) == really
    assert [finding.rule for finding in judged(model).findings] == rules


def test_archive_version(added):
    model = rezipped(added, "archive_version", lambda _: "1")
    assert export_outcome(model, X) == "raises"
    assert judged(model).findings[0].rule == "archive-version"


def test_unreadable_schema_on_a_runtime_that_may_load_it_is_unknown(added):
    newer = edited("torch@2.13", loaders={"export-raw": {"schema_version": {"lowest": 9, "highest": 9}}})
    result = judged(with_json(added, lambda program: program["schema_version"].update(major=9)), newer)
    assert (result.verdict, causes(result)) == ("unknown", [("model-not-read", None)])


OLD = "export_demo::scale(Tensor x, float factor=2., *, bool clamp=False) -> Tensor"


def scale(x, factor=2.0, *, clamp=False):
    return (x * factor).clamp(max=1) if clamp else x * factor


@pytest.fixture(scope="module")
def scaled():
    with library(OLD, scale):
        return as_export(lambda x: torch.ops.export_demo.scale(x, 3.0, clamp=True))


@pytest.mark.parametrize(
    ("arguments", "kernel", "really", "rule"),
    [
        (
            "Tensor x, float factor=2., *, bool clamp=False, int more=0",
            lambda *a, more=0, **k: scale(*a, **k),
            "same",
            None,
        ),
        ("Tensor x, float factor=2., bool clamp=False", lambda x, f=2.0, c=False: scale(x, f, clamp=c), "same", None),
        ("Tensor x, float factor=2.", scale, "differs", "argument-dropped"),
        (
            "Tensor x, float shift=0., float factor=2., *, bool clamp=False",
            lambda x, shift=0.0, factor=2.0, *, clamp=False: scale(x, factor, clamp=clamp) + shift,
            "differs",
            "argument-shifted",
        ),
        ("Tensor x, *, float factor=2., bool clamp=False", scale, "raises", "too-many-args"),
        ("Tensor x, int factor=2, *, bool clamp=False", scale, "raises", "argument-type"),
        ("Tensor x, Tensor y, float factor=2., *, bool clamp=False", scale, "raises", "no-default"),
    ],
)
def test_changed_library_as_torch_runs_it(scaled, arguments, kernel, really, rule):
    new = f"export_demo::scale({arguments}) -> Tensor"
    with library(new, kernel):
        assert export_outcome(scaled, scale(X, 3.0, clamp=True)) == really
    assert causes(judged(scaled, adding=[new])) == ([(rule, "export_demo::scale")] if rule else [])


def test_loader_that_reads_no_kinds_passes_optional_arguments_by_name(scaled):
    def forget_kinds(program):
        for given in first_node(program)["inputs"]:
            del given["kind"]

    model = with_json(scaled, forget_kinds)
    new = "export_demo::scale(Tensor x, float shift=0., float factor=2., *, bool clamp=False) -> Tensor"
    with library(new, lambda x, shift=0.0, factor=2.0, *, clamp=False: scale(x, factor, clamp=clamp) + shift):
        assert export_outcome(model, scale(X, 3.0, clamp=True)) == "same"
    assert judged(model, adding=[new]).findings == ()


def test_mutating_operator_inside_auto_functionalized():
    schema = "export_demo::bump_(Tensor(a!) x, Tensor(b!)[] others, int by) -> ()"

    def bump(x):
        y, z = x.clone(), x.clone()
        torch.ops.export_demo.bump_(y[0], [z, x + 1], 1)
        return y + z

    with library(schema, lambda x, others, by: None):
        model = as_export(bump, functionalize=True)
        assert export_outcome(model, X + X) == "same"
    assert ModelCompatibilityInfo.get(model).requirements.higher_order == ("auto_functionalized_v2",)
    assert causes(judged(model)) == [("missing-operator", "export_demo::bump_")]
    assert judged(model, adding=[schema]).findings == ()
    renamed = judged(model, adding=[schema.replace("int by", "int step")])
    assert {rule for rule, _ in causes(renamed)} == {"no-default", "too-many-args"}


def test_operators_of_nested_graphs_are_needed():
    model = rezipped(
        (MODELS / "branch_2.13.pt2").read_bytes(), "model.json", lambda text: text.replace(b".cos.", b".no.")
    )
    assert export_outcome(model, X.sin()) == "raises"
    assert causes(judged(model)) == [("missing-operator", "aten::no")]


def test_every_cause_is_listed_at_once():
    result = judged(MODELS / "without_grad_2.13.pt2", "torch@2.5")
    assert causes(result) == [
        ("missing-loader", None),
        ("missing-higher-order", "higher_order::wrap_with_set_grad_enabled"),
    ]


def test_output_type_that_a_package_must_register(added):
    model = rezipped(added, "model.json", lambda text: text.replace(b"builtins.dict", b"transformers.Output"))
    assert export_outcome(model, X) == "raises"
    assert causes(judged(model)) == [("python-type-unknown", None)]


def test_tensors_on_a_device_that_the_build_lacks(added):
    model = rezipped(added, "model.json", lambda text: text.replace(b'"cpu"', b'"cuda"'))
    build = {"package": "torch", "version": "2.13.0", "platform": "linux-x86_64", "imports": [], "libraries": []}
    assert causes(judged(model, edited("torch@2.13", build=build))) == [("device-unavailable", None)]


@pytest.mark.parametrize(("nesting", "verdict"), [(1, "incompatible"), (2, "compatible"), (None, "unknown")])
def test_module_paths_of_nested_containers(nesting, verdict):
    loader = {**runtime("torch@2.5").runtime.export._asdict(), "module_path_nesting": nesting}
    assert judged(MODELS / "nested_2.5.pt2", edited("torch@2.5", export=loader)).verdict == verdict


@pytest.mark.parametrize(("added", "stage"), [("float shift, *", "load"), ("*, float shift", "call")])
def test_a_new_required_argument_fails_at_load_unless_it_is_keyword_only(scaled, added, stage):
    new = f"export_demo::scale(Tensor x, float factor, {added}, bool clamp=False) -> Tensor"
    with library(new, lambda x, *_, **__: x):
        try:
            torch.export.load(io.BytesIO(scaled))
            really = "call"
        except Exception:
            really = "load"
    assert [(finding.rule, finding.fails_at) for finding in judged(scaled, adding=[new]).findings] == [
        ("no-default", stage)
    ]
    assert really == stage


def test_a_refused_value_with_no_name_is_called_by_its_position(scaled):
    def wrap_with_effects(program):
        node = first_node(program)
        operator = {"as_operator": node["target"]}
        values = [node["inputs"][0]["arg"], operator, *(given["arg"] for given in node["inputs"][:2])]
        node["target"] = "torch.ops.higher_order.with_effects"
        node["inputs"] = [{"name": "", "arg": value, "kind": 1} for value in values]

    result = judged(with_json(scaled, wrap_with_effects), adding=["export_demo::scale(Tensor x) -> Tensor"])
    assert ["does not take `argument 2`" in finding.message for finding in result.findings] == [True]
