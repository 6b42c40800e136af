"""What the fuzzers feed, for `scripts/fuzz.py` and for the quick tests. Only `schemachk.Error` may escape a target."""

import io
import json
import subprocess
import tempfile
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import schemachk
from schemachk import ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible
from schemachk.report.json import json_report
from schemachk.report.models import model_document
from schemachk.schema.grammar import parse_with_lark

FIXTURES = Path(__file__).parent.parent / "fixtures"
EMPTY_PICKLE = b"\x80\x02)."


class Target(NamedTuple):
    seeds: Callable[[], list[bytes]]
    feed: Callable[[bytes], object]


def files(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(FIXTURES.glob(pattern))]


def models(is_zip):
    return [data for data in files("*/*.pt", "*/*.pt[l2e]") if data.startswith(b"PK") == is_zip]


def schema_seeds():
    return [line.partition(b"  #")[0] for text in files("rules/*/*.txt") for line in text.splitlines()]


def feed_schema(data):
    text = data.decode(errors="replace")
    schema = schemachk.parse_schema(text)
    assert schema == parse_with_lark(text) == parse_with_lark(str(schema))


def feed_model(data):
    model = ModelCompatibilityInfo.get(data)
    json_report(model_document("model", model.needs))
    for source in ("executorch@1.4",) if model.format == "executorch" else ("torch@2.1", "torch@2.13"):
        json_report({"findings": is_compatible(runtime(source), model).findings})


@cache
def runtime(source):
    return RuntimeCompatibilityInfo.get(source)


def member_target(*suffixes):
    """The first byte picks a member of a model's zip file, and the rest replaces it, so no checksum is in the way."""

    @cache
    def choices():
        archives = (zipfile.ZipFile(io.BytesIO(data)) for data in models(is_zip=True))
        contents = ({name: archive.read(name) for name in archive.namelist()} for archive in archives)
        found = ((members, name) for members in contents for name in members if name.endswith(suffixes))
        return [(members, name) for members, name in found if len(members[name]) > len(EMPTY_PICKLE)][:256]

    def feed(data):
        members, chosen = choices()[sum(data[:1]) % len(choices())]
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in members.items():
                archive.writestr(name, data[1:] if name == chosen else content)
        feed_model(buffer.getvalue())

    return Target(lambda: [bytes([n]) + members[name] for n, (members, name) in enumerate(choices())], feed)


def elf_seeds():
    source = """
        extern char torch_call_dispatcher, mul __asm__("_ZN2at4_ops10mul_Scalar4callERKNS_6TensorE");
        const void *used[] = {&torch_call_dispatcher, &mul, "aten::sum", "f(Tensor x) -> Tensor"};
        static char name __asm__("_ZL23TORCH_LIBRARY_init_demo") __attribute__((used));
    """
    small = [
        "-shared",
        "-fPIC",
        "-nostdlib",
        "-Wl,-z,noseparate-code,-z,norelro,-soname,libdemo.so,--no-as-needed",
        "-lm",
    ]
    seeds = []
    with tempfile.TemporaryDirectory() as folder:
        for text in (source, source + "char AOTInductorModelContainerRun;"):
            subprocess.run(["gcc", "-xc", "-", *small, "-o", f"{folder}/a.so"], input=text, text=True, check=True)
            seeds.append(Path(folder, "a.so").read_bytes())
    # Without section headers, the symbols are counted another way.
    return [*seeds, seeds[0][:0x28] + bytes(8) + seeds[0][0x30:0x3C] + bytes(4) + seeds[0][0x40:]]


@cache
def one_model_of_each_format():
    read = map(ModelCompatibilityInfo.get, [*models(is_zip=True), *models(is_zip=False), elf_seeds()[0]])
    return list({model.format: model for model in read}.values())


def snapshot_seeds():
    """The stored ones, and one that is cut down from ExecuTorch's."""
    edge = json.loads(runtime("executorch@1.4").to_json())
    edge["schemas"] = [text for text in edge["schemas"] if text.startswith(("aten::add.", "aten::relu."))]
    keys = {"aten::add.out": ["v1/6;0,1|6;0,1"]}
    edge["executorch"] |= {"primitives": ["aten::sym_size.int"], "kernel_keys": keys, "selected_keys": keys}
    return [*files("formats/snapshot-*.json"), json.dumps(edge).encode()]


def feed_snapshot(data):
    described = RuntimeCompatibilityInfo.from_json(data)
    RuntimeCompatibilityInfo.from_json(described.to_json())
    for model in one_model_of_each_format():
        is_compatible(described, model)
    runtime("torch@2.13").adding(described)


def source_target(suffix):
    """The file is compared with a copy that is cut short."""
    folder = cache(tempfile.TemporaryDirectory)

    def feed(data):
        old, new = (Path(folder().name, f"{side}{suffix}") for side in ("old", "new"))
        old.write_bytes(data)
        new.write_bytes(data[: len(data) * 3 // 4])
        json_report({"findings": schemachk.diff(old, new)})

    return Target(lambda: [data for data in files(f"**/*{suffix}") if len(data) < 20_000], feed)


TARGETS = {
    "schema": Target(schema_seeds, feed_schema),
    "cpp": source_target(".cpp"),
    "python": source_target(".py"),
    "yaml": source_target(".yaml"),
    "pickle": member_target("bytecode.pkl", "data.pkl", "constants.pkl"),
    "graph": member_target(".py", "model.json", "program.json"),
    "flatbuffer": Target(lambda: models(is_zip=False), feed_model),
    "elf": Target(elf_seeds, feed_model),
    "macho": Target(lambda: files("platforms/macos/*"), feed_model),
    "pe": Target(lambda: files("platforms/windows/*"), feed_model),
    "gpu": Target(lambda: files("platforms/gpus/*.so", "platforms/windows/cuda.pyd"), feed_model),
    "snapshot": Target(snapshot_seeds, feed_snapshot),
}
