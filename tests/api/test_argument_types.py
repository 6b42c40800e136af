"""An argument of the wrong type gets an error that says what was expected."""

import pytest

import schemachk
from schemachk import ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible
from tests.support import FIXTURES


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda runtime, model: RuntimeCompatibilityInfo.get({}), "expected str"),
        (lambda runtime, model: runtime.adding("ops.cpp"), "adding takes descriptions"),
        (lambda runtime, model: ModelCompatibilityInfo.get(None), "a path, bytes or a binary file, not NoneType"),
        (lambda runtime, model: ModelCompatibilityInfo.get({}), "a path, bytes or a binary file, not dict"),
        (lambda runtime, model: is_compatible(model, runtime), "takes a RuntimeCompatibilityInfo, then"),
        (lambda runtime, model: is_compatible(runtime, model, "torch@2.5"), "built_with takes a description"),
        (lambda runtime, model: schemachk.parse_schema(b"f() -> ()"), "takes a string, not bytes"),
        (lambda runtime, model: schemachk.diff(runtime, "torch@2.5"), "expected str"),
    ],
)
def test_a_wrong_type_is_named(call, expected):
    runtime, model = RuntimeCompatibilityInfo.get("torch@2.5"), ModelCompatibilityInfo.get(FIXTURES / "models/net.pt")
    with pytest.raises(TypeError, match=expected):
        call(runtime, model)
