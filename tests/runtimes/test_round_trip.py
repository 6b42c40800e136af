"""A runtime that is written as JSON and read back is the same runtime."""

import dataclasses
import json
import pickle
from collections.abc import Mapping
from functools import cache
from types import MappingProxyType
from typing import NamedTuple

import pytest

from schemachk import InputError, ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible
from schemachk.domain.exported_symbols import Exports
from schemachk.domain.operators import BlindSpot, Operator
from schemachk.runtimes.codecs import codec_for
from tests.binaries.building import library_with
from tests.support import FIXTURES

FILES = {
    "list.txt": "demo::f.z(int x) -> int\ndemo::f.a(Tensor x) -> Tensor\naten::gelu.z() -> ()\naten::gelu.a() -> ()\n",
    "tree/ops.cpp": """
        TORCH_LIBRARY(demo, m) {
          m.def("twice(int n) -> int", &twice);
          m.def(schema_built_at_run_time());
        #ifdef WIDE
          m.def("size(Tensor x) -> int");
        #else
          m.def("size(Tensor x) -> float");
        #endif
        }
    """,
    "tree/broken.py": "import torch\nlib = torch.library.Library('kit', 'DEF')\nlib.define('hidden(Tensor x) -> ()'\n",
    "functions.yaml": """
- op: add.out
  type_alias: {T0: [Float, Double]}
  dim_order_alias: {D0: [0]}
  kernels:
    - {arg_meta: {self: [T0, D0], other: [T0, D0], out: [T0, D0]}, kernel_name: add_out}
""",
    "selected_operators.yaml": 'operators: {"aten::add.out": {}}\net_kernel_metadata: {"aten::add.out": ["v1/6;0"]}\n',
}
SOURCES = (
    *("torch@2.5", "executorch@1.4", "torch@installed", str(FIXTURES / "formats/snapshot-1.json")),
    *("list.txt", "tree", "functions.yaml", "selected_operators.yaml", "libops.so"),
)
COMBINATIONS = [
    *((source,) for source in SOURCES),
    *((source, "tree") for source in SOURCES),
    ("mobile app",),
    ("torch@2.5", "libops.so", "list.txt"),
    ("executorch@1.4", "functions.yaml"),
    ("functions.yaml", "selected_operators.yaml"),
]


@pytest.fixture(scope="module")
def describe(tmp_path_factory):
    """Describes the first source, with the others added to it."""
    folder = tmp_path_factory.mktemp("sources")
    (folder / "tree").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    library_with(folder / "libops.so", ["aoti_torch_get_dim"], ["my_shim"], ["mine::f(Tensor x) -> ()"], flags=())

    @cache
    def get(source):
        if source == "mobile app":
            fields = {"operators_from": "2.5", "has_only_lite_interpreter": True, "is_selective_build": True}
            fields["measured_kernels"] = {"aten::relu.out": ("2;=;r 6,6",)}
            return RuntimeCompatibilityInfo(dataclasses.replace(get("torch@2.5").runtime, **fields))
        return RuntimeCompatibilityInfo.get(source if "@" in source else folder / source)

    return lambda source, *additions: get(source).adding(*map(get, additions))


@pytest.fixture(scope="module")
def models():
    paths = [path for path in sorted(FIXTURES.rglob("*")) if path.suffix in (".pt", ".ptl", ".pt2", ".pte")]
    return [ModelCompatibilityInfo.get(path) for path in paths]


