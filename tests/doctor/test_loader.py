"""`doctor` against the real dynamic linker."""

import sys

import pytest

from tests.binaries.in_memory import BY_NAME, MUL_SCALAR, MUL_SCALAR_WITH_BOOL, PARSE_WITH_OLD_STRING, SHIM
from tests.doctor.environments import PYTHON, rpath

OK = ("compatible", {})


@pytest.mark.parametrize(
    ("symbol", "rule", "message"),
    [
        (MUL_SCALAR_WITH_BOOL, "missing-symbol", "built for another build of torch; lacks at::_ops::mul_Scalar::call"),
        ("aoti_torch_none", "missing-shim", "built for another build of torch; lacks aoti_torch_none"),
        ("launch_kernel", "undefined-symbol", "lacks launch_kernel, which no library that it loads has"),
        ("PyNo_Such", "undefined-symbol", "lacks PyNo_Such, which no library that it loads has"),
    ],
)
def test_an_undefined_symbol(venv, examine, symbol, rule, message):
    assert not venv.really_loads(venv.library("demo/_C.so", [SHIM, symbol]))
    assert examine() == ("incompatible", {rule: message})


def test_python_the_c_library_and_openmp_provide_symbols(venv, examine):
    assert venv.really_loads(venv.library("demo/_C.so", [MUL_SCALAR, "PyErr_Occurred", "shm_open", "GOMP_parallel"]))
    assert examine() == OK


def test_a_library_must_be_linked_to_torch_itself(venv, examine):
    libraries = venv.library("demo/one.so"), venv.library("demo/two.so", links_torch=False)
    assert not venv.really_loads(*libraries)
    assert examine()[0] == "incompatible"


def test_the_releases_that_have_a_symbol_are_named(venv, examine):
    venv.set_torch("2.9.1+cpu")
    venv.library("demo/_C.so", [BY_NAME])
    assert examine()[1] == {"missing-shim": "built for torch 2.10 or newer; lacks torch_call_dispatcher"}


@pytest.mark.parametrize(("version", "rule"), [("2.5.1", "string-abi"), ("2.13.0", "missing-symbol")])
def test_the_string_abi_is_blamed_only_on_the_right_release(venv, examine, version, rule):
    venv.set_torch(version)
    assert not venv.really_loads(venv.library("demo/_C.so", [PARSE_WITH_OLD_STRING]))
    assert list(examine()[1]) == [rule]


@pytest.mark.parametrize("is_inherited", [False, True])
def test_rpath_serves_what_is_needed_in_turn_and_runpath_does_not(venv, examine, is_inherited):
    helper = venv.helper("demo/lib/libhelper.so", flags=[venv.helper("demo/lib/libdeep.so")])
    library = venv.library("demo/_C.so", [SHIM], helper, rpath("$ORIGIN/lib", is_inherited))
    assert venv.really_loads(library) == is_inherited
    failure = ("incompatible", {"library-not-found": "needs `libdeep.so`, which cannot be found"})
    assert examine() == (OK if is_inherited else failure)


@pytest.mark.parametrize("is_inherited", [False, True])
def test_ld_library_path_comes_after_rpath_and_before_runpath(venv, examine, cli, monkeypatch, is_inherited):
    helper = venv.helper("demo/libhelper.so", "help")
    library = venv.library("demo/_C.so", [SHIM, "help"], helper, rpath("$ORIGIN", is_inherited))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(venv.absent("libhelper.so").parent))
    assert venv.really_loads(library) == is_inherited == (examine() == OK)
    assert ("fix: unset LD_LIBRARY_PATH, which makes demo load /" in cli("doctor", venv.folder).out) != is_inherited


def test_a_library_sees_the_symbols_of_the_one_that_loads_it(venv, examine):
    helper = venv.library("demo/libhelper.so", [SHIM, "callback"])
    assert venv.really_loads(venv.library("demo/_C.so", [SHIM], helper, rpath("$ORIGIN"), exports=["callback"]))
    assert examine() == OK


