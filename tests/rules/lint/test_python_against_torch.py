"""What `lint` says about Python code is what the installed torch does with it."""

import importlib.util
import itertools

import pytest

from schemachk import parse_schema
from schemachk.domain.release_numbers import minor
from schemachk.schema.conversions import Fit
from schemachk.schema.literals import PassedValue, check_source_call
from tests.support import ROOT

torch = pytest.importorskip("torch")

TYPES = [
    "Tensor",
    "Tensor?",
    "int",
    "SymInt",
    "float",
    "bool",
    "complex",
    "str",
    "Scalar",
    "Device",
    "ScalarType",
    "Generator",
    "int[]",
    "SymInt[]",
    "int[2]",
]
TYPES += [
    "SymInt[2]",
    "float[]",
    "float[2]",
    "bool[]",
    "bool[2]",
    "str[]",
    "Scalar[]",
    "Tensor[]",
    "Tensor?[]",
    "int[][]",
    "int[]?",
    "float?",
]
LITERALS = {"NoneType": None, "int": 1, "float": 2.5, "bool": True, "str": "cpu"}
LITERALS |= {f"{name}[]": [value] for name, value in LITERALS.items()} | {"int[][]": [[1]]}


def raises(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except Exception:
        return True
    return False


@pytest.fixture
def library():
    with torch.library._scoped_library("agree", "FRAGMENT") as scoped:
        yield scoped


def test_literals(library):
    wrong = []
    for number, type_ in enumerate(TYPES):
        schema = f"agree::f{number}(Tensor x, {type_} a) -> ()"
        library.define(schema.removeprefix("agree::"))
        library.impl(f"f{number}", lambda x, a: None, "CPU")
        for name, value in LITERALS.items():
            fit = check_source_call(parse_schema(schema), [PassedValue(), PassedValue("", name)]).fit
            if (fit is Fit.FAILS) != raises(getattr(torch.ops.agree, f"f{number}"), torch.ones(1), value):
                wrong.append((type_, value))
    assert wrong == []


def test_a_fake_of_a_custom_op_does_not_get_trailing_defaults(lint):
    for number, (parameters, fails) in enumerate([("x, n", True), ("x, n=1", False)]):
        code = (
            f'import torch\n@torch.library.custom_op("agree::g{number}", mutates_args=())\n'
            "def g(x: torch.Tensor, n: int = 1) -> torch.Tensor: ...\n"
            f"@g.register_fake\ndef _({parameters}): return x.clone()\n"
        )
        exec(code, scope := {"__name__": "sample"})
        with torch._subclasses.FakeTensorMode():
            assert raises(scope["g"], torch.ones(1), 1) == fails
        assert bool(lint({"a.py": code})) == fails


def test_every_sample_of_custom_op(lint):
    """Each sample that was measured has a feature that the reader finds, under the same name."""
    specification = importlib.util.spec_from_file_location("samples", ROOT / "scripts" / "custom_op_samples.py")
    samples = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(samples)
    names = {f"sample::f{number}": feature for number, feature in zip(itertools.count(), samples.SAMPLES)}
    code = samples.IMPORTS + "\n".join(
        samples.SAMPLES[each].replace("NAME", repr(name)) for name, each in names.items()
    )

    findings = lint({"a.py": code}, target=minor(torch.__version__))
    reported = {names[each.operator] for each in findings if each.rule == "custom-op-refused"}
    refused = {feature for name, feature in names.items() if not samples.accepts(samples.SAMPLES[feature], name)}
    assert reported == refused - {"quoted and not global"}  # a name that is defined nowhere is left to a Python linter
