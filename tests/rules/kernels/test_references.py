"""The rules that compare a call with another: on contiguous inputs, of the functional operator, and on the CPU."""

import pytest

from schemachk.domain.kernels.observations import Difference, NotTried, RaisedError, ReferenceCall
from schemachk.domain.kernels.recipes import TensorRecipe
from schemachk.domain.kernels.values import ScalarInfo
from schemachk.rules.kernels.defect import Cause
from schemachk.rules.kernels.judge import find_unshown_claims
from schemachk.rules.kernels.variants import out_mismatch, out_not_written
from tests.rules.kernels.trials import (
    NONE,
    UNARY,
    X,
    argument,
    messages,
    only_defect,
    returned,
    rule_ids,
    several,
    tensor,
)

OUT = "lib::op.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)"
NO_FAKE = NotTried(RaisedError("RuntimeError"))


def differing(path="", **changes):
    return ReferenceCall([Difference(path, "", "value", "1.5", "2", 1e-4)._replace(**changes)])


def test_a_result_that_depends_on_the_layout():
    seen, arguments = returned(contiguous=differing()), {"x": TensorRecipe((2, 3), layout="transposed")}
    assert messages(seen) == [("layout-dependent", "the result holds 1.5 where a contiguous copy of the input gives 2")]
    script = only_defect(seen, arguments=arguments).script
    assert 'other_args["x"] = other_args["x"].clone(memory_format=torch.contiguous_format)' in script
    assert "assert_close(result.cpu(), other.cpu(), rtol=0.0001, atol=0.0001" in script


@pytest.mark.parametrize(
    ("fill", "reference", "is_reported"),
    [
        ("normal", differing(noise="sensitive"), False),
        ("nan", differing(), False),
        ("nan", differing(actual="nan"), True),
        ("nan", differing(aspect="shape", actual="[1]", expected="[2]"), True),
        ("normal", differing("[1]", aspect="shape", actual="[0]", expected="[2]"), False),
        ("normal", differing("", aspect="shape", actual="[0]", expected="[2]"), True),
        ("normal", differing("[1]"), True),
    ],
)
def test_differences_that_a_correct_kernel_can_have(fill, reference, is_reported):
    found = rule_ids(returned(contiguous=reference), arguments={"x": TensorRecipe((2, 3), fill=fill)})
    assert found == (["layout-dependent"] if is_reported else [])


def test_an_ignored_difference_does_not_hide_the_next():
    differences = [*differing("[0]", actual="[0]").differences, *differing("[1]").differences]
    assert rule_ids(returned(contiguous=ReferenceCall(differences))) == ["layout-dependent"]


def out_call(is_written, before=None, **changes):
    inputs = {"x": argument(), "out": argument(before or tensor(), tensor(), is_written)}
    return returned(inputs=inputs, functional=differing("out", **changes))


@pytest.mark.parametrize(
    ("is_written", "noise", "expected"),
    [
        (False, None, [("out-not-written", "`out` is left as it was")]),
        (False, "random", [("out-not-written", "`out` is left as it was")]),
        (False, "unrepeatable", []),
        (True, None, [("out-mismatch", "`out` holds 1.5 where the functional overload gives 2")]),
        (True, "random", []),
    ],
)
def test_an_out_argument_that_differs_from_the_functional_result(is_written, noise, expected):
    assert messages(out_call(is_written, noise=noise), OUT, related_schemas=[UNARY]) == expected


def test_each_out_argument_is_checked():
    schema = "lib::op.out(Tensor x, *, Tensor(a!) a, Tensor(b!) b, Tensor(c!) c) -> ()"
    inputs = {"a": argument(is_written=True), "b": argument(), "c": argument(is_written=True)}
    reference = ReferenceCall([differing(name).differences[0] for name in inputs])
    related = ["lib::op(Tensor x) -> (Tensor, Tensor, Tensor)"]
    found = rule_ids(returned(NONE, inputs=inputs, functional=reference), schema, related_schemas=related)
    assert sorted(found) == ["out-mismatch", "out-mismatch", "out-not-written"]


