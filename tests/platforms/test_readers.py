"""Mach-O and PE libraries are read as their loaders read them, and damaged ones are refused."""

import io
import struct

import pytest

from schemachk import InputError
from schemachk.containers import Damaged, OverLimit
from schemachk.containers.library_tables import TableReader
from schemachk.containers.macho_symbols import Binding, chained_bindings, exported_names, opcode_bindings
from schemachk.containers.shared_library import FileRange, starts_like_shared_library
from tests.platforms.libraries import APPLE_C10, APPLE_MUL, MACOS, MSVC_C10, MSVC_MUL, NEWER_SHIM, SHIM, WINDOWS, read

SCHEMA = "demo::scale(Tensor x, float by) -> Tensor"


def reader():
    return TableReader(FileRange(io.BytesIO(), 0, 0))


def patched(path, offset, layout, value):
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, offset, value)
    return bytes(data)


@pytest.mark.parametrize("name", ["opcodes.so", "chained.so"])
def test_a_mach_o_import_names_its_library(name):
    library = read(MACOS / name)
    assert str(library.platform) == "macos-arm64" and library.inherited_search_paths == ("@loader_path/lib",)
    assert library.needed_paths == {name: f"@rpath/{name}" for name in ("libtorch_cpu.dylib", "libc10.dylib")}
    sources = {SHIM: "libtorch_cpu.dylib", APPLE_MUL: "libtorch_cpu.dylib", APPLE_C10: "libc10.dylib"}
    assert library.import_sources == sources
    # It also imports `malloc` from the system, `objc_msgSend` from anywhere, and the weak `torch_optional`.
    assert library.imports == {*sources, "PyModule_Create2"}
    assert library.exports == {"PyInit__C"}


def test_a_dylib_has_a_name_and_exports():
    library = read(MACOS / "libtorch_cpu.dylib")
    assert (library.name, library.exports) == ("libtorch_cpu.dylib", {SHIM, NEWER_SHIM, APPLE_MUL, "torch_optional"})


def test_a_universal_file_is_read_as_its_arm64_slice_unless_another_is_asked_for():
    default, intel = read(MACOS / "universal.so"), read(MACOS / "universal.so", "x86_64")
    assert str(default.platform) == "macos-arm64"
    assert default.imports == read(MACOS / "stable.so").imports and SCHEMA.encode() in default.constants()
    assert str(intel.platform) == "macos-x86_64" and intel.imports == {SHIM, "PyModule_Create2"}


def test_a_pe_import_names_its_dll():
    library = read(WINDOWS / "cpp.pyd")
    assert str(library.platform) == "windows-x86_64" and library.exports == {"PyInit__C"}
    assert set(library.needed) == {"torch_cpu.dll", "c10.dll", "kernel32.dll"}
    assert library.import_sources == {SHIM: "torch_cpu.dll", MSVC_MUL: "torch_cpu.dll", MSVC_C10: "c10.dll"}
    assert library.imports == {SHIM, MSVC_MUL, MSVC_C10}


def test_a_dll_that_is_loaded_on_first_use_counts_only_if_it_is_torchs():
    library = read(WINDOWS / "delayed.pyd")
    assert (library.needed, library.imports) == (("torch_cpu.dll",), {NEWER_SHIM})


@pytest.mark.parametrize("path", [MACOS / "chained.so", WINDOWS / "cpp.pyd"])
def test_inspect_shows_the_operators_and_schemas(cli, path):
    (model,) = cli("inspect", path, "--format", "json").json["models"]
    assert [operator["name"] for operator in model["operators"]] == ["aten::mul.Scalar"]
    assert model["schemas"] == [SCHEMA] and "c10::GradMode::is_enabled" in model["unstable_imports"]


@pytest.mark.parametrize("path", [MACOS / "opcodes.so", MACOS / "universal.so", WINDOWS / "cpp.pyd"])
def test_a_file_that_is_cut_short_is_never_read(cli, write, path):
    data = path.read_bytes()
    for length in [*range(8, 600, 7), *range(600, len(data), 211), len(data) - 1]:
        with pytest.raises(Damaged):
            read(data[:length])
    message = cli("check", write(path.name, data[:-1])).refusal()
    assert path.name in message and "is damaged: the library is cut short" in message


def test_other_files_of_these_formats_are_named_as_what_they_are():
    (header,) = struct.unpack_from("<I", (WINDOWS / "cpp.pyd").read_bytes(), 60)
    cases = {
        "not a shared library": patched(MACOS / "chained.so", 12, "<I", 2),
        "other than arm64 and x86-64": patched(MACOS / "chained.so", 4, "<I", 7),
        "is a Windows program": patched(WINDOWS / "cpp.pyd", header + 22, "<H", 0x22),
        "other than x86-64 and arm64": patched(WINDOWS / "cpp.pyd", header + 4, "<H", 0x14C),
        "limit of 10,000 load commands": patched(MACOS / "chained.so", 16, "<I", 1 << 30),
        "limit of 10,000 sections": patched(WINDOWS / "cpp.pyd", header + 6, "<H", 0xFFFF),
    }
    for words, data in cases.items():
        with pytest.raises(InputError, match=words):
            read(data)


def test_a_java_class_is_not_a_universal_file():
    assert not starts_like_shared_library(b"\xca\xfe\xba\xbe\0\0\0\x34")


def test_an_export_trie_with_a_loop_is_refused():
    with pytest.raises(Damaged, match="has a loop"):
        list(exported_names(b"\0\1a\0\0", reader()))


def test_names_that_share_a_long_prefix_are_limited():
    """Each node adds a letter to a name of a megabyte."""
    first = b"\0\1" + b"a" * (1 << 20) + b"\0"
    offsets = (len(first) + 3 + 7 * node for node in range(201))
    links = [bytes([offset & 0x7F | 0x80, offset >> 7 & 0x7F | 0x80, offset >> 14]) for offset in offsets]
    with pytest.raises(OverLimit, match="symbol names over the limit"):
        list(exported_names(first + b"\0\1b\0".join(links), reader()))


def test_only_the_lazy_table_goes_on_after_done():
    opcodes = b"\x11\x40_a\0\x90\0" + b"\x20\x81\x01\x41_b\0\x90\0" + b"\x3e\x40_c\0\xc0\x02\x08\0"
    everything = [Binding("_a", 1, False), Binding("_b", 129, True), Binding("_c", 0, False)]
    assert list(opcode_bindings(opcodes, reader(), is_lazy=True)) == everything
    assert list(opcode_bindings(opcodes, reader(), is_lazy=False)) == everything[:1]


@pytest.mark.parametrize(
    ("kind", "entries"),
    [
        (2, struct.pack("<IiIi", 2, 8, 0xFD | 1 << 8 | 3 << 9, 0)),
        (3, struct.pack("<QqQq", 2, 8, 0xFFFD | 1 << 16 | 3 << 32, 0)),
    ],
)
def test_chained_imports_with_addends(kind, entries):
    header = struct.pack("<7I", 0, 0, 28, 28 + len(entries), 2, kind, 0)
    bindings = chained_bindings(header + entries + b"_a\0_b\0", reader())
    assert list(bindings) == [Binding("_a", 2, False), Binding("_b", 0, True)]
