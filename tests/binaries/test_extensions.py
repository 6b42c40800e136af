"""Extension libraries and wheels."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from schemachk.containers import elf
from tests.binaries.building import LINK_TORCH, TORCH, compile_library, library_with, really_loads
from tests.binaries.in_memory import (
    BY_NAME,
    MUL_SCALAR,
    MUL_SCALAR_WITH_BOOL,
    PARSE_WITH_NEW_STRING,
    PARSE_WITH_OLD_STRING,
    SHIM,
)
from tests.support import CASES, FIXTURES, ROOT, case_rows


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return compile_library(FIXTURES / "binaries/plain.cpp", tmp_path_factory.mktemp("plain") / "plain.so", *LINK_TORCH)


@pytest.fixture(scope="module")
def stable(tmp_path_factory):
    output = tmp_path_factory.mktemp("stable") / "stable.so"
    target = "-DTORCH_TARGET_VERSION=0x020a000000000000"
    return compile_library(FIXTURES / "binaries/stable.cpp", output, target, *LINK_TORCH)


def wheel(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content.read_bytes() if isinstance(content, Path) else content)
        archive.writestr("demo-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    return path


def test_the_cpp_api_links_and_is_compatible_only_with_its_own_release(plain, installed, check, cli):
    assert really_loads(plain) == [True]
    verdict, findings = check(plain, installed)
    assert (verdict, list(findings)) == ("unknown", ["unstable-abi"])
    assert ": links" in cli("check", plain, "--runtime", installed).out
    assert check(plain, installed, "--built-with", "torch@2.13") == ("compatible", {})
    assert check(plain, installed, "--built-with", "torch@2.12")[0] == "unknown"
    assert check(plain, "torch@2.1", "--built-with", "torch@2.1")[0] == "incompatible"


def test_the_stable_abi_runs_from_its_target_on(stable, installed, check, cli):
    assert really_loads(stable) == [True]
    assert check(stable, installed) == ("compatible", {})
    verdict, findings = check(stable, "torch@2.9")
    assert verdict == "incompatible" and "a C shim added in 2.10" in findings["missing-shim"]["message"]
    result = cli("check", stable)
    assert result.status == 0 and "runs on torch 2.10 to 2." in result.out and "2.9: missing-shim" in result.out


def test_verdicts_agree_with_the_dynamic_linker(tmp_path, installed, check):
    libraries = {
        "compatible": library_with(tmp_path / "a.so", [SHIM]),
        "missing-symbol": library_with(tmp_path / "b.so", [MUL_SCALAR_WITH_BOOL]),
        "string-abi": library_with(tmp_path / "c.so", [PARSE_WITH_OLD_STRING]),
        "missing-shim": library_with(tmp_path / "d.so", ["aoti_torch_cpu_fn_square"]),
    }
    assert really_loads(*libraries.values()) == [True, False, False, False]
    results = [check(library, installed) for library in libraries.values()]
    assert [next(iter(findings), verdict) for verdict, findings in results] == list(libraries)
    assert [verdict for verdict, _ in results[1:]] == ["incompatible"] * 3
    changed = results[1][1]["missing-symbol"]
    assert "calls `aten::mul.Scalar`, whose signature changed" in changed["message"]
    assert (changed["operator"], changed["symbols"]) == ("aten::mul.Scalar", [MUL_SCALAR_WITH_BOOL])
    assert "the old C++ string ABI" in results[2][1]["string-abi"]["message"]


def test_the_near_misses_really_load(tmp_path, installed, check):
    libraries = [
        library_with(tmp_path / "a.so", [MUL_SCALAR, PARSE_WITH_NEW_STRING, BY_NAME], strings=["aten::sum"]),
        library_with(tmp_path / "b.so", [SHIM, "PyErr_Occurred"]),
        library_with(tmp_path / "c.so", [SHIM], flags=(*LINK_TORCH[:2], "-ltorch")),
    ]
    assert really_loads(*libraries) == [True] * 3
    assert [check(library, installed, "--built-with", installed) for library in libraries] == [("compatible", {})] * 3


def test_a_library_given_with_with_is_parsed_once(tmp_path, check, monkeypatch):
    parsed = []
    parse = elf.ElfLibrary
    monkeypatch.setattr(elf, "ElfLibrary", lambda file: parsed.append(file.name) or parse(file))
    helper = library_with(tmp_path / "libhelper.so", exports=["aoti_torch_cpu_fn_square"])
    library = library_with(tmp_path / "_C.so", ["aoti_torch_cpu_fn_square"], flags=(*LINK_TORCH, helper))
    assert check(library, "torch@2.13", "--with", helper) == ("compatible", {})
    assert sorted(parsed) == sorted(map(str, (library, helper)))


def test_what_fails_to_load_for_another_reason_is_never_compatible(tmp_path, installed, check):
    helper = library_with(tmp_path / "libhelper.so", flags=())
    libraries = [
        library_with(tmp_path / "not_linked.so", [SHIM], flags=()),
        library_with(tmp_path / "stray_symbol.so", [SHIM, "defined_nowhere"]),
        library_with(tmp_path / "stray_library.so", [SHIM], flags=(*LINK_TORCH, helper)),
    ]
    assert really_loads(*libraries) == [False] * 3
    for library in libraries:
        verdict, findings = check(library, installed, "--built-with", installed)
        assert (verdict, list(findings)) == ("unknown", ["import-unchecked"])


def test_the_string_abi_belongs_to_the_build(tmp_path, check):
    library = library_with(tmp_path / "old.so", [PARSE_WITH_OLD_STRING])
    assert [check(library, f"torch@{version}")[0] for version in ("2.6", "2.7")] == ["unknown", "incompatible"]


def test_a_cuda_library_needs_a_cuda_build(tmp_path, installed, check):
    library = library_with(tmp_path / "gpu.so", [SHIM], flags=(*LINK_TORCH, library_with(tmp_path / "libc10_cuda.so")))
    assert really_loads(library) == [False]
    assert list(check(library, installed)[1]) == ["missing-library"]
    assert check(library, "torch@2.13")[0] == "compatible"


@pytest.mark.parametrize(
    ("strings", "absent"),
    [
        (["aten::sum", "dim_IntList", "basic_string::append"], None),
        (["aten::align_to"], "aten::align_to"),
        (["aten::sum", "dim_DimnameList"], "aten::sum.dim_DimnameList"),
        (["torchvision::nms"], "torchvision::nms"),
        (["mine::f", "f(Tensor x) -> ()"], None),
    ],
)
def test_operators_called_by_name_must_exist(tmp_path, check, strings, absent):
    verdict, findings = check(library_with(tmp_path / "a.so", [BY_NAME], strings=strings), "torch@2.13")
    assert verdict == ("unknown" if absent else "compatible")
    assert [finding["operator"] for finding in findings.values()] == ([absent] if absent else [])


def test_a_library_that_imports_nothing_of_torch_is_unknown(tmp_path, check):
    verdict, findings = check(library_with(tmp_path / "a.so"), "torch@2.13")
    assert (verdict, list(findings)) == ("unknown", ["no-torch-imports"])


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_the_wheel_and_with_provide_symbols(tmp_path, check, method):
    helper = library_with(tmp_path / "libhelper.so", exports=["aoti_torch_cpu_fn_square"])
    flags = (*LINK_TORCH, helper, "-Wl,-rpath,$ORIGIN/../demo.libs")
    library = library_with(tmp_path / "_C.so", [SHIM, "aoti_torch_cpu_fn_square"], flags=flags)
    assert check(library, "torch@2.13")[0] == "unknown"
    assert check(library, "torch@2.13", "--with", helper) == ("compatible", {})
    both = wheel(tmp_path / "both.whl", {"demo/_C.so": library, "demo.libs/libhelper.so": helper}, method)
    assert check(both, "torch@2.13") == ("compatible", {})
    assert "_C.so needs a C shim" in check(both, "torch@2.1")[1]["missing-shim"]["message"]


def test_a_wheel_was_built_with_the_release_that_it_pins(tmp_path, plain, check):
    members = {"demo/_C.so": plain, "demo-1.dist-info/METADATA": "Name: demo\r\nRequires-Dist: torch (==2.13.0)\r\n"}
    pinned = wheel(tmp_path / "a.whl", members)
    assert check(pinned, "torch@2.13") == ("compatible", {})
    assert check(pinned, "torch@2.13", "--built-with", "torch@2.12")[0] == "unknown"


def test_executorchs_own_libraries_are_not_incompatible_with_its_torch(installed, cli):
    libraries = sorted((TORCH.parent / "executorch").rglob("*aot_lib.so"))
    results = cli("check", *libraries, "--runtime", installed, "--format", "json").json["results"]
    assert len(results) >= 2 and {result["verdict"] for result in results} == {"unknown"}


def test_inspect_and_snapshot_recover_what_they_can(plain, stable, tmp_path, cli):
    first, second = cli("inspect", plain, stable, "--format", "json").json["models"]
    assert (first["format"], first["stable_abi"], second["stable_abi"]) == ("extension", False, True)
    assert {"name": "aten::mul.Scalar", "num_args": None} in first["operators"]
    assert {"name": "aten::transpose", "num_args": None} in second["operators"]
    assert first["schemas"] == ["plain::triple(Tensor x, float by=3.0) -> Tensor"]
    result = cli("snapshot", stable, "--format", "text")
    assert result.out == "stable::flip(Tensor(a) x) -> Tensor(a)\n" and "may be missing" in result.err


def test_a_stripped_library_gives_the_same_verdicts(plain, tmp_path, write, check, cli):
    stripped = tmp_path / "stripped.so"
    subprocess.run(["strip", "--strip-all", plain, "-o", stripped], check=True)
    data = stripped.read_bytes()
    headless = write("headless.so", data[:0x28] + bytes(8) + data[0x30:0x3C] + bytes(4) + data[0x40:])
    for runtime in ("torch@2.13", "torch@2.5"):
        assert check(stripped, runtime) == check(headless, runtime) == check(plain, runtime)
    assert cli("snapshot", stripped, "--format", "text").out.startswith("triple(")


def test_another_platform_gets_no_verdict(stable, write, check, cli):
    data = stable.read_bytes()
    verdict, findings = check(write("riscv.so", data[:18] + b"\xf3\0" + data[20:]), "torch@2.1")
    assert (verdict, list(findings)) == ("unknown", ["platform-differs"])
    assert "32-bit" in cli("check", write("x86.so", data[:4] + b"\1" + data[5:])).refusal()


def test_what_is_no_library_is_refused(tmp_path, write, cli):
    source = write("a.c", "int a;")
    subprocess.run(["gcc", "-c", source, "-o", tmp_path / "a.o"], check=True)
    assert "not a shared library" in cli("check", tmp_path / "a.o").refusal()
    assert "no compiled library" in cli("check", wheel(tmp_path / "pure.whl", {"demo.py": ""})).refusal()
    bomb = wheel(tmp_path / "bomb.whl", {"a.so": bytes(60 << 20)})
    assert "limit" in cli("check", bomb).refusal()


def test_a_truncated_library_is_refused(stable, write, cli):
    data = stable.read_bytes()
    for length in (4, 20, 63, 64, 500, *range(4096, len(data), len(data) // 20), len(data) - 1):
        assert "is damaged" in cli("check", write("cut.so", data[:length])).refusal()


def test_a_command_that_needs_no_symbols_does_not_load_them():
    script = """
import sys
from schemachk.cli.main import main
sys.addaudithook(lambda event, details: event == "open" and print(details[0], file=sys.stderr))
main(["diff", "torch@2.12", "torch@2.13", "--format", "json"])
"""
    opened = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True).stderr
    assert "schemas.tsv" in opened and "symbols.tsv" not in opened and "elftools" not in opened


@pytest.mark.parametrize(
    "case",
    [case for case in case_rows("modern/truth.json") if case["format"] in ("extension", "aoti")],
    ids=lambda case: case["file"],
)
def test_measured_cases(case, installed, cli):
    result = cli("check", CASES / "modern" / case["file"], "--runtime", installed, "--format", "json").json
    (result,) = result["results"]
    assert result["verdict"] == ("compatible" if case["runs_on"]["2.13.0"] else "incompatible")
    named = {symbol for finding in result["findings"] for symbol in finding.get("symbols", ())}
    assert named == set(case["missing_symbols"]["2.13.0"])