def test_one_cause_is_not_reported_under_both_rules_for_out():
    def defect(*args, **kwargs):
        return only_defect(out_call(*args, **kwargs), OUT, related_schemas=[UNARY])

    mismatch = defect(True)
    assert mismatch.explained_by == defect(False).explained_by == ()
    assert defect(False, expected="-0").explained_by == (Cause(out_mismatch, mismatch.kind),)
    for shape in ((0,), (7,)):
        assert defect(True, before=tensor(shape=shape)).explained_by == (Cause(out_not_written),)
    assert 'del other_args["out"]\nother = torch.ops.lib.op.default(**other_args)' in mismatch.script
    assert 'other.cpu().to(args["out"].dtype)' in mismatch.script


def test_without_a_functional_operator_some_call_must_write_out():
    def unshown(is_written, schema=OUT, **operator):
        return messages(out_call(is_written), schema, judge=find_unshown_claims, **operator)

    assert unshown(False) == [("out-not-written", "no call writes to `out`")]
    assert unshown(True) == unshown(False, related_schemas=[UNARY]) == []
    # An argument that is not returned may be a workspace.
    assert unshown(False, "lib::op.out(Tensor x, *, Tensor(a!) out) -> Tensor") == []
    assert messages(returned(inputs={}), OUT, judge=find_unshown_claims) == []


def test_an_in_place_operator_that_differs_from_the_functional_one():
    seen = returned(X, inputs={"x": argument(is_written=True)}, functional=differing("x"))
    found = messages(seen, "lib::op_(Tensor(a!) x) -> Tensor(a!)", related_schemas=[UNARY])
    assert found == [("inplace-mismatch", "`x` holds 1.5 where the functional operator gives 2")]


ON_CUDA = tensor(device="cuda")


def on_cuda(results, on_cpu, schema=UNARY, is_repeatable=True, **options):
    on_cpu = on_cpu if isinstance(on_cpu, dict) else {"": on_cpu}
    seen = returned(results, cpu=ReferenceCall((), on_cpu, is_repeatable), **options)
    return [message for _, message in messages(seen, schema, device="cuda")]


def test_values_that_differ_between_devices():
    found = messages(returned(ON_CUDA, cpu=differing()), device="cuda")
    assert found == [("device-mismatch", "on cuda, the result holds 1.5 where the CPU gives 2")]


@pytest.mark.parametrize("number", [2, 4])
def test_a_number_that_differs_between_devices(number):
    three, other, schema = ScalarInfo("int", 3), ScalarInfo("int", number), "lib::op(Tensor x) -> int"
    assert on_cuda(three, other, schema) == [f"on cuda, the result is 3 where the CPU gives {number}"]
    assert on_cuda(three, other, schema, is_repeatable=False) == on_cuda(three, three, schema) == []


def test_a_type_or_length_that_differs_between_devices():
    expected = ["on cuda, the result is of another type or length than on the CPU"]
    optional, listed = "lib::op(Tensor x) -> Tensor?", "lib::op(Tensor x) -> Tensor[]"
    assert on_cuda(ON_CUDA, NONE, optional) == on_cuda(NONE, tensor(), optional) == expected
    assert (
        on_cuda(several(ON_CUDA), several(tensor(), X), listed)
        == on_cuda(several(ON_CUDA), several(), listed)
        == expected
    )
    assert on_cuda(several(ON_CUDA), several(tensor()), listed) == []
    seen = returned(several(ON_CUDA), cpu=ReferenceCall((), several()))
    assert "len(result) == len(other)" in only_defect(seen, listed, device="cuda").script


def test_strides_may_differ_between_devices_only_if_a_fake_kernel_knows():
    transposed = tensor(stride=(1, 2))
    expected = ["on cuda, the result has strides [3, 1] where the CPU gives [1, 2]"]
    assert on_cuda(ON_CUDA, transposed, fake=NO_FAKE) == expected
    assert on_cuda(ON_CUDA, transposed) == on_cuda(ON_CUDA, tensor(), fake=NO_FAKE) == []
    assert on_cuda(ON_CUDA, transposed, fake=NO_FAKE, inputs={"x": argument(X._replace(stride=None))}) == []
    for shape in ((1, 3), (3, 3)):
        assert on_cuda(ON_CUDA, transposed._replace(shape=shape), fake=NO_FAKE) == []


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_result_on_another_device_than_the_call(device):
    result = tensor(device=device)
    assert on_cuda(result, {}, fake=NO_FAKE) == [f"on cuda, the result is on {device}"]
    assert on_cuda(result, {}) == messages(returned(result, fake=NO_FAKE)) == []
