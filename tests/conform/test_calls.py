"""The calls that are generated are what their recipes say, and fit their schemas."""

from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from schemachk.conform.contract.novelty import Novelty
from schemachk.conform.inputs.initial import DTYPES
from schemachk.conform.inputs.search import InputSearch
from schemachk.conform.inputs.shrink import shrink
from schemachk.conform.inputs.variations import FILLS
from schemachk.conform.run.replies import read_operator
from schemachk.domain.kernels.observations import RaisedError
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipe_source import source_items
from schemachk.domain.kernels.recipes import CONTIGUOUS, LAYOUTS, CallRecipe, TensorRecipe
from schemachk.probe.kernels import registry
from schemachk.schema.parser import parse_schema


def build(arguments):
    return eval(f"{{{', '.join(source_items(arguments, 'cpu'))}}}", {"torch": torch, "device": "cpu"})


@given(
    st.builds(
        TensorRecipe,
        st.lists(st.integers(0, 3), max_size=5).map(tuple),
        st.sampled_from(DTYPES),
        st.sampled_from((*FILLS, "sentinel", "ramp", "diagonal")),
        st.sampled_from((CONTIGUOUS, *LAYOUTS)),
        st.just((0, 1)),
        st.none(),
        is_sorted=st.just(False),
        elements_shape=st.none(),
        strides=st.just(()),
        offset=st.just(0),
        total=st.none(),
        storage=st.none(),
        same_as=st.none(),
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
    search = InputSearch(read_operator(registry.describe(name)), Random(0), 300)
    for number in range(300):
        (call,) = search.propose(1)
        # Raises unless torch's own binding accepts the names and types.
        assert torch._C._check_schema_allow_fake_script_object(registry.find(name)._schema, **build(call.arguments))
        if number % 2:
            search.accepted(call, True)
        else:
            search.refused(call, RaisedError("ValueError", f"wants {number % 7} of 'long'"), ())


@pytest.mark.parametrize(
    ("name", "functional"),
    [
        ("aten::add.out", "aten::add.Tensor"),
        ("aten::add_.Scalar", "aten::add.Scalar"),
        ("aten::__iand__.Tensor", "aten::__and__.Tensor"),
        ("aten::max.dim_max", "aten::max.dim"),
        ("aten::__and__.Tensor", None),
        ("aten::arange.out", None),
    ],
)
def test_the_functional_operator_of_a_variant(name, functional):
    found = read_operator(registry.describe(name)).functional
    assert (found and found.name) == functional


def test_shrinking_keeps_only_what_the_defect_needs():
    operator = OperatorUnderTest(parse_schema("a::b(Tensor x, Tensor[] ys, int n=1, bool flag=False) -> Tensor"))
    big = TensorRecipe((7, 9, 5), "float64", "nan", "offset")
    start = CallRecipe({"x": big, "ys": [big] * 3, "n": 7, "flag": True})

    def shows_defect(call):
        tensors = call.tensors().values()
        return call.arguments.get("flag") and len({t.shape for t in tensors}) == 1 and call.arguments["x"].size > 1

    assert shrink(operator, start, Novelty([]), shows_defect, 60).arguments == {
        "x": TensorRecipe((2,)),
        "ys": [TensorRecipe((2,))],
        "flag": True,
    }


def test_refusals_that_differ_only_in_numbers_count_as_one():
    search = InputSearch(OperatorUnderTest(parse_schema("a::b(Tensor x) -> Tensor")), Random(0), 10)
    for call, size in zip(search.propose(3), (2, 3, 5), strict=True):
        search.refused(call, RaisedError("ValueError", f"size {size} is odd"), ())
    search.refused(call, RaisedError("AssertionError"), ["assert x.is_cuda"])
    assert (search.obstacles.total, search.obstacles.first()) == (4, "ValueError: size 2 is odd")
    wordings = {search.obstacles.choose().wording for _ in range(50)}
    assert wordings == {"ValueError: size 2 is odd", "AssertionError at `assert x.is_cuda`"}


@pytest.mark.parametrize(("strides", "offset"), [((1, 2), 0), ((5, 1), 3), ((0, 1), 0), ((1, 1), 0), ((3, 1), 0)])
def test_exact_strides_are_kept(strides, offset):
    expected = torch.arange(20.0).as_strided((2, 3), strides, offset)
    recipe = TensorRecipe((2, 3), elements=f"torch.tensor({expected.tolist()})").with_strides(strides, offset)
    tensor = build({"x": recipe})["x"]
    assert (tensor.stride(), tensor.storage_offset(), tensor.tolist()) == (strides, offset, expected.tolist())


def test_a_resized_example_keeps_its_axis_order_and_its_kind_of_values():
    boxes = TensorRecipe((2, 2), elements="torch.tensor([[1., 2.], [3., 4.]])").with_strides((1, 2))
    offsets = TensorRecipe((3,), "int64", "unit", span=(0, 6), elements="torch.tensor([0, 1, 6])", is_sorted=True)
    built = build({"boxes": boxes.shaped((3, 2)), "offsets": offsets.shaped((4,))})
    assert (built["boxes"].tolist(), built["boxes"].stride()) == ([[1, 2], [3, 4], [1, 2]], (1, 3))
    assert built["offsets"].tolist() == [0, 2, 4, 6]


def test_arguments_can_share_memory():
    x, half = TensorRecipe((2,)), TensorRecipe((2,), storage=0)
    again = x._replace(same_as="x")
    halves = [half.with_strides((1,)), half.with_strides((1,), 2)]
    built = build({"x": x, "y": again, "resized": again.shaped((3,)), "halves": halves})
    assert built["y"] is built["x"] and built["resized"].shape == (3,)
    assert built["halves"][1].data_ptr() - built["halves"][0].data_ptr() == 8