def test_a_library_off_the_search_path_must_be_loaded_first(venv, examine):
    helper = venv.helper("demo/libhelper.so")
    library = venv.library("demo/_C.so", [SHIM], helper)
    assert venv.really_loads(helper, library) and not venv.really_loads(library)
    venv.package("demo", "torch.ops.load_library('_C.so')")
    assert list(examine()[1]) == ["library-not-found"]
    venv.package("demo", "torch.ops.load_library('libhelper.so')")
    assert examine() == OK


def test_symbols_of_an_unlinked_library_need_rtld_global(venv, examine):
    helper, library = venv.helper("demo/libhelper.so", "help"), venv.library("demo/_C.so", [SHIM, "help"])
    assert venv.really_loads(f"global:{helper}", library) and not venv.really_loads(helper, library)
    venv.package("demo", "ctypes.CDLL('libhelper.so')")
    assert list(examine()[1]) == ["undefined-symbol"]
    venv.package("demo", "ctypes.CDLL('libhelper.so', os.RTLD_GLOBAL)")
    assert examine() == OK


def test_a_required_package_may_load_the_library(venv, examine, cli):
    venv.package("demo", requires=["core"])
    venv.library("demo/_C.so", [SHIM], venv.absent("libcore.so"))
    assert "fix: install core, which demo requires" in cli("doctor", venv.folder).out
    venv.package("core", "ctypes.CDLL('libcore.so')")
    venv.helper("core/libcore.so")
    assert examine() == OK


def test_a_symbol_version_that_the_system_lacks(venv, examine, write):
    script = write("versions.map", "GLIBC_2.99 { global: later; };")
    newer = venv.helper("../libm.so.6", "later", flags=[f"-Wl,--version-script={script}"])
    assert not venv.really_loads(venv.library("demo/_C.so", [SHIM, "later"], newer))
    verdict, messages = examine()
    assert (verdict, list(messages)) == ("incompatible", ["system-library-too-old"])
    assert messages["system-library-too-old"].startswith("needs GLIBC_2.99, which /")


@pytest.mark.parametrize("content", [lambda data: data[:3000], lambda data: b""])
def test_a_damaged_library(venv, examine, content):
    venv.package("demo", requires=["torch"])
    library = venv.library("demo/_C.so")
    library.write_bytes(content(library.read_bytes()))
    assert not venv.really_loads(library)
    assert list(examine()[1]) == ["library-damaged"]


def test_a_module_for_another_python(venv, examine):
    venv.library("demo/_C.cpython-37m-x86_64-linux-gnu.so")
    assert examine()[1] == {"python-differs": f"is built for Python 3.7, and this is Python {PYTHON}"}
    venv.library(f"demo/_C.{sys.implementation.cache_tag}-x86_64-linux-gnu.so")
    assert examine() == OK


def test_a_cuda_build_beside_a_cpu_torch(venv, examine):
    assert not venv.really_loads(venv.library("demo/_C.so", [SHIM], venv.absent("libc10_cuda.so")))
    assert examine() == ("incompatible", {"missing-library": "is a CUDA build, and this torch is CPU-only"})


def test_another_major_version_of_cuda(venv, examine):
    venv.set_torch("2.13.0+cu130", cuda="13.0")
    venv.library("demo/_C.so", [SHIM], venv.absent("libcudart.so.10.2"), venv.absent("libcufft.so.8"))
    assert examine()[1] == {"cuda-major-differs": "is built for CUDA 10, and this torch for CUDA 13"}


def test_torch_loads_the_libraries_of_nvidias_wheels(venv, examine):
    venv.set_torch("2.13.0+cu100", cuda="10.0")
    venv.library("demo/_C.so", [SHIM], venv.helper("nvidia/cuda_nvrtc/lib/libnvrtc.so.10"))
    assert list(examine()[1]) == ["library-not-found"]
    venv.write("torch/__init__.py", 'libs = [("cuda_nvrtc", "libnvrtc.so.*[0-9]")]\nopen("/proc/self/maps")')
    assert examine() == OK


