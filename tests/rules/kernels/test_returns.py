import pytest

from schemachk.domain.kernels.observations import RaisedError, Refused
from schemachk.domain.kernels.values import ScalarInfo
from tests.rules.kernels.trials import (
    NONE,
    argument,
    fake_raises,
    messages,
    only_defect,
    returned,
    rule_ids,
    several,
    tensor,
)

A, B, C = (tensor(storage=number) for number in range(3))
FLOAT = ScalarInfo("float")


def returning(types):
    return f"lib::op(Tensor x) -> {types}"


@pytest.mark.parametrize(
    ("types", "results", "message", "check"),
    [
        ("Tensor", NONE, "gives None for the result, and the schema declares Tensor", "(result, torch.Tensor)"),
        ("Tensor?", FLOAT, "gives float for the result, and the schema declares Tensor", "(result, torch.Tensor)"),
        ("Tensor?", several(A), "gives list for the result, and the schema declares Tensor", "(result, torch.Tensor)"),
        ("Tensor[]", A, "gives Tensor for the result, and the schema declares a list", "(result, (list, tuple))"),
        ("Tensor[]", several(A, NONE), "gives None for result[1], and the schema declares Tensor", "(result[1], "),
        ("(Tensor, Tensor)", several(NONE, A), "gives None for result[0], and the schema declares Tensor", "result[0]"),
        ("(Tensor, Tensor)", A, "returns 1 value, and the schema declares 2", "len(result) == 2"),
        ("(Tensor, Tensor)", several(A, B, C), "returns 3 values, and the schema declares 2", "len(result) == 2"),
    ],
)
def test_a_result_of_another_type(types, results, message, check):
    assert messages(returned(results), returning(types)) == [("return-type", f"the kernel {message}")]
    assert check in only_defect(returned(results), returning(types)).script


@pytest.mark.parametrize(
    ("types", "results"),
    [("Tensor?", NONE), ("Tensor?[]", several(A, NONE)), ("(Tensor, float)", several(A, FLOAT)), ("()", NONE)],
)
def test_a_result_of_the_declared_type(types, results):
    assert messages(returned(results), returning(types)) == []


@pytest.mark.parametrize(
    ("types", "results", "expected"),
    [
        ("(Tensor, Tensor)", several(A, NONE), []),
        ("Tensor[]", several(A, NONE), []),
        ("Tensor[]", several(A, FLOAT), ["return-type"]),
        ("Tensor[]", several(A, ScalarInfo("Dict")), ["return-type"]),
        ("Tensor", NONE, ["return-type"]),
    ],
)
def test_a_compiled_kernel_may_leave_one_of_several_results_undefined(types, results, expected):
    assert rule_ids(returned(results), returning(types), is_compiled=True) == expected


def test_the_fake_kernel_is_checked_too():
    message = "the fake kernel gives float for the result, and the schema declares Tensor"
    assert messages(returned(fake=FLOAT)) == [("return-type", message)]


def test_the_kernels_must_agree_on_an_optional_result():
    message = "the type of the result is Tensor, and the fake's is None"
    assert messages(returned(fake=NONE), returning("Tensor?")) == [("return-type", message)]


def test_what_a_fake_kernel_returns_is_ignored_if_the_schema_returns_nothing():
    assert messages(returned(NONE, fake=A), returning("()")) == []


def test_a_wrong_type_hides_other_defects_of_the_result_but_not_a_write():
    seen = returned(NONE, fake=fake_raises("TypeError"), inputs={"x": argument(is_written=True)})
    assert sorted(rule_ids(seen)) == ["return-type", "undeclared-mutation"]


@pytest.mark.parametrize(
    ("text", "is_from_dispatcher", "expected"),
    [
        ("Unable to cast 1.5 to Tensor", True, [("return-type", "the kernel returns something that is not `Tensor`")]),
        ("Unable to cast 1.5 to Tensor", False, []),
        ("Expected a value of type 'int'. Unable to cast", True, []),
        ("x must be 2-D", True, []),
    ],
)
def test_a_result_that_torch_cannot_convert_looks_like_a_refusal(text, is_from_dispatcher, expected):
    assert messages(Refused(RaisedError("RuntimeError", text), (), is_from_dispatcher)) == expected
