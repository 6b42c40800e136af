"""Reading a calls file. `fixtures/formats/calls-1.json` was recorded from `fixtures/calls/usage.py`; never edit it."""

import base64
import gzip
import json
import struct
import zlib

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from schemachk.conform.calls_file.document import read_calls, read_entry, write_calls
from schemachk.conform.values.stale_calls import require_calls_fit
from schemachk.domain.kernels.recipe_source import source_items
from schemachk.errors import InputError
from schemachk.schema.parser import parse_schema
from tests.support import FIXTURES

SAMPLE = FIXTURES / "formats/calls-1.json"
HEADER = '{"kind": "calls", "format_version": 1, "calls": [\n'


def made(call):
    return eval(f"{{{', '.join(source_items(call.arguments, 'cpu'))}}}", {"torch": torch, "device": "cpu"})


def contents(path):
    return [repr(call._replace(location=None)) for call in read_calls(str(path))]


def tensor(**keys):
    return {"dtype": "float32", "shape": [2], "values": [1], **keys}


def packed(data):
    return base64.b64encode(zlib.compress(data)).decode()


def test_the_first_format_still_gives_the_same_calls():
    calls = {call.operator: call for call in read_calls(str(SAMPLE))}
    assert all(map(made, read_calls(str(SAMPLE))))
    assert made(calls["shop::unlock"])["word"] == "sesame"
    views = made(calls["shop::views"])
    assert views["a"] is views["c"] and views["b"].data_ptr() == views["a"].data_ptr() + 8
    assert calls["shop::views"].results["return"] == ("float32", [4], [2, 5, 8, 11])


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"shape": [2, 2], "values": [0, 1.5, 7, 2.5]}, 7),
        ({"shape": [2, 2], "values": None, "zlib": packed(struct.pack("<4f", 0, 1.5, 1, 2.5))}, 1),
        ({"shape": [2, 3], "values": [0, 4, 9, 1, 5, 9]}, 1),
        ({"shape": [2, 3], "values": list(range(6))}, None),
        ({"shape": [2, 2], "values": [0, 1.5, "nan", 2]}, None),
        ({"shape": [2, 2], "values": [0, 0, 0, 0]}, None),
        ({"shape": [4], "values": [0, 1, 2, 3]}, None),
        ({"shape": [1, 13], "values": [0.5, *range(12)]}, None),
    ],
)
def test_which_tables_have_a_column_of_indices(write, keys, expected):
    entry = json.dumps({"operator": "a::b", "arguments": {"x": tensor(**keys)}})
    (call,) = read_calls(str(write("a.calls", f"{HEADER}{entry}]}}")))
    assert call.arguments["x"].highest_index == expected


def test_made_up_values_never_change():
    def values(**keys):
        call = read_entry({"operator": "a::f", "arguments": {"x": {"shape": [4], **keys}}})
        return made(call)["x"].tolist()

    def scattered(index, prime=2**31 - 1):
        return ((index * 1103515245 % prime) ** 2 % prime + 12345) ** 2 % prime / 2**31

    assert values(dtype="float64", range=[-1, 3], seed=2) == [scattered(index) * 4 - 1 for index in range(15, 19)]
    assert values(dtype="int32", range=[0, 9], seed=0) == [int(scattered(index) * 10) for index in range(1, 5)]
    assert values(dtype="int64", range=[1, 10]) == [1, 4, 7, 10]
    assert values(dtype="int16", zlib=packed(b"\1\0\0\1\xff\xff")) == [1, 256, -1, 1]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps({**json.loads(text), "added_later": 1}, indent=2).encode(),
    ],
)
def test_a_file_that_was_saved_again_gives_the_same_calls(write, save):
    assert contents(write("it.calls", save(SAMPLE.read_text()))) == contents(SAMPLE)