def content(value):
    """Every field of a value, found by reflection so that a new field is compared too."""
    if isinstance(value, Operator):  # its location is now the snapshot
        return value.name, value.text
    if isinstance(value, BlindSpot) and value.text:  # only the words of a file are kept
        return value._replace(text=None), [value.may_hide(name) for name in ("kit::hidden", "kit::absent")]
    if isinstance(value, Exports):
        return list(value.rows())
    if dataclasses.is_dataclass(value):
        return {field.name: content(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: content(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [content(item) for item in value]
    return value


@pytest.mark.parametrize("sources", COMBINATIONS, ids=lambda sources: "+".join(s.rpartition("/")[2] for s in sources))
def test_nothing_is_lost(describe, models, sources):
    before = describe(*sources)
    after = RuntimeCompatibilityInfo.from_json(before.to_json())
    assert content(after.runtime) == content(before.runtime)
    assert after == before and hash(after) == hash(before)
    assert [is_compatible(after, model) for model in models] == [is_compatible(before, model) for model in models]


def test_the_cases_above_use_every_field(describe):
    runtimes = [describe(*sources).runtime for sources in COMBINATIONS]
    for values in (runtimes, [runtime.operators for runtime in runtimes]):
        for field in dataclasses.fields(values[0]):
            assert any(getattr(value, field.name) for value in values), field.name


def test_different_runtimes_are_unequal(describe):
    assert len({describe(*sources) for sources in COMBINATIONS}) == len(COMBINATIONS)


@pytest.mark.parametrize("key", ["unlisted_classes", "blind_spots", "exports", "upgraders", "kernels"])
def test_one_lost_key_makes_a_runtime_unequal(describe, key):
    runtime = describe("torch@2.5", "tree")
    document = json.loads(runtime.to_json())
    del document[key]
    assert RuntimeCompatibilityInfo.from_json(document) != runtime


def test_other_symbols_make_a_runtime_unequal(describe):
    document = json.loads(describe("torch@2.5").to_json())
    document["exports"] = json.loads(describe("libops.so").to_json())["exports"]
    assert RuntimeCompatibilityInfo.from_json(document) != describe("torch@2.5")


def test_overloads_keep_their_order(describe):
    operators = RuntimeCompatibilityInfo.from_json(describe("list.txt").to_json()).runtime.operators
    assert [operator.name for operator in operators] == ["aten::gelu.z", "aten::gelu.a", "demo::f.z", "demo::f.a"]


def test_unlisted_classes_survive_being_added(describe):
    client = RuntimeCompatibilityInfo.from_json(describe("torch@2.5", "tree").to_json())
    assert describe("torch@2.5").adding(client).runtime.unlisted_classes == {"demo"}


def test_a_description_can_be_sent_to_another_process(describe):
    runtime = describe("torch@2.5", "libops.so")
    assert pickle.loads(pickle.dumps(runtime)) in {runtime}


@pytest.mark.parametrize(
    "convert",
    [
        json.loads,
        lambda text: json.loads(text, object_hook=MappingProxyType),
        lambda text: "\ufeff" + text,
        lambda text: text.encode("utf-8-sig"),
        lambda text: memoryview(text.encode("utf-16")),
    ],
)
def test_a_payload_can_be_text_bytes_or_a_mapping(describe, convert):
    runtime = describe("tree")
    assert RuntimeCompatibilityInfo.from_json(convert(runtime.to_json())) == runtime


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (None, "not NoneType"),
        ([], "not list"),
        (FIXTURES / "formats/snapshot-1.json", "must be JSON text, bytes or a decoded mapping"),
        ({}, "is not a snapshot"),
        ({"kind": object()}, "something other than JSON values"),
        ({"kind": "snapshot", "format_version": 1, "schemas": [], "blind_spots": [{}]}, "`blind_spots.0.unresolved`"),
    ],
)
def test_any_other_payload_is_refused(payload, cause):
    with pytest.raises(InputError, match=cause):
        RuntimeCompatibilityInfo.from_json(payload)


class Sample(NamedTuple):
    name: str
    added_later: tuple[int, ...] = (1,)


def test_a_field_with_a_default_may_be_absent_and_an_unknown_key_is_ignored():
    codec = codec_for(Sample)
    assert codec.shape == {"name": str, "added_later": ([int], None)}
    assert codec.decode({"name": "a", "from_the_future": 0}, None) == Sample("a")
    assert codec.decode(codec.encode(Sample("a", ())), None) == Sample("a", ())


def test_a_type_with_no_json_form_is_noticed():
    with pytest.raises(TypeError, match="has no JSON form"):
        codec_for(set[float])