def test_nothing_is_passed_when_torch_itself_fails(venv, examine):
    library = venv.library("demo/_C.so")
    venv.helper("torch/lib/libtorch_global_deps.so", flags=[venv.absent("libmkl_absent.so.2")])
    assert not venv.really_loads(library)
    assert examine("torch") == (
        "incompatible",
        {"library-not-found": "needs `libmkl_absent.so.2`, which cannot be found"},
    )
    assert examine() == ("unknown", {"import-unchecked": "not checked, since torch itself has a problem"})


def test_another_copy_of_torchs_library_on_ld_library_path(venv, examine, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(venv.torch / "lib"))
    venv.library("demo/_C.so")
    assert examine() == OK
    monkeypatch.setenv("LD_LIBRARY_PATH", str(venv.absent("libc10.so").parent))
    venv.library("torch/_C.abi3.so", [SHIM], rpath("$ORIGIN/lib"))
    verdict, messages = examine("torch")
    assert (verdict, list(messages), examine()[0]) == ("unknown", ["torch-library-replaced"], "unknown")


def test_an_optional_system_library_is_a_note_unless_torch_is_wrong_too(venv, examine):
    ffmpeg = venv.absent("libavutil.so.1", "av_log")
    venv.library("demo/video.so", [SHIM, "av_log"], ffmpeg)
    assert examine() == ("compatible", {"optional-library": "some features need FFmpeg"})
    venv.library("demo/video.so", [MUL_SCALAR_WITH_BOOL, "av_log"], ffmpeg)
    assert list(examine()[1]) == ["missing-symbol"]


def test_one_alternative_is_enough(venv, examine):
    venv.library("demo/libcore1.so")
    venv.library("demo/libcore2.so", [SHIM], venv.absent("libbackend.so.2"))
    venv.package("demo", "load_library(f'libcore{version}.so')")
    assert examine()[0] == "compatible"
    venv.package("demo", "load_library('libcore1.so'); load_library('libcore2.so')")
    assert examine()[0] == "incompatible"


def test_a_gpu_library_beside_one_that_loads_is_a_note(venv, examine):
    venv.library("demo/_ops_cpu.so")
    venv.library("demo/_ops_cuda.so", [SHIM], venv.absent("libc10_cuda.so"))
    assert examine() == ("compatible", {"optional-library": "some features need a CUDA build of torch"})
    venv.package("demo", "spec = cuda_spec or cpu_spec")
    assert examine()[0] == "incompatible"


def test_only_the_build_for_the_installed_release_counts(venv, examine):
    venv.library("demo/torch-2.12/libops.so", [MUL_SCALAR_WITH_BOOL])
    venv.library("demo/torch-2.13/libops.so")
    assert examine() == OK
    venv.set_torch("2.12.1")
    assert list(examine()[1]) == ["missing-symbol"]
    venv.set_torch("2.14.0")
    assert examine()[1] == {"no-build-for-release": "has builds for torch 2.12 to 2.13, and none for this release"}


@pytest.mark.parametrize(
    ("requirement", "notes"),
    [
        ("torch (==2.12.0)", {"requirement-not-met": "loads, but requires torch==2.12.0"}),
        ("torch==2.13.0+cu130", {}),
        ("torch==2.12.0; extra == 'old'", {}),
        ("torch==2.12.0; sys_platform == 'darwin'", {}),
        ("torch =? nonsense", {}),
    ],
)
def test_a_requirement_that_is_not_met_is_a_note(venv, examine, requirement, notes):
    venv.package("demo", requires=[requirement])
    venv.library("demo/_C.so")
    assert examine() == ("compatible", notes)
