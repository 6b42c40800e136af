"""The flatbuffer field numbers are those of the schemas that torch and ExecuTorch ship."""

import re
from importlib.util import find_spec
from pathlib import Path

from schemachk.formats.executorch import fields as executorch_fields
from schemachk.formats.lite import fields as lite_fields


def package_file(package, path):
    return Path(next(iter(find_spec(package).submodule_search_locations)), path).read_text(encoding="utf-8")


def numbers_in(module):
    """Each number of a `fields` module, by table and field."""
    tables = {name: table for name, table in vars(module).items() if isinstance(table, type)}
    return {(name, field): n for name, table in tables.items() for field, n in vars(table).items() if type(n) is int}


def numbers_in_fbs(text):
    text = re.sub(r"//.*", "", text)
    unions = dict(re.findall(r"\bunion (\w+)\s*\{(.*?)\}", text, re.DOTALL))
    numbers = {}
    for union, body in unions.items():
        numbers |= {(union, member): n for n, member in enumerate(re.findall(r"\w+", body), start=1)}
    for table, body in re.findall(r"\btable (\w+)\s*\{(.*?)\}", text, re.DOTALL):
        names = []
        for name, type_ in re.findall(r"(\w+)\s*:\s*(\w*)[^;]*;", body):
            names += [f"{name}_type", name] if type_ in unions else [name]
        numbers |= {(table, name): n for n, name in enumerate(names)}
    return numbers


def test_executorch():
    real = numbers_in_fbs(package_file("executorch", "backends/xnnpack/serialization/schema.fbs"))
    real |= numbers_in_fbs(package_file("executorch", "schema/program.fbs"))
    data_file = numbers_in_fbs(package_file("executorch", "extension/flat_tensor/serialize/flat_tensor.fbs"))
    assert all(real[key] == data_file[key] for key in real.keys() & data_file.keys())
    real |= data_file
    ours = numbers_in(executorch_fields)
    assert len(ours) > 30 and ours == {key: real[key] for key in ours}


def test_lite():
    """torch ships only the header that is generated from its schema. There, field n is at offset 4 + 2n."""
    header = package_file("torch", "include/torch/csrc/jit/serialization/mobile_bytecode_generated.h")
    real = {}
    for table, body in re.findall(r"struct (\w+) FLATBUFFERS_FINAL_CLASS :(.*?)\};", header, re.DOTALL):
        real |= {(table, name.lower()): (int(at) - 4) // 2 for name, at in re.findall(r"VT_(\w+) = (\d+)", body)}
    (members,) = re.findall(r"enum class IValueUnion : uint8_t \{(.*?)\}", header, re.DOTALL)
    real |= {("IValueUnion", name): int(n) for name, n in re.findall(r"(\w+) = (\d+)", members)}
    ours = numbers_in(lite_fields)
    assert len(ours) > 30 and ours == {key: real[key] for key in ours}
