"""What an exported program holds besides operators, against really loading and running it."""

import collections
import enum
import io

import pytest
import torch
from torch.utils import _pytree

from schemachk import ModelCompatibilityInfo
from tests.editing import NET, first_node, with_json
from tests.saving import Calling, X, as_export, causes, judged, library, rezipped, run_export

pytestmark = pytest.mark.filterwarnings("ignore")

Pair = collections.namedtuple("Pair", "low high")
_pytree._register_namedtuple(Pair, serialized_type_name="shop.Pair")
Mode = enum.Enum("Mode", "FAST", module=__name__)


def really_runs(data):
    try:
        run_export(data)
    except Exception:
        return False
    return True


def with_dynamic_rows(function):
    buffer = io.BytesIO()
    torch.export.save(
        torch.export.export(Calling(function), (X,), dynamic_shapes=({2: torch.export.Dim.AUTO},)), buffer
    )
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("function", "runs"),
    [
        (lambda x: x.new_ones((x.shape[2] + 3) & -4), False),
        (lambda x: x.new_ones((x.shape[2] + 3) // 4 * 4), True),
        (lambda x: x * (x.shape[2] & 3), True),
    ],
)
def test_functions_of_a_dynamic_size(function, runs):
    model = with_dynamic_rows(function)
    assert (really_runs(model), judged(model).verdict) == (runs, "compatible" if runs else "incompatible")


def test_inputs_have_their_dtype_shape_and_device():
    requirements = ModelCompatibilityInfo.get(with_dynamic_rows(lambda x: x.half())).requirements
    ((method, name, type_, dtype, shape, device, _),) = requirements.inputs
    assert (method, name, type_, dtype, device) == ("forward", "x", "Tensor", "float32", "cpu")
    assert (shape[:2], shape[2][0], shape[3]) == ((1, 1), "s", 4)
    assert (requirements.dtypes, requirements.devices) == (("float16", "float32"), ("cpu",))


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: Pair(x, x + 1), "shop.Pair"),
        (lambda x: {Mode.FAST: x + 1}, f"{__name__}.Mode"),
        (lambda x: collections.defaultdict(Calling, a=x + 1), "real_models.Calling"),
        (lambda x: collections.defaultdict(list, a=x + 1), None),
    ],
)
def test_containers_of_the_users_own(function, name):
    assert ModelCompatibilityInfo.get(as_export(function)).requirements.python_types == ((name,) if name else ())


VALUES = [
    ({"as_int": 3}, 3),
    ({"as_sym_int": {"as_int": 3}}, 3),
    ({"as_float": 0.5}, 0.5),
    ({"as_bool": True}, True),
    ({"as_ints": [3, 4]}, [3, 4]),
    ({"as_strings": ["a"]}, ["a"]),
    ({"as_device": {"type": "cpu", "index": None}}, torch.device("cpu")),
    ({"as_scalar_type": 6}, torch.float16),
]


@pytest.mark.parametrize(
    "declared", ["Tensor", "Tensor?", "int", "SymInt", "float", "Scalar", "str", "int[2]", "SymInt[2]", "Device"]
)
def test_saved_argument_against_the_type_that_the_runtime_declares(declared):
    schema = f"lab::step(Tensor x, {declared} by) -> Tensor"
    for saved, value in VALUES:

        def call_step(program, saved=saved):
            node = first_node(program)
            node["target"] = "torch.ops.lab.step.default"
            node["inputs"] = [{**node["inputs"][0], "name": "x"}, {"name": "by", "arg": saved, "kind": 1}]

        with library(schema, lambda x, by: x):
            try:
                torch.ops.lab.step(X, value)
                expected = []
            except RuntimeError:
                expected = [("argument-type", "lab::step")]
        assert causes(judged(with_json(NET, call_step), adding=[schema])) == expected, value


def test_a_class_that_only_the_example_inputs_name():
    buffer = io.BytesIO()
    torch.save((({Mode.FAST: X},), {}), buffer)
    model = rezipped(NET, "sample_inputs/model.pt", lambda _: buffer.getvalue())
    assert causes(judged(model)) == [("python-type-unknown", None)]
