"""How `doctor` finds an environment and its packages, and what it prints."""

import os
import shutil
import sys

import pytest

import schemachk
from tests.binaries.in_memory import BY_NAME, SHIM
from tests.doctor.environments import PYTHON


def titles(environment):
    return [package.title for package in schemachk.doctor(environment).packages]


def test_the_report_has_a_line_for_each_package(venv, cli):
    venv.set_torch("2.9.1+cpu")
    for name in ("mylib", "newer", "vision", "plain"):
        venv.package(name)
    venv.library("mylib/_C.so")
    venv.library("newer/_C.so", [BY_NAME])
    venv.library("vision/_C.so", [SHIM], venv.absent("libc10_cuda.so"))
    venv.helper("plain/_speedups.so")
    result = cli("doctor", venv.folder)
    assert result.status == 1
    assert result.out.splitlines() == [
        f"torch 2.9.1+cpu  (linux-x86_64, Python {PYTHON})",
        "  ok     mylib 1.0",
        "  fails  newer 1.0    built for torch 2.10 or newer; lacks torch_call_dispatcher",
        "  fails  vision 1.0   is a CUDA build, and this torch is CPU-only",
        "fix: replace newer with a build for torch 2.9.1+cpu",
        "fix: install a CUDA build of torch, or the CPU build of vision",
        "releases: torch 2.10 or newer fits every package",
    ]


def test_two_packages_that_no_release_fits_are_named(venv, cli):
    venv.set_torch("2.9.1+cpu")
    venv.package("newer")
    venv.library("newer/_C.so", [BY_NAME])
    venv.package("pinned", requires=["torch==2.9.1"])
    venv.library("pinned/_C.so")
    assert (
        "no release of torch fits both newer 1.0 (2.10 or newer) and pinned 1.0 (2.9)" in cli("doctor", venv.folder).out
    )
    report = cli("doctor", venv.folder, "--format", "json").json
    assert (report["releases"], report["conflict"]) == ([], ["newer 1.0", "pinned 1.0"])
    assert report["packages"][0]["libraries"] == [{"path": "newer/_C.so", "loads": False}]
    assert report["packages"][0]["findings"][0]["symbols"] == [BY_NAME]


def test_every_spelling_of_an_environment(venv, cli, monkeypatch, tmp_path):
    venv.package("demo")
    venv.library("demo/_C.so")
    target = shutil.copytree(venv.site, tmp_path / "target")
    for path in (venv.folder, venv.python, venv.site, target):
        assert titles(path) == ["demo 1.0"]
    for variable in ("CONDA_PREFIX", "VIRTUAL_ENV"):
        monkeypatch.setenv(variable, str(venv.folder))
        result = cli("doctor")
        assert result.status == 0 and str(venv.folder) in result.out
    assert schemachk.doctor()


def test_what_is_no_environment_is_refused(venv, cli, write):
    assert "no such file or directory" in cli("doctor", venv.folder / "absent").refusal()
    assert "is not the interpreter" in cli("doctor", write("shims/python", "#!/bin/sh")).refusal()
    shutil.rmtree(venv.torch)
    assert "has no torch" in cli("doctor", venv.folder).refusal()


@pytest.mark.parametrize(
    "files",
    [
        {"demo.pth": "\ufeff# a comment\r\n\r\n{source}\r\n"},
        {"demo.pth": "import site; site.addsitedir('{source}')"},
        {"demo.pth": "import sys; sys.path.insert(0, '{source}')"},
        {
            "demo.pth": "import __editable___demo_finder; __editable___demo_finder.install()",
            "__editable___demo_finder.py": "MAPPING: dict[str, str] = {{'demo_ops': '{source}/demo_ops'}}",
        },
    ],
)
def test_an_editable_install(venv, tmp_path, files):
    source = tmp_path / "checkout"
    venv.write(source / "setup.py")
    venv.write(source / "demo_ops/__init__.py")
    venv.library(source / "demo_ops/_C.so")
    venv.library(source / "build/lib/demo_ops/_C.so", ["aoti_torch_stale"])
    venv.write("demo-2.0.dist-info/METADATA", "Name: demo\r\nVersion: 2.0\r\n")
    venv.write("demo-2.0.dist-info/RECORD", "demo.pth,sha256=x,1\r\n")
    for name, text in files.items():
        venv.write(name, text.format(source=source))
    (package,) = schemachk.doctor(venv.folder).packages
    assert (package.title, package.libraries) == ("demo 2.0", (("demo_ops/_C.so", True),))


