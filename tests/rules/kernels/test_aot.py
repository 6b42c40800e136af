import pytest

from schemachk.domain.kernels.observations import RaisedError, Traced
from schemachk.rules.kernels.defect import Cause
from schemachk.rules.kernels.fakes import meta_shape, meta_stride
from tests.rules.kernels.trials import UNARY, messages, only_defect, rule_ids

IN_PLACE = "lib::op_(Tensor(a!) x) -> Tensor(a!)"
ALIAS_ERROR = RaisedError("RuntimeError", "Found a custom operator whose output has alias annotations")


def test_a_trace_that_agrees():
    assert messages(Traced(True, True)) == messages(Traced(True, True), IN_PLACE) == []


def test_a_trace_that_raises():
    seen = Traced(True, False, RaisedError("TypeError", "unhashable"))
    assert messages(seen) == [("aot-error", "under AOT dispatch with dynamic shapes it raises TypeError: unhashable")]
    defect = only_defect(seen)
    assert Cause(meta_shape) in defect.explained_by and Cause(meta_stride) not in defect.explained_by
    assert "dynamic=True" in defect.script and "for name in ['x']" in defect.script and "grad" not in defect.script


def test_a_trace_that_gives_other_values():
    seen = Traced(False, True, difference=["1", "2"], tolerance=1e-4)
    message = "under AOT dispatch with static shapes and gradients it gives 1, and eagerly 2"
    assert messages(seen) == [("aot-mismatch", message)]
    defect = only_defect(seen)
    assert defect.explained_by and "torch.autograd.grad" in defect.script and "rtol=0.0001" in defect.script


@pytest.mark.parametrize(
    ("dynamic", "error", "schema", "expected"),
    [
        (True, ALIAS_ERROR, IN_PLACE, ["aot-unsupported"]),
        (True, ALIAS_ERROR, UNARY, ["aot-error"]),
        (False, RaisedError("TypeError"), IN_PLACE, ["aot-error"]),
        (False, RaisedError("DataDependentOutputException"), UNARY, []),
        (True, RaisedError("DataDependentOutputException"), UNARY, ["aot-error"]),
    ],
)
def test_errors_that_are_limits_of_torch(dynamic, error, schema, expected):
    assert rule_ids(Traced(dynamic, False, error), schema) == expected
