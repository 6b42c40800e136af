"""torch's own parser is the oracle."""

import gzip
import re

import pytest
import torch
from hypothesis import given, settings

from schemachk import SchemaError, parse_schema
from schemachk.probe.describe import exact_text
from schemachk.runtimes.releases import bundled_schemas
from schemachk.schema.dtypes import DTYPE_NUMBERS
from schemachk.schema.grammar import parse_with_lark
from tests.schema.strategies import schemas
from tests.support import CASES, case_rows, needs_cases

# torch refuses these, but prints them, or an older release accepts them.
ONLY_PRINTED = re.compile(r"\$0|int\[\] \w+=1|Device d=cpu|Dimname|PyObject")


def attempt(parse, text, error):
    try:
        return parse(text)
    except error:
        return None


def torch_default(argument):
    value = argument.default_value
    return str(value) if isinstance(value, torch.device) else tuple(value) if isinstance(value, list) else value


def assert_read_as_torch_reads(ours, theirs):
    assert ours.name == ".".join(filter(None, (theirs.name, theirs.overload_name)))
    assert [result.name for result in ours.returns] == [result.name for result in theirs.returns]
    for mine, other in zip(ours.arguments, theirs.arguments, strict=True):
        assert (mine.name, mine.kwarg_only, mine.is_out) == (other.name, other.kwarg_only, other.is_out)
        assert mine.is_write == bool(other.alias_info and other.alias_info.is_write)
        assert (mine.default is not None) == other.has_default_value()
        assert mine.default is None or repr(mine.default.value) == repr(torch_default(other))
    assert parse_schema(str(ours)) == ours
    # torch prints `Tensor!` with a `$`, and a Python class that a library has registered as `PyObject`.
    assert "PyObject" in str(theirs) or str(torch._C.parse_schema(str(ours))) == str(theirs) or "$" in str(theirs)


@settings(max_examples=1500)
@given(schemas())
def test_generated_schemas(text):
    ours = attempt(parse_schema, text, SchemaError)
    assert ours == attempt(parse_with_lark, text, SchemaError)
    theirs = attempt(torch._C.parse_schema, text, (RuntimeError, IndexError, ValueError, UnicodeError))
    if theirs is not None:
        assert ours is not None
        assert_read_as_torch_reads(ours, theirs)
    elif ours is not None:
        assert any(
            str(argument.type).endswith(("[]", "[](a!)")) and argument.default and type(argument.default.value) is int
            for argument in ours.arguments
        ), "only a list default that torch printed as one number is read where torch refuses"


@pytest.mark.parametrize(
    "arguments",
    [
        "Tensor! x, Tensor!? y, Tensor![] z",
        "Tensor(a!)?[] x, Tensor(b!)[]? y, Tensor[](c!) z",
        "int[] k=[1, 1], int[2] p=[3, 3, 3], int[2] s=1",
        'Device d="cuda:0", Device? e="cpu"',
        r'str a="é\"\n", str b="\015"',
        "complex a=-1.5j, Scalar b=2j, float c=1e-5",
        "Tensor(a|b! -> a|*) x",
    ],
)
def test_a_live_schema_is_recorded_exactly(arguments):
    text = f"m::f({arguments}) -> ()"
    assert parse_schema(exact_text(torch._C.parse_schema(text))) == parse_schema(text)


def test_every_dtype_name():
    names = {name for name in dir(torch) if isinstance(getattr(torch, name), torch.dtype)}
    measured = {
        name: torch._C.parse_schema(f"f(ScalarType d={name}) -> ()").arguments[0].default_value for name in names
    }
    assert measured == DTYPE_NUMBERS


def test_every_installed_schema():
    for theirs in torch._C._jit_get_all_schemas():
        assert_read_as_torch_reads(parse_schema(exact_text(theirs)), theirs)


def assert_round_trips(texts):
    assert len(texts) > 4000
    for text in texts:
        schema = parse_schema(text)
        assert schema.name == text.partition("(")[0]
        assert schema == parse_with_lark(text) == parse_schema(str(schema))


def test_every_bundled_schema():
    assert_round_trips(bundled_schemas())


@needs_cases
def test_every_measured_registry():
    files = (CASES / "registries").glob("*.gz")
    assert_round_trips({text for file in files for text in gzip.decompress(file.read_bytes()).decode().splitlines()})


@pytest.mark.parametrize("case", case_rows("schemas/edge-cases.jsonl"), ids=lambda case: case["text"])
def test_measured_edge_case(case):
    if case["valid"]:
        assert_read_as_torch_reads(parse_schema(case["text"]), torch._C.parse_schema(case["text"]))
    else:
        assert (attempt(parse_schema, case["text"], SchemaError) is not None) == bool(ONLY_PRINTED.search(case["text"]))
