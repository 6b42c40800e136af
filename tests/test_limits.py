"""docs/limits.md gives the real limits. Past one the refusal names it, and size alone is no limit."""

import base64
import json
import re
import struct
import zipfile
import zlib
from pkgutil import resolve_name

import pytest
import torch

from schemachk import InputError, ModelCompatibilityInfo, RuntimeCompatibilityInfo
from tests.binaries.building import library_with
from tests.formats.test_hostile_names import pickled
from tests.saving import LITE, MODELS, X, as_torchscript, causes, edited, judged, rezipped, runtime
from tests.support import FIXTURES, ROOT

# The constants behind each row of the page, in order.
STATED = """
    files:MAX_TEXT_BYTES schema.parser:MAX_SCHEMA_LENGTH schema.builder:MAX_TYPE_DEPTH schema.defaults:MAX_REPEAT
    containers.documents:MAX_DECODED_BYTES runtimes.exports:MAX_ROWS runtimes.kernel_yaml:MAX_KERNEL_KEYS
    runtimes.selections:MAX_NAMES runtimes.linked_kernels:MAX_BYTES

    formats.recognise:MAX_NAMES domain.requirements:MAX_NAME_LENGTH rules.models.findings:MAX_FINDINGS
    containers.archive:MAX_INDEX_BYTES,MAX_MEMBER_BYTES,MAX_READ_BYTES
    containers.pickles:MAX_OPCODES,MAX_GLOBALS containers.flatbuffer:MAX_READS

    formats.lite.reader:MAX_FUNCTIONS,MAX_INSTRUCTIONS,MAX_TABLE_ENTRIES,MAX_TYPE_CHARACTERS
    formats.lite.stack:MAX_BLOCK_DEPTH
    formats.torchscript.reader:MAX_SOURCE_BYTES,MAX_DISTINCT_BYTES,MAX_DISTINCT_PUNCTUATION
    formats.torchscript.reader_syntax:MAX_DECLARATION_PUNCTUATION,MAX_STATEMENT_BYTES,MAX_STATEMENT_PUNCTUATION
    formats.torchscript.reader_steps:MAX_ARGUMENTS,MAX_SLICED_ITEMS
    formats.export.reader:MAX_PROGRAMS,MAX_PROGRAM_BYTES,MAX_DECODED_PROGRAM_BYTES formats.export.reader_graph:MAX_KINDS
    formats.executorch.reader:MAX_METHODS formats.executorch.reader_values:MAX_DIMENSIONS
    formats.executorch.reader_data:MAX_DATA_FILES

    formats.extension.reader:MAX_LIBRARIES containers.members:MAX_INFLATED_BYTES,MAX_INFLATION
    containers.shared_library:MAX_SYMBOLS,MAX_HEADERS,MAX_TABLE_BYTES
    formats.extension.reader_strings:MAX_SCHEMA_STRINGS,MAX_WORDS
    containers.macho_symbols:MAX_BIND_OPCODES containers.fatbin:MAX_GPU_ENTRIES runtimes.torch_files:MAX_TORCH_LIBRARIES
    formats.extension.load_order:MAX_SEARCH_STEPS formats.extension.package_code:MAX_CODE_BYTES
    formats.extension.wheel_metadata:MAX_REQUIREMENT_LENGTH environments.installed:MAX_FILES
"""
PAST_4_GB = 5 << 30


def test_the_page_gives_the_constants():
    page = (ROOT / "docs/limits.md").read_text(encoding="utf-8").partition("## Limits")[2]
    cells = " ".join(re.findall(r"(?m)^\|.*\| (\d.*) \|$", page))
    shifts = {"": 0, " MB": 20, " GB": 30}
    shown = [int(n.replace(",", "")) << shifts[unit] for n, unit in re.findall(r"(\d[\d,]*\d|\d)( [MG]B)?", cells)]
    groups = (entry.split(":") for entry in STATED.split())
    assert shown == [resolve_name(f"schemachk.{home}:{name}") for home, names in groups for name in names.split(",")]


def replaced(path, ending, content):
    return rezipped(path.read_bytes(), ending, lambda _: content)


def lite(copies=1, name="f", **tables):
    tables = {"instructions": (), "operators": (), "constants": (), "types": (), **tables}
    function = pickled((name, tuple(tables.items())))
    program = b"(K\x08" + function + b"q\0" + b"h\0" * (copies - 1) + b"t."
    return replaced(LITE / "attention.ptl", "bytecode.pkl", program)


def torchscript(code):
    return rezipped((MODELS / "net.pt").read_bytes(), "conv.py", lambda own: own + code.encode())


def export(nodes):
    def edit(text):
        program = json.loads(text)
        program["graph_module"]["graph"]["nodes"] = nodes
        return json.dumps(program)

    return rezipped((MODELS / "net_2.13.pt2").read_bytes(), "model.json", edit)


def calls(number):
    return [{"target": f"torch.ops.a.f{n}", "inputs": [], "outputs": [], "metadata": {}} for n in range(number)]


