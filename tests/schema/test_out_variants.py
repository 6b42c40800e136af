import pytest

from schemachk import parse_schema
from schemachk.schema.dtypes import CPP_DTYPE_NAMES, DTYPE_NUMBERS
from schemachk.schema.out_variants import functional_overload, input_signature, out_arguments


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("f.any(Tensor(a!) x, *, Tensor(b!) y)", ["y"]),
        ("f.out(Tensor(a!) x, *, Tensor(b!) y)", ["y"]),
        ("f.out(Tensor(a!) y, Tensor x)", ["y"]),
        ("f.Scalar_out(Tensor(a!) y, Tensor x)", ["y"]),
        ("f_out(Tensor(a!) y, Tensor x)", ["y"]),
        ("f.layout(Tensor(a!) x)", []),
        ("f.self(Tensor(a!) x)", []),
        ("f.out(Tensor x, *, Tensor y)", []),
    ],
)
def test_out_arguments(text, names):
    assert [argument.name for argument in out_arguments(parse_schema(f"{text} -> ()"))] == names


@pytest.mark.parametrize(("overload", "functional"), [("out", ""), ("Scalar_out", "Scalar")])
def test_the_functional_overload(overload, functional):
    assert functional_overload(parse_schema(f"f.{overload}() -> ()")) == functional


@pytest.mark.parametrize(
    ("arguments", "matches"),
    [
        ("Tensor(a) x, int n=1", True),
        ("Tensor x, int n=1, *, ScalarType? dtype=None", True),
        ("Tensor x, int n=1, ScalarType? dtype=None", False),
        ("Tensor x, int n=1, *, bool fast=False", False),
        ("Tensor x, int n=2", False),
    ],
)
def test_matching_inputs(arguments, matches):
    out = parse_schema("f.out(Tensor x, int n=1, *, Tensor(a!) out) -> ()")
    assert (input_signature(parse_schema(f"f({arguments}) -> Tensor")) == input_signature(out)) == matches


def test_cpp_and_python_names_of_a_dtype_share_their_number():
    assert [CPP_DTYPE_NAMES[DTYPE_NUMBERS[name]] for name in ("uint8", "long", "uint64")] == ["Byte", "Long", "UInt64"]
