"""The facts in a finding: when the model fails, and which value, key or release it names."""

import io

import pytest
import torch

from schemachk.rules.models.findings import shortened
from tests.editing import ADD, DELEGATED, NEWEST_NODE, OTHER_BACKEND, with_registry
from tests.saving import MODELS, X, as_export, judged, library

pytestmark = pytest.mark.filterwarnings("ignore")


def finding(result, rule):
    (found,) = [finding for finding in result.findings if finding.rule == rule]
    return found


def stage_that_fails(model):
    try:
        program = torch.export.load(io.BytesIO(model))
    except Exception:
        return "load"
    with pytest.raises(RuntimeError):
        program.module()(X)
    return "call"


@pytest.mark.parametrize(("added", "stage"), [("int n", "load"), ("*, int n", "call")])
def test_a_new_required_argument_fails_an_export_when_torch_does(added, stage):
    with library("stage_demo::f(Tensor x) -> Tensor", lambda x: x.clone()):
        model = as_export(lambda x: torch.ops.stage_demo.f(x))
    schema = f"stage_demo::f(Tensor x, {added}) -> Tensor"
    with library(schema, lambda x, n: x.clone()):
        assert stage_that_fails(model) == stage
    assert finding(judged(model, adding=[schema]), "no-default").fails_at == stage


def test_a_refused_field_names_the_release_that_saved_it():
    result = judged(MODELS / "net_2.7.pt2", "torch@2.6")
    assert "saved by torch 2.7" in finding(result, "unsupported-field").message


@pytest.mark.parametrize(("keys", "has_more"), [(3, False), (4, True)])
def test_a_selective_build_shows_its_first_keys(keys, has_more):
    selected = [f"v1/{dtype};0" for dtype in range(keys)]
    result = judged(ADD, with_registry(selected_keys={"aten::add.out": selected}))
    assert ("and more" in finding(result, "missing-kernel").message) == has_more


def test_only_xnnpack_is_refused_for_a_new_xnnpack_node():
    runtime = with_registry(backends={"XnnpackBackend": True, "AnotherBackend": True}, xnnpack_nodes=NEWEST_NODE - 1)
    assert judged(DELEGATED, runtime).verdict == "incompatible"
    assert judged(OTHER_BACKEND, runtime).verdict != "incompatible"


def test_only_long_text_from_a_model_is_cut():
    assert shortened("a" * 500) == "a" * 500
    assert shortened("a" * 501) == "a" * 500 + "..."