def test_writing_gives_the_same_text_again(tmp_path):
    document = json.loads(SAMPLE.read_text())
    write_calls(str(tmp_path / "it.calls.gz"), document["calls"], document["torch"])
    assert gzip.decompress((tmp_path / "it.calls.gz").read_bytes()).decode() == SAMPLE.read_text()


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"torch": "load('x')"}, "`x` is not a value"),
        ({"code": "1"}, "`x` is not a value"),
        (2**70, "does not fit in 64 bits"),
        ([[[[[[[[[1]]]]]]]]], "limit of 8 nested lists"),
        (tensor(dtype="float32); exit("), "`x.dtype` is not a dtype"),
        (tensor(shape=["2"]), "`x.shape.0` is missing or of the wrong type"),
        (tensor(shape=[-2]), "negative size"),
        (tensor(strides=[1, 1]), "one stride for each size"),
        (tensor(shape=[1 << 20, 1 << 20]), "limit of 268,435,456 elements"),
        (tensor(strides=[1 << 40]), "limit of 268,435,456 elements"),
        (tensor(shape=[1] * 65), "limit of 64 dimensions"),
        (tensor(values=["exit()"]), "not numbers"),
        (tensor(dtype="int64", values=["exit()"]), "int64 cannot hold"),
        (tensor(dtype="uint8", values=[256]), "uint8 cannot hold"),
        (tensor(values=[1, 2, 3]), "more `values` than its shape"),
        (tensor(values=None), "has no `values`"),
        (tensor(values=None, zlib="@"), "cannot be unpacked"),
        (tensor(values=None, zlib=packed(bytes(7))), "does not fit its shape"),
        (tensor(values=None, zlib=packed(bytes(1 << 21))), "limit of 1,048,576 bytes"),
        (tensor(values=None, range=[2, 1]), "two numbers in order"),
    ],
)
def test_a_damaged_call_is_refused_with_its_line(cli, write, value, words):
    rows = [json.dumps({"operator": "a::f", "arguments": {"x": given}}) for given in (1, value)]
    path = write("it.calls", HEADER + ",\n".join(rows) + "]}")
    refusal = cli("conform", "--examples", path).refusal()
    assert f"{path}:3" in refusal and words in refusal


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is not a calls file"),
        ('{"kind": "snapshot", "format_version": 1}', "is not a calls file"),
        ('{"kind": "calls", "format_version": 2}', "has calls format 2, and this schemachk reads 1; upgrade it"),
        (HEADER + '{"operator": "a::f", "arguments": {}},', "is not valid JSON"),
        (HEADER + "]}", "holds no call"),
        (HEADER + '{"operator": "a::f", "arguments": {"\\": exit(), \\"": 1}}]}', "is not a name"),
        (HEADER + '{"operator": "a::f", "arguments": {}, "results": {"a.b()": {"type": "int"}}}]}', "is not a name"),
        (HEADER + "[" * 100_000, "nested deeper"),
    ],
    ids=range(8),
)
def test_what_is_no_calls_file_is_refused(cli, write, text, words):
    assert words in cli("conform", "--against", write("it.calls", text)).refusal()


_KEYS = ["dtype", "shape", "strides", "offset", "memory", "values", "zlib", "range", "seed", "torch", "complex"]
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["int8", "bool", "nan", "", "\u00e9"]),
    lambda parts: st.lists(parts, max_size=3) | st.dictionaries(st.sampled_from(_KEYS), parts, max_size=2),
)


@given(st.dictionaries(st.sampled_from(_KEYS), _JSON, max_size=3))
def test_any_change_of_a_tensor_is_read_or_refused(changes):
    try:
        call = read_entry({"operator": "a::f", "arguments": {"x": tensor(**changes)}})
    except InputError as error:
        assert "x" in error.message or "limit" in error.message
    else:
        compile(f"{{{source_items(call.arguments, 'cpu')[0]}}}", "", "eval")


@pytest.mark.parametrize(("schema", "words"), [("Tensor y", "argument `x` that"), ("Tensor x, int n", "lacks `n`")])
def test_a_call_of_an_older_schema_is_named(schema, words):
    call = read_entry({"operator": "a::f", "arguments": {"x": tensor()}})
    require_calls_fit([call], parse_schema("a::f(Tensor x, int n=1) -> ()"))
    with pytest.raises(InputError, match=words):
        require_calls_fit([call], parse_schema(f"a::f({schema}) -> ()"))
