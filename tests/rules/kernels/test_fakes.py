import pytest

from schemachk.domain.kernels.observations import NotTried, RaisedError
from schemachk.domain.kernels.values import DynamicSize, ScalarInfo
from schemachk.rules.kernels.fakes import fake_kernel_ran
from tests.rules.kernels.trials import fake_raises, messages, only_defect, returned, rule_ids, several, tensor, trial

COUNT = "lib::op(Tensor x) -> Scalar"


@pytest.mark.parametrize(
    ("changes", "rule", "message", "check"),
    [
        ({"shape": (2, 4)}, "meta-shape", "shape of the result is [2, 3], and the fake's is [2, 4]", "fake.shape[1]"),
        ({"shape": (1, 3), "stride": (1, 1)}, "meta-shape", "the fake's is [1, 3]", "fake.shape[0]"),
        ({"shape": (2,)}, "meta-shape", "the fake's is [2]", "result.dim() == fake.dim()"),
        ({"shape": (2, 3, 1)}, "meta-shape", "the fake's is [2, 3, 1]", "fake.dim()"),
        ({"shape": (DynamicSize("u0", 5), 4)}, "meta-shape", "the fake's is [u0, 4]", "fake.shape[1]"),
        ({"dtype": "int64"}, "meta-dtype", "dtype of the result is float32, and the fake's is int64", "fake.dtype"),
        ({"dtype": "bool"}, "meta-dtype", "the fake's is bool", "fake.dtype"),
        ({"device": "meta"}, "meta-device", "device of the result is cpu, and the fake's is meta", "fake.device.type"),
        ({"stride": (1, 1)}, "meta-stride", "stride of the result is [3, 1], and the fake's is [1, 1]", "stride()"),
        ({"stride": (4, 1)}, "meta-stride", "the fake's is [4, 1]", "fake.stride()"),
    ],
)
def test_a_fake_tensor_that_differs(changes, rule, message, check):
    seen = returned(fake=tensor(**changes))
    assert rule_ids(seen) == [rule]
    defect = only_defect(seen)
    assert defect.message.endswith(message) and check in defect.script
    assert (defect.severity, defect.is_combined) == (None, False)


def test_a_fake_on_the_cpu_for_a_result_on_another_device():
    assert rule_ids(returned(tensor(device="cuda"), fake=tensor())) == ["meta-device"]


@pytest.mark.parametrize(
    ("real", "fake"),
    [
        (tensor(shape=(1, 3)), tensor(shape=(1, 3), stride=(7, 1))),
        (tensor(shape=(0, 3)), tensor(shape=(0, 3), stride=(1, 5))),
        (tensor(), tensor(stride=(DynamicSize("u0"), 1))),
        (tensor(stride=None), tensor()),
        (tensor(), tensor(stride=None)),
        (tensor(shape=None), tensor(shape=None, stride=(1, 2))),
        (tensor(shape=(int("999"), 3), stride=(int("999"), 1)), tensor(shape=(999, 3), stride=(999, 1))),
    ],
)
def test_strides_that_do_not_matter(real, fake):
    assert messages(returned(real, fake=fake)) == []


@pytest.mark.parametrize(("length", "expected"), [(1, ["meta-shape"]), (2, []), (3, ["meta-shape"])])
def test_the_length_of_a_list(length, expected):
    parts = [tensor(storage=number) for number in range(3)]
    seen = returned(several(*parts[:2]), fake=several(*parts[:length]))
    assert rule_ids(seen, "lib::op(Tensor x) -> Tensor[]") == expected


@pytest.mark.parametrize(
    ("lowest", "highest", "end"),
    [
        (3, 3, None),
        (2, 4, None),
        (None, None, None),
        (4, None, "lower bound of 4"),
        (None, 2, "upper bound of 2"),
        (0, 0, "upper bound of 0"),
    ],
)
def test_the_bounds_of_a_size_or_a_number_that_depends_on_data(lowest, highest, end):
    size = DynamicSize("u0", lowest, highest)
    of_size = messages(returned(fake=tensor(shape=(2, size))))
    of_number = messages(returned(ScalarInfo("int", 3), fake=ScalarInfo("int", size)), COUNT)
    if end is None:
        assert of_size == of_number == []
    else:
        assert of_size == [("meta-error", f"size 1 of the result can be 3, past the fake's {end}")]
        assert of_number == [("meta-error", f"the result can be 3, past the fake's {end}")]


def test_both_ends_of_a_range_can_be_in_one_finding():
    defect = only_defect(returned(fake=tensor(shape=(DynamicSize("u0", 3), 3))))
    assert (defect.kind, defect.is_combined) == ("lower", True)
    assert "bound_sympy(fake.shape[0].node.expr)\nassert result.shape[0] in bounds" in defect.script


def test_bounds_are_not_compared_where_the_rank_differs():
    assert rule_ids(returned(fake=tensor(shape=(DynamicSize("u0", 3),)))) == ["meta-shape"]


@pytest.mark.parametrize("number", [0, 4])
def test_a_fixed_number_that_differs_is_a_warning(number):
    defect = only_defect(returned(ScalarInfo("int", 3), fake=ScalarInfo("int", number)), COUNT)
    assert (defect.message, defect.severity) == (f"the value of the result is 3, and the fake's is {number}", "warning")


@pytest.mark.parametrize(
    ("real", "fake"),
    [
        (ScalarInfo("int", int("999")), ScalarInfo("int", 999)),
        (ScalarInfo("bool", True), ScalarInfo("bool")),
        (ScalarInfo("bool", True), ScalarInfo("int", 2)),
        (ScalarInfo("int", 2), ScalarInfo("bool", True)),
        (ScalarInfo("float"), ScalarInfo("float")),
    ],
)
def test_numbers_that_agree_or_cannot_be_compared(real, fake):
    assert messages(returned(real, fake=fake), COUNT) == []


@pytest.mark.parametrize(
    ("fake", "subject"),
    [
        (fake_raises("UnsupportedOperatorException", "lib.op.default"), "it"),
        (fake_raises("UnsupportedOperatorException", "lib.op_inner.default"), "an operator that it calls"),
        (fake_raises("RuntimeError", "There was no fake impl registered"), "it"),
        (fake_raises("ValueError", "There was no abstract impl registered"), "it"),
    ],
)
def test_a_missing_fake_kernel(fake, subject):
    assert messages(returned(fake=fake)) == [("meta-missing", f"{subject} has no fake or Meta kernel")]
    assert not fake_kernel_ran(trial(returned(fake=fake)))


@pytest.mark.parametrize("type", ["TypeError", "ValueError", "DynamicOutputShapeException"])
def test_a_fake_kernel_that_raises(type):
    seen = returned(fake=fake_raises(type, "no"))
    message = f"the fake kernel raises on an input that the real one accepts: {type}: no"
    assert messages(seen) == [("meta-error", message)]
    assert only_defect(seen).kind == type


def test_a_tag_may_say_that_the_operator_cannot_be_traced():
    assert messages(returned(fake=fake_raises("DynamicOutputShapeException")), tags=["dynamic_output_shape"]) == []


def test_a_fake_call_that_could_not_be_made_is_no_defect_and_did_not_run():
    seen = returned(fake=NotTried(RaisedError("RuntimeError")))
    assert messages(seen) == []
    assert not fake_kernel_ran(trial(seen)) and fake_kernel_ran(trial(returned()))
