"""The cache changes no result: each run is compared with one that has `--no-cache`."""

import ast
import os
import shutil
import sys
from contextlib import contextmanager

import pytest

import schemachk
from schemachk.sources import readers
from schemachk.sources.cache import memo, store
from schemachk.sources.cache.codec import Codec
from schemachk.sources.cache.folder import open_folder
from schemachk.sources.cache.store import Store, code_version
from schemachk.sources.cpp.all_signatures import SignatureReader
from schemachk.sources.cpp.unit_calls import UnitReader
from schemachk.sources.git.blobs import Blobs
from schemachk.sources.python.call_reader import CallReader
from tests.repositories import Checkout
from tests.support import ROOT

OPS = """#include "names.h"
#include "../table.json"
at::Tensor crop(const at::Tensor& x, Size size);
TORCH_LIBRARY(TORCH_EXTENSION_NAME, m) {
  m.def(CROP);
  m.def(PAD);
#if WITH_BLUR
  m.def("blur(Tensor x, double by) -> Tensor");
#endif
  m.impl("crop", torch::kCPU, &crop);
}
"""
NAMES = '#define CROP "crop(Tensor x, int size) -> Tensor"\nusing Size = int64_t;\n'
PROJECT = {
    "schemachk.toml": 'sources = ["src"]\ndefines = { WITH_BLUR = 0 }\n',
    "setup.py": 'setup(ext_modules=[CppExtension("demo", ["src/ops.cpp"])])\n',
    "include/names.h": NAMES,
    "table.json": '#define PAD "pad(Tensor x) -> Tensor"\n',
    "shared.py": 'SCHEMA = "flip(Tensor x) -> Tensor"\n',
    "src/ops.cpp": OPS,
    "src/define.py": 'import torch, shared\ntorch.library.Library("demo", "FRAGMENT").define(shared.SCHEMA)\n',
    "src/handles.py": "import torch\ncut = torch.ops.demo.crop\n",
    "src/use.py": "import handles, torch\nhandles.cut(x, 1)\nhandles.fill(x, 1)\ntorch.ops.demo.flip(x)\n",
    "src/wrapped.py": 'from vendor import register\nregister("turn(Tensor x, double by) -> Tensor")\n',
}
WRAPPER = '[[wrappers]]\nfunction = "register"\nnamespace = "demo"\nparameters = ["schema"]\n'
# Each changes the result, and leaves alone the files that declare or call the operator.
EDITS = {
    "a macro in a header outside the sources": {"include/names.h": NAMES.replace("int size", "int size, int more")},
    "a type in that header": {"include/names.h": NAMES.replace("int64_t", "double")},
    "a new header that hides it": {"src/names.h": NAMES.replace("int size", "float size")},
    "an included file with another suffix": {"table.json": '#define PAD "pad(Tensor x, double by) -> Tensor"\n'},
    "an imported module outside the sources": {"shared.py": 'SCHEMA = "flip(Tensor x, int dim) -> Tensor"\n'},
    "a new module that hides it": {"src/shared.py": 'SCHEMA = "flip(Tensor x, int dim) -> Tensor"\n'},
    "a new alias": {"src/handles.py": "import torch\ncut = torch.ops.demo.crop\nfill = torch.ops.demo.pad\n"},
    "an alias that moves": {"src/handles.py": "import torch\ncut = torch.ops.demo.pad\n"},
    "the name of the extension": {"setup.py": PROJECT["setup.py"].replace('"demo"', '"other"')},
    "defines": {"schemachk.toml": PROJECT["schemachk.toml"].replace("0", "1")},
    "wrappers": {"schemachk.toml": PROJECT["schemachk.toml"] + WRAPPER},
    "exclude": {"schemachk.toml": PROJECT["schemachk.toml"] + 'exclude = ["define.py"]\n'},
    "extensions": {"schemachk.toml": PROJECT["schemachk.toml"] + 'extensions = [{ name = "x", sources = ["src"] }]\n'},
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    checkout = Checkout.create(tmp_path / "project")
    checkout.commit(PROJECT)
    monkeypatch.chdir(checkout.path)
    return checkout


@contextmanager
def without_readers():
    """A run that reads any C++ or Python again fails."""
    read_declarations = readers.Readers.read_declarations

    def only_yaml(self, job):
        assert job.language is readers.YAML or not job.paths
        return read_declarations(self, job)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(readers.Readers, "read_declarations", only_yaml)
        for reader in (CallReader, SignatureReader, UnitReader):
            patch.setattr(reader, "make", None)
        yield


def entries(folder):
    return sorted(path for path in folder.iterdir() if len(path.name) == 64)


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("source", [".", "git::"])
def test_an_edit_is_seen_in_whatever_file(cli, project, source, edit):
    before = cli("lint", source)
    project.stage(EDITS[edit])
    after = cli("lint", source, "--no-cache")
    assert after != before
    assert cli("lint", source) == after
    with without_readers():
        assert cli("lint", source) == after


def test_the_hook_and_diff_agree_with_uncached_runs_over_a_history(cli, project):
    statuses = set()
    for edit in EDITS.values():
        project.stage(edit)
        for words in (["hook"], ["diff", "git:HEAD", "."]):
            expected = cli(*words, "--no-cache")
            statuses.add(expected.status)
            assert [cli(*words), cli(*words)] == [expected, expected]
        project.commit({})
    assert {0, 1} <= statuses


@pytest.mark.parametrize("words", [["lint"], ["snapshot"]])
def test_every_form_of_declaration_survives_the_cache(cli, words):
    for folder in ("sources", "lint", "demo", "cpp_kernels"):
        expected = cli(*words, ROOT / "fixtures" / folder, "--format", "json", "--no-cache")
        assert cli(*words, ROOT / "fixtures" / folder, "--format", "json") == expected
        with without_readers():
            assert cli(*words, ROOT / "fixtures" / folder, "--format", "json") == expected


def test_only_the_edited_file_is_read_again(cli, project, monkeypatch):
    cli("lint", ".")
    project.write({"src/more.cpp": 'TORCH_LIBRARY(more, m) { m.def("f(Tensor x) -> Tensor"); }\n', "src/more.py": ""})
    read, make = [], UnitReader.make
    monkeypatch.setattr(UnitReader, "make", lambda self, input: read.append(input.file.path) or make(self, input))
    monkeypatch.setattr(CallReader, "make", None)
    assert "4 operators" in cli("lint", ".").out
    assert read == ["src/more.cpp"]


def test_after_an_edit_git_is_not_asked_for_the_other_cpp_files(cli, project, monkeypatch):
    more = 'TORCH_LIBRARY(more, m) { m.def("f(Tensor x) -> Tensor"); }\n'
    project.commit({"src/more.cpp": more, "src/kernel.cpp": "int kernel;\n"})
    project.stage({"src/more.cpp": more.replace("x", "y")})
    cli("hook")
    project.stage({"src/more.cpp": more.replace("x", "z")})
    expected = cli("hook", "--no-cache")
    asked, read = set(), Blobs.read
    monkeypatch.setattr(Blobs, "read", lambda self, ids: asked.update(found := read(self, ids)) or found)
    assert cli("hook") == expected
    assert more.replace("x", "z").encode() in asked
    assert asked.isdisjoint([OPS.encode(), NAMES.encode(), b"int kernel;\n"])


def test_a_file_that_was_skipped_is_read_when_its_macro_starts_to_open_a_library(cli, project):
    use = '#include "open.h"\nOPEN(more) { m.def("f(Tensor x, double by) -> Tensor"); }\n'
    project.write({"src/open.h": "#define OPEN(name) void name(Module m)\n", "src/more.cpp": use})
    before = cli("lint", ".")
    project.write({"src/open.h": "#define OPEN(name) TORCH_LIBRARY(name, m)\n"})
    assert cli("lint", ".") == cli("lint", ".", "--no-cache") != before


def test_a_lint_entry_does_not_hide_a_change_to_unread_code(cli, project):
    code = 'std::string text() { return "f(Tensor x)"; }\nTORCH_LIBRARY(more, m) { m.def(text()); }\n'
    for side, text in (("old", code), ("new", code.replace("x)", "y)"))):
        project.write({f"{side}/a.cpp": text + 'TORCH_LIBRARY(b, m) { m.def("g() -> int"); }\n'})
        cli("lint", side)
    assert "unread-code-changed" in cli("diff", "old", "new").out


DAMAGE = {
    "empty": lambda path, other: path.write_bytes(b""),
    "cut short": lambda path, other: path.write_bytes(path.read_bytes()[:-9]),
    "still valid JSON": lambda path, other: path.write_bytes(path.read_bytes().replace(b"crop", b"drop")),
    "another entry": lambda path, other: path.write_bytes(other),
    "a folder": lambda path, other: (path.unlink(), path.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_ignored(cli, project, cache_folder, damage):
    project.stage(EDITS["a type in that header"])
    expected = cli("lint", "."), cli("hook")
    paths = entries(cache_folder)
    for path, other in zip(paths, [path.read_bytes() for path in paths[1:] + paths[:1]], strict=True):
        DAMAGE[damage](path, other)
    assert (cli("lint", "."), cli("hook")) == expected
    assert len(os.listdir(cache_folder)) == len(paths) + 2  # no temporary file is left


def test_a_cache_that_cannot_be_written_is_still_read(cli, project, monkeypatch):
    def refuse(path, mode="r", **options):
        if mode != "rb":
            raise PermissionError
        return open(path, mode, **options)

    before = cli("lint", ".")
    monkeypatch.setattr(store, "open", refuse, raising=False)
    with without_readers():
        assert cli("lint", ".") == before
    project.stage(EDITS["defines"])
    assert cli("lint", ".") == cli("lint", ".", "--no-cache") != before


def test_nothing_is_stored_when_the_cache_is_off(cli, project, cache_folder, monkeypatch):
    cli("lint", ".", "--no-cache")
    assert schemachk.diff("git:HEAD", ".") is not None
    monkeypatch.setenv("SCHEMACHK_NO_CACHE", "1")
    cli("lint", ".")
    assert not cache_folder.exists()


@pytest.mark.parametrize("folder", ["project/.cache", "link/.cache", "file/cache", "open"])
def test_a_folder_that_is_unsafe_or_unusable_is_not_used(cli, project, tmp_path, monkeypatch, folder):
    (tmp_path / "link").symlink_to(project.path)
    (tmp_path / "file").touch()
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o777)
    monkeypatch.setenv("SCHEMACHK_CACHE_DIR", str(tmp_path / folder))
    assert cli("lint", ".") == cli("lint", ".", "--no-cache")
    assert not list(tmp_path.rglob("tally"))


@pytest.mark.skipif(sys.platform != "linux", reason="the default differs")
@pytest.mark.parametrize(("variable", "expected"), [("{}/caches", "caches"), ("relative", ".cache"), ("", ".cache")])
def test_the_default_folder(tmp_path, monkeypatch, variable, expected):
    monkeypatch.delenv("SCHEMACHK_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", variable.format(tmp_path))
    assert open_folder() == str(tmp_path / expected / "schemachk")


def test_the_entries_that_were_used_longest_ago_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_CACHE_BYTES", 10 * 4096)
    (tmp_path / "notes.txt").write_text("not an entry")
    cache = Store(str(tmp_path), "1")
    for number in range(50):
        cache.write(cache.key(number), b"content")
        os.utime(tmp_path / cache.key(number), (number, number))
        assert cache.read(cache.key(0)) == b"content"
        assert len(entries(tmp_path)) <= 10
    assert [cache.read(cache.key(number)) for number in (1, 49)] == [None, b"content"]
    assert (tmp_path / "notes.txt").exists()


def test_an_edit_to_a_reader_or_another_python_changes_every_key(tmp_path, monkeypatch):
    package = shutil.copytree(ROOT / "schemachk", tmp_path / "copy", ignore=shutil.ignore_patterns("data", "*.pyc"))
    versions = [code_version.__wrapped__(str(package))]
    assert versions == [code_version(schemachk.__path__[0])]
    for name in ("sources/cpp/lexer.py", "domain/usage.py", "files.py"):
        (package / name).write_text("")
        versions.append(code_version.__wrapped__(str(package)))
    monkeypatch.setattr(sys, "version", "4.0")
    versions.append(code_version.__wrapped__(str(package)))
    assert len({Store("", version).key("same") for version in versions}) == 5


def test_the_readers_use_no_code_that_the_version_leaves_out():
    package = ROOT / "schemachk"
    trees = (ast.parse(path.read_text()) for path in (package / "sources").rglob("*.py"))
    modules = {node.module or "" for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    used = {module.split(".")[1] for module in modules if module.startswith("schemachk.")}
    assert {name for name in used if (package / name).is_dir()} == set(store.READING_PACKAGES)


def test_the_codec_keeps_types_and_makes_no_others():
    codec = Codec()
    value = [(1, True, None), {("a",): frozenset(["\ud83d\ude00", "é\0"])}, {2}]
    assert repr(codec.decode(codec.encode(value))[0]) == "(1, True, None)"
    assert codec.decode(codec.encode(value)) == value
    assert codec.encode([memo]) is None
    assert [codec.decode(text) for text in (b'{"eval":["1"]}', b"{}", b"[" * 100_000, b"\xff")] == [None] * 4


def test_the_hook_shows_the_staged_line_of_a_caller(cli, project):
    project.stage(EDITS["an imported module outside the sources"])
    project.write({"src/use.py": "\n\n\nnot_staged()\n"})
    first = cli("hook")
    assert "torch.ops.demo.flip(x)\n" in first.out and "not_staged" not in first.out
    assert cli("hook") == first


def test_a_file_whose_calls_cannot_be_read_is_reported_in_every_run(cli, project):
    project.write({"src/broken.py": "import torch\ntorch.ops.demo.crop(x\n"})
    first = cli("lint", ".")
    assert "src/broken.py" in first.out
    assert cli("lint", ".") == first
