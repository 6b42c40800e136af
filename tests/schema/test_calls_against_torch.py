"""A call that the checker says fits works in the installed torch, and one that it says fails raises."""

import pytest
import torch

from schemachk import parse_schema
from schemachk.schema import callers
from schemachk.schema.calls import CallValue, check_call
from schemachk.schema.conversions import Fit
from schemachk.schema.script_types import from_script

TYPES = ["Tensor", "Tensor?", "int", "SymInt", "int?", "float", "bool", "Scalar", "str", "Device"]
TYPES += ["int[]", "int[2]", "float[]", "Tensor[]"]
VALUES = {
    "Tensor": "torch.ones(1, dtype=torch.int64)",
    "int": "2",
    "float": "0.5",
    "bool": "True",
    "str": "'cpu'",
    "NoneType": "None",
    "List[int]": "[1, 2]",
    "List[float]": "[0.5, 1.5]",
    "List[Tensor]": "[torch.ones(2)]",
}
RUNNERS = {"PYTHON": eval, "TORCHSCRIPT": lambda call: torch.jit.CompilationUnit(f"def f():\n    return {call}\n")}


@pytest.mark.parametrize("caller", RUNNERS)
@pytest.mark.parametrize("type_", TYPES)
def test_one_value(caller, type_):
    name = f"{caller.lower()}{TYPES.index(type_)}"
    text = f"{name}({type_} a) -> int"
    library = torch.library.Library("checked_calls", "FRAGMENT")
    library.define(text)
    library.impl(name, lambda a: 0, "CompositeExplicitAutograd")
    for given, value in VALUES.items():
        try:
            RUNNERS[caller](f"torch.ops.checked_calls.{name}({value})")
            real = Fit.FITS
        except RuntimeError:
            real = Fit.FAILS
        said = check_call(parse_schema(text), [CallValue(from_script(given))], getattr(callers, caller)).fit
        assert said in (real, Fit.UNDECIDED), given