def test_links_are_followed_and_no_version_is_invented(venv, tmp_path):
    venv.library(tmp_path / "elsewhere/_C.so")
    (tmp_path / "elsewhere/loop").symlink_to(tmp_path / "elsewhere")
    (venv.site / "linked").symlink_to(tmp_path / "elsewhere")
    venv.torch.symlink_to(shutil.move(venv.torch, tmp_path / "moved"))
    assert titles(venv.folder) == ["linked"]


def test_a_package_that_another_hides_is_left_out(venv, tmp_path, monkeypatch):
    venv.package("demo")
    venv.library("demo/_C.so", ["aoti_torch_stale"])
    venv.write(tmp_path / "first/demo/__init__.py")
    venv.write(tmp_path / "first/demo-2.0.dist-info/METADATA", "Name: demo\nVersion: 2.0")
    venv.library(tmp_path / "first/demo/_C.so")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "first"))
    assert titles(venv.folder) == ["demo 2.0"] and schemachk.doctor(venv.folder)


def test_packages_that_share_a_folder_keep_their_own_libraries(venv):
    for name, symbol in (("one", SHIM), ("two", "aoti_torch_none")):
        venv.library(f"space/{name}/_C.so", [symbol])
        venv.write(f"space_{name}-1.dist-info/RECORD", f"space/{name}/_C.so,sha256=x,1\n")
    verdicts = {package.title: package.verdict for package in schemachk.doctor(venv.folder).packages}
    assert verdicts == {"space_one 1": "compatible", "space_two 1": "incompatible"}


def test_metadata_that_an_upgrade_left_behind_is_not_used(venv):
    venv.library("demo/_C.so")
    for age, version in enumerate(("0.10", "0.9")):
        record = venv.write(f"demo-{version}.dist-info/RECORD", "demo/_C.so,sha256=x,1\n")
        os.utime(record.parent, (0, 100 - age))
    assert titles(venv.folder) == ["demo 0.10"]


@pytest.mark.parametrize("format", ["sarif", "github", "junit", "markdown"])
def test_the_reports_for_ci_name_the_package(venv, cli, format):
    venv.library("demo/_C.so", [SHIM, "launch_kernel"])
    result = cli("doctor", venv.folder, "--format", format)
    assert result.status == 1 and "demo" in result.out and "which no library that it loads has" in result.out


def test_nothing_in_the_environment_is_run(venv, tmp_path):
    marker = tmp_path / "ran"
    venv.write("hook.pth", f"import os; os.mkdir({str(marker)!r})")
    venv.python.unlink()
    venv.python.write_text(f"#!/bin/sh\nmkdir {marker}")
    venv.python.chmod(0o755)
    venv.library("demo/_C.so", [SHIM, "PyErr_Occurred"])
    assert schemachk.doctor(venv.python) and not marker.exists()


def test_the_configuration_can_accept_a_failure(venv, cli, write):
    venv.library("demo/_C.so", [SHIM, "launch_kernel"])
    config = write("schemachk.toml", 'rules = { undefined-symbol = "info" }')
    result = cli("doctor", venv.folder, "--config", config)
    assert result.status == 0 and "note: lacks launch_kernel" in result.out


def test_a_gpu_needs_a_cuda_build_of_torch(venv):
    (torch,) = schemachk.doctor(venv.folder, gpus=["sm_120"]).packages
    assert torch.name == "torch" and "cannot use an NVIDIA GPU" in torch.findings[0].message
    assert titles(venv.folder) == []


def test_the_environment_of_these_tests_is_healthy():
    diagnosis = schemachk.doctor(sys.executable)
    assert diagnosis and diagnosis.torch.version.startswith("2.13")
    (executorch,) = (package for package in diagnosis.packages if package.name == "executorch")
    assert {library.loads for library in executorch.libraries} == {True}
