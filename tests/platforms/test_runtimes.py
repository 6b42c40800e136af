"""Bundled releases for other platforms, and a torch wheel or folder as the runtime."""

import os

import pytest
import torch

from schemachk import RuntimeCompatibilityInfo
from schemachk.domain.platforms import Platform
from schemachk.domain.runtime import Build
from schemachk.runtimes import releases, symbol_store
from schemachk.runtimes.platform_builds import bundled_platforms
from schemachk.runtimes.symbol_store import SymbolStore, store_symbols
from schemachk.runtimes.torch_files import read_torch_build
from tests.platforms.libraries import MACOS, WINDOWS, checked, package_wheel, torch_files, wheel
from tests.saving import LITE

STABLE = [MACOS / "stable.so", MACOS / "universal.so", WINDOWS / "stable.pyd", WINDOWS / "delayed.pyd"]


def test_every_release_has_every_platform():
    for release in releases.minors("torch"):
        assert bundled_platforms(release) == ["linux-aarch64", "linux-x86_64", "macos-arm64", "windows-x86_64"]


@pytest.mark.parametrize("library", STABLE)
def test_a_plain_release_is_its_build_for_the_librarys_platform(cli, library):
    missing = "missing-shim: it needs a C shim added in 2.10: `torch_library_impl`"
    assert checked(cli, library, "--runtime", "torch@2.9") == (1, "incompatible", [missing])
    assert checked(cli, library, "--runtime", "torch@2.10") == (0, "compatible", [])


def test_the_report_names_the_build_that_was_used(cli):
    assert "torch@2.9: torch 2.9.1, macos-arm64" in cli("check", STABLE[0], "--runtime", "torch@2.9").out


def test_a_library_added_with_with_keeps_the_choice_of_platform(cli):
    assert checked(cli, STABLE[0], "--runtime", "torch@2.10", "--with", MACOS / "chained.so")[1] == "compatible"


@pytest.mark.parametrize(
    ("library", "runtime", "verdict"),
    [
        (MACOS / "stable.so", "torch@2.10+macos-arm64", "compatible"),
        (MACOS / "stable.so", "torch@2.10+linux-x86_64", "unknown"),
        (MACOS / "stable.so", "torch@2.10+windows-x86_64", "unknown"),
        (MACOS / "intel.so", "torch@2.10", "unknown"),
        # Only a build that the user names is certain to be CPU-only.
        (WINDOWS / "cuda.pyd", "torch@2.10", "unknown"),
        (WINDOWS / "cuda.pyd", "torch@2.10+windows-x86_64", "incompatible"),
    ],
)
def test_a_named_platform_is_kept(cli, library, runtime, verdict):
    _, found, messages = checked(cli, library, "--runtime", runtime)
    assert found == verdict
    assert any(message.startswith("platform-differs") for message in messages) == (verdict == "unknown")


def test_an_unknown_platform_lists_the_bundled_ones(cli):
    assert "+macos-arm64 and +windows-x86_64" in cli("check", STABLE[0], "--runtime", "torch@2.9+cu128").refusal()


@pytest.mark.parametrize("library", [MACOS / "chained.so", WINDOWS / "cpp.pyd"])
def test_a_wheel_that_uses_the_cpp_api_runs_on_the_release_that_it_pins(cli, write, library):
    path = write("demo.whl", package_wheel(library, requires="torch==2.9.1"))
    assert checked(cli, path, "--runtime", "torch@2.9") == (0, "compatible", [])
    assert checked(cli, path, "--runtime", "torch@2.10")[:2] == (3, "unknown")


def test_a_shim_is_dated_by_the_builds_for_its_own_platform(cli):
    """Linux has had this shim since 2.2, and the Windows wheels of 2.4 to 2.6 export no shims."""
    messages = checked(cli, WINDOWS / "stable.pyd", "--runtime", "torch@2.5")[2]
    assert any("a C shim that is only in 2.3 and 2.7 to " in message for message in messages)


def test_an_import_must_be_in_the_library_that_it_names(cli, write):
    files = torch_files(WINDOWS)
    files["torch/lib/c10.dll"], files["torch/lib/torch_cpu.dll"] = (
        files["torch/lib/torch_cpu.dll"],
        files["torch/lib/c10.dll"],
    )
    assert checked(cli, WINDOWS / "stable.pyd", "--runtime", write("torch.whl", wheel(files)))[1] == "incompatible"


def test_an_import_from_a_library_of_the_wheel_is_looked_up_in_that_library(cli, write):
    """The extension is made to ask `own.dll` for what it takes from `c10.dll`."""
    extension = write("a/cpp.pyd", (WINDOWS / "cpp.pyd").read_bytes().replace(b"c10.dll", b"own.dll"))
    for content, verdict in (("c10.dll", "compatible"), ("torch_cpu.dll", "unknown")):
        own = write("a/Own.dll", (WINDOWS / content).read_bytes())
        path = write("demo.whl", package_wheel(extension, own, requires="torch==2.9.1"))
        assert checked(cli, path, "--runtime", "torch@2.9")[1] == verdict


