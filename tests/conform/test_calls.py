"""The calls that are generated are what their recipes say, and fit their schemas."""

from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from schemachk.conform.drafts import DTYPES
from schemachk.conform.explore import Explorer
from schemachk.conform.operators import Operator
from schemachk.conform.recipes import CONTIGUOUS, LAYOUTS, Call, Tensor, source_items
from schemachk.conform.shrink import shrink
from schemachk.conform.sweep import FILLS
from schemachk.probe.kernels import registry
from schemachk.schema.parser import parse_schema


def build(arguments):
    return eval(f"{{{', '.join(source_items(arguments, 'cpu'))}}}", {"torch": torch, "device": "cpu"})


@given(
    st.builds(
        Tensor,
        st.lists(st.integers(0, 3), max_size=5).map(tuple),
        st.sampled_from(DTYPES),
        st.sampled_from((*FILLS, "sentinel", "ramp", "diagonal")),
        st.sampled_from((CONTIGUOUS, *LAYOUTS)),
        st.just((0, 1)),
        st.none(),
    )
)
def test_a_tensor_is_what_its_recipe_says(recipe):
    tensor = build({"x": recipe})["x"]
    assert (tuple(tensor.shape), tensor.dtype) == (recipe.shape, getattr(torch, recipe.dtype))
    assert (tensor.is_contiguous() and not tensor.storage_offset()) == (recipe.actual_layout == CONTIGUOUS)
    if recipe.actual_layout == "channels-last":
        assert tensor.is_contiguous(memory_format=torch.channels_last if tensor.dim() == 4 else torch.channels_last_3d)


@pytest.mark.parametrize("name", ["aten::convolution", "aten::index_put", "aten::div.Scalar_mode", "aten::to.device"])
def test_every_call_binds_to_the_schema(name):
    explorer = Explorer(Operator.described(registry.describe(name), ()), Random(0), 300)
    for number in range(300):
        (call,) = explorer.propose(1)
        # Raises unless torch's own binding accepts the names and types.
        assert torch._C._check_schema_allow_fake_script_object(registry.find(name)._schema, **build(call.arguments))
        explorer.accepted(call, True) if number % 2 else explorer.refused(call, f"wants {number % 7} of 'long'", ())


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("aten::add.out", "aten::add.Tensor"),
        ("aten::add_.Scalar", "aten::add.Scalar"),
        ("aten::__iand__.Tensor", "aten::__and__.Tensor"),
        ("aten::max.dim_max", "aten::max.dim"),
        ("aten::__and__.Tensor", None),
        ("aten::arange.out", None),
    ],
)
def test_twins(name, twin):
    found = Operator.described(registry.describe(name), ()).twin
    assert (found and found.name) == twin


def test_shrinking_keeps_only_what_the_defect_needs():
    operator = Operator(parse_schema("a::b(Tensor x, Tensor[] ys, int n=1, bool flag=False) -> Tensor"))
    big = Tensor((7, 9, 5), "float64", "nan", "offset")
    start = Call({"x": big, "ys": [big] * 3, "n": 7, "flag": True})

    def shows_defect(call):
        tensors = call.tensors().values()
        return call.arguments.get("flag") and len({t.shape for t in tensors}) == 1 and call.arguments["x"].size > 1

    assert shrink(operator, start, shows_defect, 60).arguments == {
        "x": Tensor((2,)),
        "ys": [Tensor((2,))],
        "flag": True,
    }


def test_refusals_that_differ_only_in_numbers_count_as_one():
    explorer = Explorer(Operator(parse_schema("a::b(Tensor x) -> Tensor")), Random(0), 10)
    for call, size in zip(explorer.propose(3), (2, 3, 5), strict=True):
        explorer.refused(call, f"ValueError: size {size} is odd", ())
    explorer.refused(call, "AssertionError", ["assert x.is_cuda"])
    assert explorer.refusals == {"ValueError: size 2 is odd": 3, "AssertionError at `assert x.is_cuda`": 1}
