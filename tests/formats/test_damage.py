"""Whatever the bytes, the outcome is a `schemachk.Error` or a verdict."""

import io
import json
import pickle
import random
import struct
import zipfile

import pytest
import torch

from schemachk import Error, InputError, ModelCompatibilityInfo
from tests.saving import LITE, MODELS, REAL_MODELS, judged, rezipped

SAMPLES = [
    *(LITE / f"control_flow_v{version}.ptl" for version in (5, 8, 9)),
    *(MODELS / name for name in ("net.pt", "net_2.1.pt2", "branch_2.13.pt2", "net.pte", "net_xnnpack.pte")),
]
each_sample = pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)


def outcome(path, data):
    try:
        return judged(data, "executorch@1.4" if path.suffix == ".pte" else "torch@2.13").verdict
    except Error:
        return "error"


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice((1, 1, 2, 8))):
        at = chance.randrange(len(data))
        data[at] = chance.choice((0, 1, 0x7F, 0xFF, chance.randrange(256), data[chance.randrange(len(data))]))
    return bytes(data)


def refusal(data):
    with pytest.raises(InputError) as caught:
        ModelCompatibilityInfo.get(data)
    return str(caught.value)


@each_sample
def test_truncated_file_is_an_error(path):
    data = path.read_bytes()
    assert {outcome(path, data[:size]) for size in range(0, len(data) - 16, len(data) // 150)} == {"error"}


@each_sample
def test_altered_bytes(path):
    data, chance = path.read_bytes(), random.Random(0)
    assert "error" in {outcome(path, mutated(data, chance)) for _ in range(250)}


@pytest.mark.parametrize("path", list(filter(zipfile.is_zipfile, SAMPLES)), ids=lambda path: path.name)
def test_altered_members_of_an_intact_archive(path):
    data, chance = path.read_bytes(), random.Random(0)
    ending = {".ptl": "bytecode.pkl", ".pt": "conv.py", ".pt2": ("program.json", "model.json")}[path.suffix]
    outcomes = {outcome(path, rezipped(data, ending, lambda member: mutated(member, chance))) for _ in range(200)}
    assert len(outcomes) > 1


def test_json_of_any_other_shape():
    path, chance = MODELS / "branch_2.13.pt2", random.Random(0)

    def reshaped(text):
        program = parent = json.loads(text)
        while True:
            key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if not (parent[key] and isinstance(parent[key], dict | list)) or chance.random() < 0.1:
                parent[key] = chance.choice((None, 1, -1.5, "x", [], {}, [[]], {"a": {}}, True))
                return json.dumps(program)
            parent = parent[key]

    assert "error" in {outcome(path, rezipped(path.read_bytes(), "model.json", reshaped)) for _ in range(400)}


@pytest.mark.parametrize(
    ("file", "member"),
    [
        (LITE / "attention.ptl", "data.pkl"),
        (LITE / "attention.ptl", "version"),
        (MODELS / "net.pt", "conv.py"),
        (MODELS / "net.pt", "container.py"),
        (MODELS / "net_2.13.pt2", "model.json"),
        (MODELS / "net_2.13.pt2", "weights_config.json"),
        (MODELS / "net_2.13.pt2", "weight_0"),
        (MODELS / "net_2.7.pt2", "state_dict.pt"),
    ],
)
def test_absent_member(file, member):
    assert "is damaged" in refusal(rezipped(file.read_bytes(), member, lambda _: None))


def test_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    for file, member in (
        (LITE / "attention.ptl", ".pkl"),
        (MODELS / "net.pt", ".pkl"),
        (MODELS / "net_2.7.pt2", ".pt"),
    ):
        outcome(file, rezipped(file.read_bytes(), member, lambda _: pickle.dumps(Trap(), protocol=2)))
    assert not (tmp_path / "sprung").exists()


def checkpoint(**options):
    buffer = io.BytesIO()
    torch.save({"weight": torch.ones(1)}, buffer, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "is empty"),
        (b"just some text\n", "is not a model of a known format"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (checkpoint(), "`torch.save` checkpoint, which holds weights and no operators"),
        (checkpoint(_use_new_zipfile_serialization=False), "`torch.save` checkpoint"),
        (struct.pack("<Q", 2) + b"{}", "safetensors"),
        (rezipped(checkpoint(), "data.pkl", lambda _: None), "is a zip archive, but not a model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_says_what_a_file_is(data, complaint):
    assert complaint in refusal(data)


@pytest.mark.parametrize(
    ("file", "member", "content"),
    [
        (LITE / "attention.ptl", "bytecode.pkl", lambda: bytes(65 << 20)),
        (MODELS / "net.pt", "conv.py", lambda: b"a : int\n" * 800_000),
        (MODELS / "net.pt", "conv.py", lambda: b"def f():\n  return [" + b"1," * 1_100_000 + b"]"),
        (MODELS / "net_2.13.pt2", "model.json", lambda: b"[" * 100_000),
    ],
)
def test_limits_are_named(file, member, content):
    assert "limit" in refusal(rezipped(file.read_bytes(), member, lambda _: content()))


class Counting(io.BytesIO):
    total = 0

    def read(self, size=-1):
        data = super().read(size)
        self.total += len(data)
        return data


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["scripted.pt", "zip.ptl", "flatbuffer.ptl", "export.pt2", "portable.pte"])
def test_weights_are_not_read(form, tmp_path):
    REAL_MODELS["WRITERS"][form](torch.nn.Linear(1024, 1024), torch.ones(1, 1024), str(tmp_path / form))
    file = Counting((tmp_path / form).read_bytes())
    assert ModelCompatibilityInfo.get(file).operators
    assert file.total < 100_000 < 4_000_000 < len(file.getvalue())