def zip_with_index_of(size):
    return b"PK\3\4" + bytes(size) + b"PK\5\6" + struct.pack("<4H2IH", 0, 0, 1, 1, size, 4, 0)


def flatbuffer_of_shared_tables(number):
    """Each of its values is one function, whose name is a megabyte long."""
    vtable = struct.pack("<8H", 16, 16, 4, 8, 0, 0, 12, 0)
    references = b"".join(struct.pack("<I", 4 * (number - index)) for index in range(number))
    head = struct.pack("<I4s", 24, b"PTMF") + vtable + struct.pack("<i4I", 16, 9, 0, 4, number) + references
    value = struct.pack("<i3I", len(head) - 8, 16, 8, 0)
    function = struct.pack("<i4I", len(head) + 8, 12, 16, 12, 1 << 20)
    return head + value + function + bytes(2 << 20)


HOSTILE = {
    "48 MB": lambda: zip_with_index_of(49 << 20),
    "250,000 globals": lambda: replaced(LITE / "attention.ptl", "data.pkl", b"ca\nb\n" * 250_001),
    "20,000,000 values": lambda: flatbuffer_of_shared_tables(90),
    "20,000 functions": lambda: lite(copies=20_001),
    "1,000 characters in a name": lambda: lite(operators=(("a" * 1001, "", 0),)),
    "150,000 entries": lambda: lite(copies=200, operators=(("a", "", 0),) * 1000, name="f" * 200_000),
    "2,000,000 characters in its types": lambda: lite(copies=3, types=("a" * 700_000,)),
    "2,500,000 punctuation marks in its code": lambda: torchscript("def f(x):\n" + " x\n" * 2_500_000),
    "1,500,000 punctuation marks in the declarations": lambda: torchscript("a;" * 1_500_000),
    "400,000 punctuation marks in one statement": lambda: torchscript("def f(x):\n x = [" + "x," * 400_000 + "]"),
    "5,000 arguments": lambda: torchscript("def f(x):\n torch.add(" + "x," * 5001 + ")"),
    "1,000 characters": lambda: torchscript(f"def f(x: {'a' * 1001}):\n pass"),
    "100,000 items in slices": lambda: torchscript("def f(x):\n" + " x[0:999]\n" * 101),
    "10,000 different operators": lambda: export(calls(10_001)),
    "20,000 different calls": lambda: export(calls(20_001)),
    "1400 MB": lambda: replaced(MODELS / "net_2.13.pt2", "model.json", b"[" + b"1," * 12_000_000),
}


@pytest.mark.parametrize("limit", HOSTILE)
def test_a_model_past_a_limit(limit):
    with pytest.raises(InputError, match=f"over the limit of {limit}"):
        ModelCompatibilityInfo.get(HOSTILE[limit]())


@pytest.mark.parametrize(
    ("constant", "value", "path", "limit"),
    [
        ("containers.pickles.MAX_OPCODES", 50, LITE / "attention.ptl", "50 pickle opcodes"),
        ("containers.archive.MAX_READ_BYTES", 500, MODELS / "net.pt", "0 MB"),
        ("formats.lite.reader.MAX_INSTRUCTIONS", 5, LITE / "control_flow_v9.ptl", "5 instructions"),
        ("formats.lite.reader_zip.MAX_INSTRUCTIONS", 5, LITE / "control_flow_v8.ptl", "5 instructions"),
        ("formats.torchscript.reader.MAX_DISTINCT_BYTES", 100, MODELS / "net.pt", "0 MB"),
        ("formats.export.reader.MAX_PROGRAMS", 0, MODELS / "net_2.13.pt2", "0 programs"),
        ("formats.executorch.reader.MAX_METHODS", 0, MODELS / "net.pte", "0 methods"),
        ("formats.executorch.reader_values.MAX_DIMENSIONS", 3, MODELS / "net.pte", "3 dimensions"),
    ],
)
def test_a_lowered_limit(monkeypatch, constant, value, path, limit):
    monkeypatch.setattr(f"schemachk.{constant}", value)
    with pytest.raises(InputError, match=f"over the limit of {limit}"):
        ModelCompatibilityInfo.get(path)


def test_copies_of_a_traced_class_count_once(monkeypatch):
    def traced(copies):
        blocks = [torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU()) for _ in range(copies)]
        return as_torchscript(torch.jit.trace(torch.nn.Sequential(*blocks, torch.nn.Tanh()), X))

    monkeypatch.setattr("schemachk.formats.torchscript.reader_syntax.MAX_DECLARATION_PUNCTUATION", 2000)
    model = traced(60)
    assert [use.name for use in ModelCompatibilityInfo.get(model).operators] == [
        "aten::linear",
        "aten::relu",
        "aten::tanh",
    ]
    assert judged(model).findings == ()

    edits = iter([*[b"torch.relu"] * 40, b"torch.absent", *[b"torch.relu"] * 19])
    one_differs = rezipped(model, ".py", lambda code: re.sub(rb"torch\.relu", lambda _: next(edits), code))
    assert causes(judged(one_differs)) == [("missing-operator", "aten::absent")]


