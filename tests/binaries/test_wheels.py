"""Libraries that ship together, what a wheel says about itself, and the system's own libraries."""

import zipfile
from dataclasses import replace

import pytest

from schemachk import RuntimeCompatibilityInfo
from schemachk.formats.extension.wheel_metadata import Metadata, TorchRequirement
from tests.binaries.building import LINK_TORCH, library_with
from tests.binaries.in_memory import (
    BY_NAME,
    MUL_SCALAR,
    MUL_SCALAR_WITH_BOOL,
    SHIM,
    bundled,
    checked,
    extension,
    library,
    messages,
    needing,
    rules,
)
from tests.support import FIXTURES


@pytest.fixture
def wheel(tmp_path):
    def build(members, requires="", tag="cp311-cp311-linux_x86_64"):
        path = tmp_path / "demo-1.0.whl"
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content if isinstance(content, str) else content.read_bytes())
            archive.writestr("demo-1.0.dist-info/WHEEL", f"Tag: {tag}\n")
            archive.writestr("demo-1.0.dist-info/METADATA", f"Name: demo\r\nRequires-Dist: {requires}\r\n\r\nText")
        return path

    return build


@pytest.fixture(scope="module")
def helper(tmp_path_factory):
    return library_with(tmp_path_factory.mktemp("helper") / "libhelper.so", exports=["help"], flags=())


@pytest.fixture(scope="module")
def new_shim(tmp_path_factory):
    return library_with(tmp_path_factory.mktemp("new") / "_C.so", [BY_NAME], strings=["aten::sum"])


def test_a_library_does_not_borrow_the_links_of_another(tmp_path, wheel, check):
    members = {
        "a.so": library_with(tmp_path / "a.so", [SHIM]),
        "b.so": library_with(tmp_path / "b.so", [SHIM], flags=()),
    }
    verdict, findings = check(wheel(members), "torch@2.13")
    assert verdict == "unknown" and findings["import-unchecked"]["message"].startswith("b.so imports")


@pytest.mark.parametrize(
    ("flags", "code", "verdict"),
    [
        (["-Wl,-rpath,$ORIGIN/lib"], "", "compatible"),
        (["-Wl,-rpath,$ORIGIN"], "", "unknown"),
        (["-Wl,-rpath,/build/demo/lib"], "load_library('_C.so')", "unknown"),
        ([], "load_library('lib/libhelper.so')", "compatible"),
    ],
)
def test_a_shipped_library_must_be_found(tmp_path, wheel, check, helper, flags, code, verdict):
    main = library_with(tmp_path / "_C.so", [SHIM, "help"], flags=(*LINK_TORCH, helper, *flags))
    members = {"demo/_C.so": main, "demo-1.0.data/platlib/demo/lib/libhelper.so": helper, "demo/__init__.py": code}
    assert check(wheel(members), "torch@2.13")[0] == verdict


@pytest.mark.parametrize(("mode", "verdict"), [("RTLD_LOCAL", "unknown"), ("RTLD_GLOBAL", "compatible")])
def test_symbols_are_not_pooled(tmp_path, wheel, check, helper, mode, verdict):
    main = library_with(tmp_path / "_C.so", [SHIM, "help"])
    members = {"demo/_C.so": main, "demo/libhelper.so": helper, "demo/__init__.py": f"CDLL('libhelper.so', {mode})"}
    assert check(wheel(members), "torch@2.13")[0] == verdict


@pytest.mark.parametrize(
    ("imports", "verdict"),
    [
        (library(SHIM, "shm_open", "GOMP_parallel", "omp_get_max_threads", "_Unwind_Resume"), "compatible"),
        (library(SHIM, "launch_kernel", also_needs=["libz.so.1"]), "unknown"),
        (library(SHIM, "launch_kernel", also_needs=["libcudart.so.13"]), "unknown"),
        (library(SHIM, "launch_kernel", also_needs=["libavutil.so.58"]), "unknown"),
        (library(SHIM, "ncclAllReduce", also_needs=["libnccl.so.2"]), "compatible"),
        (library(SHIM, "__kmpc_fork_call"), "unknown"),
    ],
)
def test_a_known_library_provides_only_its_own_symbols(imports, verdict):
    assert checked(extension(imports)).verdict == verdict


