import pytest

from schemachk.domain.kernels.observations import FakeReturned, RaisedError, Refused
from schemachk.rules.kernels.judge import find_unshown_claims
from tests.rules.kernels.trials import NONE, X, argument, messages, only_defect, returned, rule_ids, several, tensor

IN_PLACE = "lib::op(Tensor(a!) x) -> Tensor(a!)"
VIEW = "lib::op(Tensor(a) x) -> Tensor(a)"
EXEMPT = ["maybe_aliasing_or_mutating"]
# An equal number that is another object, as one from JSON is.
VIEW_OF_X = tensor(storage=int(str(X.storage)))


@pytest.mark.parametrize(
    ("changed", "action", "check"),
    [
        (argument(is_written=True), "writes to `x`", 'assert_close(args["x"].cpu(), inputs()["x"].cpu()'),
        (argument(after=X._replace(shape=(6,))), "changes the shape of `x` from [2, 3] to [6]", 'args["x"].shape'),
        (argument(after=X._replace(shape=(1,))), "changes the shape of `x` from [2, 3] to [1]", 'args["x"].shape'),
        (argument(after=X._replace(stride=(1, 2))), "changes the stride of `x` from [3, 1] to [1, 2]", ".stride()"),
    ],
)
def test_a_change_to_an_argument_must_be_declared(changed, action, check):
    seen = returned(inputs={"y": argument(tensor(storage=7)), "x": changed})
    schema = "lib::op(Tensor y, Tensor x) -> Tensor"
    message = f"the kernel {action}, which is not declared as written"
    assert messages(seen, schema) == [("undeclared-mutation", message)]
    assert check in only_defect(seen, schema).script
    assert messages(seen, "lib::op(Tensor y, Tensor(a!) x) -> Tensor") == []
    assert messages(seen, schema, tags=EXEMPT) == []


@pytest.mark.parametrize(
    "schema", ["lib::op(Tensor x) -> Tensor", "lib::op(Tensor(a) x) -> Tensor", "lib::op(Tensor x) -> Tensor(a)"]
)
def test_a_view_must_be_declared_on_both_sides(schema):
    message = "the result of the kernel shares memory with `x`, which the schema does not declare"
    assert messages(returned(VIEW_OF_X), schema) == [("undeclared-alias", message)]
    assert 'assert not torch._C._is_alias_of(result, args["x"])' in only_defect(returned(VIEW_OF_X), schema).script


def test_results_that_share_nothing_or_declare_it():
    assert messages(returned(VIEW_OF_X), VIEW) == []
    assert messages(returned(VIEW_OF_X), tags=EXEMPT) == []
    assert messages(returned(tensor(storage=X.storage + 1))) == []
    sparse = tensor(storage=None)
    assert messages(returned(sparse, inputs={"x": argument(sparse)})) == []


def test_the_fake_kernel_must_not_return_its_argument():
    defect = only_defect(returned(fake=FakeReturned({"x": X}, {"": X})))
    assert defect.message.startswith("the result of the fake kernel shares memory with `x`")
    assert '_is_alias_of(fake, fake_args["x"])' in defect.script


def test_two_results_that_share_memory():
    parts = [tensor(storage=storage) for storage in (None, 1000, 5, int("1000"))]
    seen = returned(several(*parts), fake=several(*(tensor(storage=number) for number in range(4))))
    message = "result[3] of the kernel shares memory with result[1], which the schema does not declare"
    assert messages(seen, "lib::op(Tensor x) -> Tensor[]") == [("undeclared-alias", message)]
    assert messages(returned(several(X, X)), "lib::op(Tensor(a -> *) x) -> Tensor(a)[]") == []


def test_custom_op_notices_an_alias_itself():
    assert rule_ids(Refused(RaisedError("RuntimeError", "The output may not alias any inputs"))) == ["undeclared-alias"]


def test_every_call_must_return_the_written_argument():
    message = "the result is not `x`, which `Tensor(a!)` says that it is"
    assert messages(returned(), IN_PLACE) == [("false-alias", message)]
    assert 'assert torch._C._is_alias_of(result, args["x"])' in only_defect(returned(), IN_PLACE).script
    assert messages(returned(VIEW_OF_X), IN_PLACE) == []
    assert messages(returned(), IN_PLACE, judge=find_unshown_claims) == []


def test_only_some_call_must_return_a_view():
    message = "the result never shares memory with `x`, though `Tensor(a)` says it may"
    assert messages(returned(), VIEW) == []
    assert messages(returned(), VIEW, judge=find_unshown_claims) == [("false-alias", message)]
    assert messages(returned(VIEW_OF_X), VIEW, judge=find_unshown_claims) == []


def test_the_result_must_be_the_argument_with_the_same_annotation():
    inputs = {"x": argument(), "y": argument(tensor(storage=7))}
    schema = "lib::op(Tensor(a!) x, Tensor(b!) y) -> (Tensor, Tensor(c!), Tensor(b!))"
    message = "result[2] is not `y`, which `Tensor(b!)` says that it is"
    assert messages(returned(several(tensor(), tensor(storage=8), X), inputs=inputs), schema) == [
        ("false-alias", message)
    ]


def test_a_wildcard_may_be_any_result():
    assert rule_ids(returned(), "lib::op(Tensor(a -> *) x) -> Tensor(b)", judge=find_unshown_claims) == ["false-alias"]


def test_memory_that_cannot_be_compared_proves_nothing():
    assert messages(returned(tensor(storage=None)), IN_PLACE) == []
    assert messages(returned(inputs={"x": argument(tensor(storage=None))}), IN_PLACE) == []
    assert messages(returned(NONE, inputs={}), "lib::op(Tensor(a!)? x) -> Tensor(a!)?") == []
