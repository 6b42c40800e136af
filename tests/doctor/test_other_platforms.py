"""`doctor` on the packages of macOS and Windows, whose libraries are only read."""

import pytest

import schemachk
from tests.platforms.libraries import MACOS, NEWER_SHIM, WINDOWS, torch_files


@pytest.fixture
def diagnose(write, tmp_path):
    def run(library, without=""):
        """`without` is a symbol that this torch lacks."""
        for name, content in torch_files(library.parent).items():
            if without and isinstance(content, bytes):  # a Mach-O file stores the ends of its exported names
                content = content.replace(without[-8:].encode(), b"x" * 8)
            write(f"site-packages/{name}", content)
        write(f"site-packages/demo/{library.name}", library.read_bytes())
        (package,) = schemachk.doctor(tmp_path / "site-packages").packages
        return package.verdict, [finding.message for finding in package.findings]

    return run


@pytest.mark.parametrize("library", [MACOS / "stable.so", MACOS / "universal.so", WINDOWS / "stable.pyd"])
def test_an_import_must_be_in_the_library_that_it_names(diagnose, library):
    assert diagnose(library) == ("compatible", [])
    assert diagnose(library, NEWER_SHIM) == ("incompatible", [f"built for torch 2.10 or newer; lacks {NEWER_SHIM}"])


def test_a_library_for_another_processor(diagnose):
    assert diagnose(MACOS / "intel.so") == (
        "incompatible",
        ["cannot load intel.so: it is not a library for macos-arm64"],
    )


def test_a_cuda_build_on_windows(diagnose):
    assert diagnose(WINDOWS / "cuda.pyd") == ("incompatible", ["is a CUDA build, and this torch is CPU-only"])