def test_another_major_version_of_cuda_is_named():
    code = extension(library(SHIM, also_needs=["libcudart.so.12", "libcufft.so.11"]))
    assert messages(checked(code, "torch@2.13")) == [
        "cuda-major-differs: it was built with CUDA 12 and needs `libcudart.so.12`, but this torch has CUDA 13.0"
    ]
    assert checked(code, "torch@2.13").verdict == "unknown" and checked(code, "torch@2.9")


def test_a_missing_library_is_reported_once_with_the_release_that_is_needed_too():
    code = extension(*(library(BY_NAME, also_needs=["libtorch_hip.so"], member=name) for name in ("a.so", "b.so")))
    (older,), (newer,) = (messages(checked(code, source)) for source in ("torch@2.9", "torch@2.13"))
    assert newer == "missing-library: a.so and b.so need `libtorch_hip.so`, which this build (CUDA 13.0) lacks"
    assert "lacks; it also needs torch 2.10 to " in older


def test_a_well_known_or_required_library_is_a_note():
    code = extension(library(SHIM, "av_log", also_needs=["libavutil.so.58", "libtbb.so.12"]))
    assert rules(checked(code)) == ["import-unchecked", "outside-library"]
    result = checked(replace(code, metadata=Metadata(dependencies=("tbb",))))
    assert result and rules(result) == ["outside-library"] * 2


def test_symbol_versions_are_checked_against_a_snapshot(installed):
    runtime = RuntimeCompatibilityInfo.get(installed)
    assert checked(needing("GLIBC_2.14"), runtime)
    assert messages(checked(needing("GLIBC_2.99"), runtime)) == [
        "system-library-too-old: it needs GLIBC_2.99, which the runtime's libc.so.6 lacks"
    ]


@pytest.mark.parametrize(
    ("version", "tag", "source", "is_too_old"),
    [
        ("GLIBC_2.34", "manylinux_2_28_x86_64", "torch@2.13", True),
        ("GLIBC_2.28", "manylinux_2_28_x86_64", "torch@2.13", False),
        ("GLIBCXX_3.4.26", "manylinux_2_28_x86_64", "torch@2.13", True),
        ("GLIBCXX_3.4.24", "manylinux_2_28_x86_64", "torch@2.13", False),
        ("GLIBC_2.27", "manylinux2014_x86_64", "torch@2.5", True),
        ("GLIBC_2.17", "manylinux1_x86_64", "torch@2.5", False),  # as torchvision, and torch itself
        ("GLIBC_2.34", "linux_x86_64", "torch@2.13", False),
    ],
)
def test_symbol_versions_are_checked_against_the_tag(version, tag, source, is_too_old):
    result = checked(needing(version, platform_tags=(tag,)), source)
    assert ("wheel-tag-too-old" in rules(result)) == is_too_old


@pytest.mark.parametrize(
    ("specifier", "pinned"),
    [
        *((specifier, "2.5") for specifier in ("==2.5.1", "==2.5.*", "~=2.5.0", "<2.6,>=2.5", "==2.5.1+cu121")),
        *((specifier, None) for specifier in ("", ">=2.5", "~=2.5", "<2.7,>=2.5", "!=2.5.0", "<=2.5", "==2.*")),
        ("==2.0.1", "2.0"),
    ],
)
def test_what_pins_a_release(specifier, pinned):
    assert TorchRequirement(specifier).pinned_minor == pinned


@pytest.mark.parametrize(
    ("requires", "python", "failing"),
    [
        ("torch (>=2.4)", "cp311", "2.4 to 2.9"),
        ("torch", "cp313", "2.5 to 2.9"),
        ("torch==2.9.0", "cp311", "2.9"),
        ("torch>=2.10", "cp311", None),
        ("torch>=2.4; extra == 'test'", "cp311", None),
        ("torchvision>=0.1", "cp311", None),
    ],
)
def test_a_requirement_must_not_admit_a_failing_release(wheel, cli, new_shim, requires, python, failing):
    path = wheel({"demo/_C.so": new_shim}, requires, f"{python}-abi3-linux_x86_64")
    result = cli("check", path)
    assert result.status == (1 if failing else 0)
    assert (f"cannot load on {failing}\n" in result.out) == bool(failing)
    assert cli("check", path, "--runtime", "torch@2.13").status == 0


