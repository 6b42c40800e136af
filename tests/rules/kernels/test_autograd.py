from math import inf, nan

import pytest

from schemachk.domain.kernels.observations import AutogradGraph, Gradients, RaisedError, Slope
from schemachk.domain.kernels.recipes import TensorRecipe
from tests.rules.kernels.trials import defects, messages, only_defect, rule_ids


def with_slope(*args, **kwargs):
    return Gradients({"x": Slope(*args, **kwargs)}, {})


@pytest.mark.parametrize(("device", "key"), [("cpu", '"AutogradCPU"'), ("spare", '"AutogradPrivateUse1"')])
def test_an_operator_with_no_autograd_kernel(device, key):
    misplaced = f"its {device} kernel applies an autograd.Function, and no autograd key has a kernel"
    assert messages(AutogradGraph(True), device=device) == [("autograd-misplaced", misplaced)]
    assert messages(AutogradGraph(False), device=device) == [("autograd-missing", "it has no autograd kernel")]
    assert key in only_defect(AutogradGraph(False), device=device).script


def test_backward_that_raises():
    missing, broken = RaisedError("NotImplementedError"), RaisedError("IndexError", "no")
    assert messages(Gradients({}, {"x": missing})) == [("autograd-missing", "there is no gradient formula for `x`")]
    assert messages(Gradients({}, {"x": broken})) == [("gradient-wrong", "backward raises IndexError: no")]


def test_a_wrong_gradient():
    seen = with_slope(1.0, [2.0, 2.01])
    assert messages(seen) == [("gradient-wrong", "the gradient of `x` gives a slope of 1 where the kernel's is 2")]
    script = only_defect(seen).script
    assert 'args["x"] = point.clone()' in script and 'point = inputs()["x"]' in script and "atol=0.001," in script


def test_no_gradient_is_a_defect_only_if_the_result_depends_on_the_input():
    message = "backward gives no gradient for `x`, on which the result depends"
    assert messages(with_slope(None, [1.0, 1.0])) == [("autograd-missing", message)]
    assert messages(with_slope(None, [0.001, 0.001])) == []


@pytest.mark.parametrize(
    ("dtype", "measured", "allowed"),
    [
        ("float32", [10.0, 10.0], 0.21),
        ("float64", [10.0, 10.0], 0.201),
        ("float64", [-10.0, -10.0], 0.201),
        ("float64", [10.0, 11.5, 10.0], 6.201),
        ("float64", [10.0, 12.0], 8.201),
    ],
)
def test_the_error_that_is_allowed_grows_with_the_slope_and_with_the_spread(dtype, measured, allowed):
    def is_reported(error):
        return bool(defects(with_slope(measured[0] + error, measured), arguments={"x": TensorRecipe((2,), dtype)}))

    assert is_reported(allowed + 1e-4) and is_reported(-allowed - 1e-4)
    assert not is_reported(allowed - 1e-4) and not is_reported(1e-4 - allowed)


@pytest.mark.parametrize(
    "seen",
    [
        with_slope(99.0, [2.0, 2.0], is_repeatable=False),
        with_slope(99.0, [inf, inf]),
        with_slope(99.0, [2.0, nan]),
        with_slope(99.0, [0.0, 0.0]),
        with_slope(99.0, [10.0, 12.1]),
    ],
    ids=["random", "infinite", "nan", "flat", "kink"],
)
def test_slopes_that_cannot_be_measured(seen):
    assert messages(seen) == []


def test_a_gradient_that_is_nan_is_wrong():
    assert rule_ids(with_slope(nan, [2.0, 2.0])) == ["gradient-wrong"]