@pytest.mark.parametrize("offset", [1 << 62, 1 << 63, (1 << 64) - 1])
@pytest.mark.parametrize("is_file", [False, True])
def test_a_huge_offset_in_a_zip64_record(offset, is_file, write):
    data = (LITE / "attention.ptl").read_bytes()
    end = data.rindex(b"PK\5\6")
    entries, size = struct.unpack_from("<HI", data, end + 10)
    record = struct.pack("<4sQ2H2I4Q", b"PK\6\6", 44, 45, 45, 0, 0, entries, entries, size, offset)
    damaged = data[:end] + record + struct.pack("<4sIQI", b"PK\6\7", 0, end, 1) + data[end:]
    with pytest.raises(InputError, match="is damaged"):
        ModelCompatibilityInfo.get(write("model.ptl", damaged) if is_file else damaged)


def test_libraries_of_a_wheel_share_the_limits(tmp_path, monkeypatch):
    library = library_with(tmp_path / "a.so", exports=[f"f{n}" for n in range(20)], flags=()).read_bytes()

    def read_wheel(copies):
        with zipfile.ZipFile(tmp_path / "a.whl", "w") as wheel:
            wheel.writestr("a.dist-info/WHEEL", "")
            for number in range(copies):
                wheel.writestr(f"a/{number}.so", library if copies < 10 else b"")
        return ModelCompatibilityInfo.get(tmp_path / "a.whl")

    monkeypatch.setattr("schemachk.formats.extension.reader.MAX_SYMBOLS", 50)
    assert read_wheel(1).format == "extension"
    for copies, limit in ((3, "50 symbols"), (2001, "2,000 libraries")):
        with pytest.raises(InputError, match=limit):
            read_wheel(copies)


@pytest.mark.parametrize("instruction", [("LIST_UNPACK", 4096, 0), ("JF", 1 << 20, 0), ("WAIT", 0, 0)])
def test_a_check_that_stops_early_is_no_pass(instruction):
    result = judged(lite(instructions=(instruction,) * 10_001))
    assert result.verdict == "unknown" and ("model-not-read", None) in causes(result)


def test_a_type_that_nests_with_each_statement():
    code = "def f(x: Tensor):\n" + " x = [x]\n" * 700 + " torch.append(x, x)\n torch.relu(x)\n"
    assert judged(torchscript(code)).verdict != "compatible"


def test_a_long_type_is_not_repeated_whole():
    words = ",".join(f"t{number}" for number in range(3000))
    assert sum(len(finding.message) for finding in judged(lite(types=(f"Tuple[{words}]",))).findings) < 2000


@pytest.mark.parametrize(
    ("text", "limit"),
    [("[" * 100_000, "nested deeper than the limit"), ("[" + "[]," * 700_000, "limit of 200 MB")],
    ids=["deep", "wide"],
)
def test_a_snapshot_past_a_limit(text, limit):
    with pytest.raises(InputError, match=limit):
        RuntimeCompatibilityInfo.from_json(text)


def test_a_snapshot_of_too_many_symbols():
    stored = json.loads((FIXTURES / "formats/snapshot-1.json").read_text())
    stored["exports"] = base64.b64encode(zlib.compress(b"\t\n" * 1_000_000 + b"\t")).decode()
    with pytest.raises(InputError, match="1,000,000 symbols"):
        list(RuntimeCompatibilityInfo.from_json(json.dumps(stored)).runtime.exports.rows())


def test_a_snapshot_with_an_unqualified_class_can_be_added():
    assert judged(MODELS / "net.pt", runtime("torch@2.13").adding(edited("executorch@1.4", classes=["odd"])))


@pytest.mark.parametrize("path", [LITE / "attention.ptl", MODELS / "net.pt", MODELS / "net_2.13.pt2"])
def test_a_zip_model_of_over_4_gb(path, tmp_path):
    """The weights are a hole in a sparse file, and all else lies past them."""
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "big", "w") as new:
        weights = zipfile.ZipInfo(f"{old.namelist()[0].partition('/')[0]}/data/99")
        with new.open(weights, "w", force_zip64=True):
            pass
        weights.file_size = weights.compress_size = PAST_4_GB
        new.start_dir += PAST_4_GB
        for name in old.namelist():
            new.writestr(name, old.read(name))
    assert (tmp_path / "big").stat().st_size > PAST_4_GB
    assert judged(tmp_path / "big") == judged(path)


def test_an_executorch_program_of_over_4_gb(tmp_path):
    data = (MODELS / "net_xnnpack.pte").read_bytes()
    (segments,) = struct.unpack_from("<Q", data, 24)
    with open(tmp_path / "big", "wb") as file:
        file.write(data[:24] + struct.pack("<Q", PAST_4_GB) + data[32:segments])
        file.seek(PAST_4_GB)
        file.write(data[segments:])
    assert judged(tmp_path / "big", "executorch@1.4") == judged(data, "executorch@1.4")
    assert judged(data, "executorch@1.4")