@pytest.mark.parametrize(("folder", "library"), [(MACOS, STABLE[0]), (WINDOWS, STABLE[2])])
def test_a_torch_wheel_or_folder_is_read_and_not_taken_for_its_release(cli, write, tmp_path, folder, library):
    """The stand-in calls itself 2.9.1, and has a shim that the real one lacks."""
    files = torch_files(folder)
    for name, content in files.items():
        write(f"site-packages/{name}", content)
    for runtime in (write("torch.whl", wheel(files)), tmp_path / "site-packages/torch", tmp_path / "site-packages"):
        assert checked(cli, library, "--runtime", runtime) == (0, "compatible", [])


def test_a_torch_wheel_can_be_what_a_library_was_built_with(cli, write):
    built_with = write("torch.whl", wheel(torch_files(WINDOWS)))
    assert checked(cli, WINDOWS / "cpp.pyd", "--runtime", "torch@2.9", "--built-with", built_with)[1] == "compatible"


def test_a_snapshot_of_a_torch_wheel_gives_the_same_runtime(write):
    runtime = RuntimeCompatibilityInfo.get(write("torch.whl", wheel(torch_files(WINDOWS, "2.9.1+cu128", "12.8"))))
    assert runtime.build == Build("torch", "2.9.1+cu128", "windows-x86_64", "CUDA 12.8")
    assert RuntimeCompatibilityInfo.from_json(runtime.to_json()) == runtime


def test_the_files_of_the_installed_torch_agree_with_the_running_one():
    build = read_torch_build(os.path.dirname(torch.__file__))
    assert (build.version, build.cxx11_abi) == (torch.__version__, torch._C._GLIBCXX_USE_CXX11_ABI)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"torch/version.py": "import os; __version__ = os.getcwd()"}, "gives no version"),
        ({"torch/lib/torch_cpu.dll": b"MZx\0"}, "is damaged: `torch/lib/torch_cpu.dll`: the library is cut short"),
    ],
)
def test_a_damaged_torch_wheel_is_named(cli, write, change, words):
    path = write("torch.whl", wheel(torch_files(WINDOWS) | change))
    message = cli("check", WINDOWS / "stable.pyd", "--runtime", path).refusal()
    assert "torch.whl" in message and words in message


def test_a_torch_wheel_is_not_a_list_of_operators(cli, write):
    path = write("torch.whl", wheel(torch_files(WINDOWS)))
    assert "only running torch lists its operators" in cli("diff", path, "torch@2.9").refusal()


def test_a_saved_model_is_decided_on_a_release_and_not_on_a_nightly(cli, write):
    model = LITE / "attention.ptl"
    assert checked(cli, model, "--runtime", "torch@2.13+macos-arm64")[1] == "compatible"
    assert checked(cli, model, "--runtime", "torch@1.13+macos-arm64")[1] == "incompatible"
    for version in ("2.13.0.dev20260101", "1.13.0a0+git1234", "9.0.0"):
        assert checked(cli, model, "--runtime", write("torch.whl", wheel(torch_files(MACOS, version))))[1] == "unknown"


def test_an_optional_operator_is_not_assumed_on_another_platform(cli, tmp_path):
    def add(x):
        return torch.ops.quantized.add(x, x, 1.0, 0)

    torch.jit.save(torch.jit.script(add), path := str(tmp_path / "model.pt"))
    assert checked(cli, path, "--runtime", "torch@2.13")[1] == "compatible"
    _, verdict, (message,) = checked(cli, path, "--runtime", "torch@2.13+windows-x86_64")
    assert verdict == "unknown" and message.startswith("operator-assumed: torch@2.13 has the `quantized::` operators")


@pytest.mark.parametrize(("live", "name"), [("darwin-arm64", "macos-arm64"), ("win32-AMD64", "windows-x86_64")])
def test_the_platform_of_a_live_snapshot(live, name):
    assert str(Platform.parse(live)) == name


def test_the_store_gives_back_each_build_and_replaces_a_patch(tmp_path, monkeypatch):
    monkeypatch.setattr(symbol_store, "_ROWS_IN_BLOCK", 2)
    path = str(tmp_path / "symbols.zip")
    linux, old, new = (Build("torch", *each) for each in [("2.9.1", "l"), ("2.9.0", "m"), ("2.9.1", "m")])
    rows = [f"{name}\tlib" for name in ("a", "b", "ba", "bb", "bc", "c")]
    store_symbols({linux: rows, old: ["b\tlib", "gone\tlib"]}, path)
    store_symbols({new: ["a\tlib"]}, path)
    store = SymbolStore(path)
    assert store.builds == [linux, new] and store.find("2.9", "m") == new
    assert list(store.search()) == [(rows[0], 0b11), *((row, 0b01) for row in rows[1:])]
    for prefix in ("a", "b", "b\t", "bb\t", "c\tlib", "0", "z"):
        assert [row for row, _ in store.search(prefix)] == [row for row in rows if row.startswith(prefix)]