def test_only_the_build_for_the_runtimes_release_is_checked():
    builds = [library(MUL_SCALAR, member="torch-2.13/a.so"), library(MUL_SCALAR_WITH_BOOL, member="torch-2.12/a.so")]
    found = [rules(checked(extension(*builds), f"torch@{release}")) for release in ("2.12", "2.13", "2.14")]
    assert found == [["missing-symbol"], [], ["no-build-for-release"]]


def test_one_alternative_is_enough():
    builds = [library(SHIM, also_needs=[f"libcudart.so.{major}"], member=f"ops{major}.so") for major in (12, 13)]
    assert checked(extension(*builds), bundled()).verdict == "unknown"
    assert checked(extension(*(each._replace(alternative_group="ops") for each in builds)), bundled())


def test_a_wheel_adds_its_operators_and_symbols(tmp_path, wheel, check, cli, helper):
    schema = "demo::halve(Tensor x) -> Tensor"
    path = wheel(
        {"demo/_C.so": library_with(tmp_path / "_C.so", [SHIM], strings=[schema]), "demo/libhelper.so": helper}
    )
    assert cli("snapshot", path, "--format", "text").out == f"{schema}\n"
    user = library_with(tmp_path / "user.so", [BY_NAME, "help"], strings=["demo::halve"], flags=(*LINK_TORCH, helper))
    assert check(user, "torch@2.13")[0] == "unknown"
    assert check(user, "torch@2.13", "--with", path) == ("compatible", {})
    pure = wheel({"demo.py": ""})
    assert "no compiled library" in cli("check", user, "--runtime", "torch@2.13", "--with", pure).refusal()


def test_a_folder_includes_the_libraries_and_wheels_that_use_torch(tmp_path, wheel, cli, helper, new_shim, write):
    write("site/demo/libhelper.so", helper.read_bytes())
    main = library_with(tmp_path / "site/demo/_C.so", [SHIM, "help"], flags=(*LINK_TORCH, helper, "-Wl,-rpath,$ORIGIN"))
    newer = wheel({"demo/_C.so": new_shim}).rename(tmp_path / "site/newer.whl")
    pure = wheel({"demo.py": ""}).rename(tmp_path / "site/pure.whl")
    report = cli("check", tmp_path / "site", "--runtime", "torch@2.9", "--format", "json").json
    verdicts = {result["model"]: result["verdict"] for result in report["results"]}
    assert verdicts == {str(main): "compatible", str(newer): "incompatible"}
    assert report["skipped"] == [str(tmp_path / "site/demo/libhelper.so"), str(pure)]


def test_the_summary_calls_each_file_what_it_is(tmp_path, wheel, cli, helper, new_shim, write):
    write("demo/libhelper.so", helper.read_bytes())
    main = library_with(tmp_path / "demo/_C.so", [SHIM, "help"], flags=(*LINK_TORCH, helper, "-Wl,-rpath,$ORIGIN"))
    files = wheel({"demo/_C.so": new_shim}), main, new_shim, FIXTURES / "models/net.pt", write("empty.whl", "")
    summary = cli("check", *files, "--runtime", "torch@2.13").out.splitlines()[-1]
    assert summary.startswith("1 wheel, 2 shared libraries, 1 model and 1 unreadable file checked on 1 runtime: ")


def test_a_folder_leaves_out_the_libraries_of_torch_itself(tmp_path, cli, new_shim, write):
    for name in ("torch/lib/libc10.so", "torch/_C.so", "demo/_C.so"):
        write(f"site/{name}", new_shim.read_bytes())
    write("site/torch/version.py", "")
    report = cli("check", tmp_path / "site", "--runtime", "torch@2.13", "--format", "json").json
    assert [result["model"] for result in report["results"]] == [str(tmp_path / "site/demo/_C.so")]


def test_the_search_for_needed_libraries_has_a_limit(tmp_path, wheel, cli, helper):
    folders = ":".join(f"$ORIGIN/{number}" for number in range(5000))
    main = library_with(tmp_path / "_C.so", [SHIM], flags=(*LINK_TORCH, helper, f"-Wl,-rpath,{folders}"))
    assert cli("check", wheel({"_C.so": main}), "--runtime", "torch@2.13").status == 3
    assert "limit of 200,000 steps" in cli("check", wheel({f"{number}.so": main for number in range(20)})).refusal()
