"""What the rules say about the imports of a library."""

from dataclasses import replace

import pytest

from schemachk import RuntimeCompatibilityInfo
from schemachk.domain.platforms import Platform
from schemachk.formats.extension.requirements import LibraryStrings
from schemachk.formats.extension.wheel_metadata import Metadata, TorchRequirement
from schemachk.runtimes import releases
from schemachk.runtimes.history import TorchHistory
from tests.binaries.in_memory import (
    BY_NAME,
    MUL_SCALAR,
    MUL_SCALAR_WITH_BOOL,
    PARSE_WITH_NEW_STRING,
    PARSE_WITH_OLD_STRING,
    SHIM,
    bundled,
    checked,
    extension,
    library,
    messages,
    rules,
)

NO_SUCH_FUNCTION = "_ZN3c106absentEv"
NO_SUCH_OPERATOR = "_ZN2at4_ops8align_to4callERKNS_6TensorEN3c108ArrayRefINS_7DimnameEEE"  # removed in torch 2.13
# `c10::Device::str()` returns a string, which only the new ABI shows in the symbol.
RETURNS_OLD_STRING = "_ZNK3c106Device3strEv"
HELPER = ["libhelper.so"]


def test_missing_symbols_are_grouped_by_cause_and_operator():
    symbols = (
        MUL_SCALAR_WITH_BOOL,
        NO_SUCH_OPERATOR,
        NO_SUCH_FUNCTION,
        NO_SUCH_FUNCTION + "i",
        "_ZNK3c106Device3strEi",
    )
    result = checked(extension(library(SHIM, *symbols, member="demo/ops/_C.so")))
    assert [(finding.operator, finding.message, finding.symbols) for finding in result.findings] == [
        (None, "_C.so uses `c10::absent`, which this runtime lacks", symbols[2:4]),
        (None, "_C.so uses `c10::Device::str`, whose signature changed", symbols[4:]),
        ("aten::align_to", "_C.so calls `aten::align_to`, which this runtime lacks", symbols[1:2]),
        ("aten::mul.Scalar", "_C.so calls `aten::mul.Scalar`, whose signature changed", symbols[:1]),
    ]
    assert {(finding.fails_at, finding.detail) for finding in result.findings} == {("load", "_C.so")}


def test_a_shim_is_explained_by_the_releases_that_have_it():
    added, foreign = checked(extension(library(BY_NAME, "aoti_torch_cpu_mine")), "torch@2.9").findings
    assert added.message == "it needs a C shim added in 2.10: `torch_call_dispatcher`" and "rebuild" in added.fix
    assert "that no bundled torch has" in foreign.message and "--with" in foreign.fix


def test_shims_of_several_releases_ask_for_the_newest():
    (finding,) = checked(extension(library(SHIM, BY_NAME)), "torch@1.13").findings
    assert finding.symbols == (BY_NAME, SHIM) and finding.fix.startswith("use torch 2.10 or newer")


def test_a_shim_that_was_removed_names_its_releases():
    history = TorchHistory()
    rows = releases.load_release("torch", "2.3").exports.rows("aoti_torch_")
    shim = next(row.partition("\t")[0] for row in rows if "2.16" not in _exporting(history, row))
    (finding,) = checked(extension(library(shim)), "torch@2.16").findings
    assert f"that is only in {history.releases_exporting(shim)[0]}" in finding.message


def _exporting(history, row):
    return history.releases_exporting(row.partition("\t")[0])


@pytest.mark.parametrize(
    ("symbol", "source", "own", "needed", "flag"),
    [(PARSE_WITH_OLD_STRING, "torch@2.7", "old", "new", 1), (PARSE_WITH_NEW_STRING, "torch@2.6", "new", "old", 0)],
)
def test_the_string_abi_names_both_sides_and_the_flag(symbol, source, own, needed, flag):
    (finding,) = checked(extension(library(symbol)), source).findings
    assert f"with the {own} C++ string ABI, and this runtime with the {needed}" in finding.message
    assert f"-D_GLIBCXX_USE_CXX11_ABI={flag}" in finding.fix


def test_the_string_abi_explains_only_functions_with_a_string():
    result = checked(
        extension(library(PARSE_WITH_OLD_STRING, RETURNS_OLD_STRING, "_ZN3c106absentESs", NO_SUCH_FUNCTION))
    )
    assert {finding.rule: finding.symbols for finding in result.findings} == {
        "missing-symbol": (NO_SUCH_FUNCTION,),
        "string-abi": (PARSE_WITH_OLD_STRING, RETURNS_OLD_STRING, "_ZN3c106absentESs"),
    }


@pytest.mark.parametrize(
    ("symbols", "runtime"),
    [
        ([RETURNS_OLD_STRING], {}),  # nothing shows the library's ABI
        ([RETURNS_OLD_STRING, "_ZN4mine1fESs"], {}),  # only a symbol that is not torch's does
        ([PARSE_WITH_NEW_STRING + "i"], {}),  # it has the runtime's ABI
        ([PARSE_WITH_NEW_STRING, "_ZN3c106absentESs"], {}),  # the sign of the new ABI is the surer one
        ([PARSE_WITH_OLD_STRING], {"cxx11_abi": None}),
    ],
)
def test_the_string_abi_is_not_blamed_without_evidence(symbols, runtime):
    found = rules(checked(extension(library(*symbols)), bundled(**runtime)))
    assert "missing-symbol" in found and "string-abi" not in found


def test_a_runtime_with_no_build_has_no_known_string_abi():
    runtime = RuntimeCompatibilityInfo(replace(bundled().runtime, build=None))
    assert rules(checked(extension(library(PARSE_WITH_OLD_STRING)), runtime)) == ["missing-symbol"]


@pytest.mark.parametrize(("accelerator", "shown"), [("CUDA 13.0", "CUDA 13.0"), (None, "CPU only")])
def test_a_missing_library_hides_its_symbols(accelerator, shown):
    code = extension(library(NO_SUCH_FUNCTION, also_needs=["libtorch_hip.so"]))
    assert messages(checked(code, bundled(accelerator=accelerator))) == [
        f"missing-library: it needs `libtorch_hip.so`, which this build ({shown}) lacks"
    ]


@pytest.mark.parametrize(
    ("imports", "verdict"),
    [
        # An unknown library may define anything that torch is not known to have.
        (library(NO_SUCH_FUNCTION, also_needs=HELPER), "unknown"),
        (library(MUL_SCALAR_WITH_BOOL, also_needs=HELPER), "incompatible"),
        (library(NO_SUCH_OPERATOR, also_needs=HELPER), "incompatible"),
        # The tables do not record these templates, so their absence proves nothing.
        (library("_ZN2at6native6absentIfEEvv"), "unknown"),
        (library(SHIM, "_Py_NoneStruct", "_ZNSt6vectorIiE5clearEv", "__cxa_throw"), "compatible"),
        (library(SHIM, "deflate", also_needs=["libz.so.1"]), "compatible"),
        (library(SHIM, "deflate", also_needs=["libm.so.6"]), "unknown"),
        (library("_ZN2at6native6absentIfEEvv", also_needs=["libz.so.1"]), "unknown"),
        # torch needs these itself, so they are installed with it.
        (library(SHIM, also_needs=["libcudart.so.13", "libshm.so"]), "compatible"),
        (library(SHIM, needed=["libtorch.so"]), "compatible"),
        (library(SHIM, needed=["libc10.so"]), "unknown"),
    ],
)
def test_who_may_provide_a_symbol(imports, verdict):
    assert checked(extension(imports), built_with="torch@2.13").verdict == verdict


def test_a_library_that_is_not_linked_to_torch():
    assert messages(checked(extension(library(SHIM, needed=[])))) == [
        "import-unchecked: it imports `aoti_torch_get_dim` from libtorch_cpu.so, and is not linked to it"
    ]
    assert messages(checked(extension(library(SHIM, needed=HELPER)))) == [
        "import-unchecked: it needs `libhelper.so`, which neither it nor this runtime provides"
    ]


def test_the_cpp_api_is_counted_and_the_pinned_release_is_suggested():
    (finding,) = checked(extension(library(SHIM, MUL_SCALAR), metadata=Metadata(TorchRequirement("==2.12.0")))).findings
    assert finding.message.endswith("1 import is outside the stable C ABI: `at::_ops::mul_Scalar::call`")
    assert "use torch 2.12, which its metadata pins" in finding.fix


@pytest.mark.parametrize(
    ("built_with", "verdict"),
    [
        ({"version": "2.13.1"}, "compatible"),
        ({"version": "2.12.0"}, "unknown"),
        ({"version": "2.14.0"}, "unknown"),
        ({"package": "executorch"}, "unknown"),
        (None, "unknown"),
    ],
)
def test_only_the_same_minor_release_settles_the_cpp_api(built_with, verdict):
    building = bundled(**built_with) if built_with else RuntimeCompatibilityInfo(replace(bundled().runtime, build=None))
    assert checked(extension(library(MUL_SCALAR)), built_with=building).verdict == verdict


@pytest.mark.parametrize("processor", ["ppc64le", "z80"])
def test_nothing_else_is_said_about_another_platform(processor):
    code = extension(library(NO_SUCH_FUNCTION), platform=Platform("linux", processor))
    assert messages(checked(code)) == [
        f"platform-differs: it is for linux-{processor}, and this runtime was measured on linux-x86_64"
    ]


def test_a_runtime_without_symbols_decides_nothing(write):
    for source in ("executorch@1.4", write("ops.txt", "demo::f() -> ()")):
        assert rules(checked(extension(library(SHIM)), RuntimeCompatibilityInfo.get(source))) == ["loader-unknown"]


@pytest.mark.parametrize(
    ("strings", "missing"),
    [
        (LibraryStrings(called=("aten::sum", "basic_string::append"), words="dim_IntList\0"), []),
        (LibraryStrings(called=("pybind11::error_already_set", "GemmType::Batched", "cutlass::Status")), []),
        (LibraryStrings(called=("conv_fwd_t::kernel", "utils::jit_kernel_t", "mine::mm_t")), ["mine::mm_t"]),
        (LibraryStrings(called=("_C::rms_norm", "fbgemm::FloatToHalf")), ["_C::rms_norm", "fbgemm::FloatToHalf"]),
        (LibraryStrings(called=("aten::sum", "aten::align_to"), words="\0"), ["aten::align_to"]),
        (LibraryStrings(called=("aten::sum",), words="dim_DimnameList\0"), ["aten::sum.dim_DimnameList"]),
        (LibraryStrings(called=("mine::f", "mine::g"), schemas=("f.out(Tensor x) -> ()",)), ["mine::g"]),
        (LibraryStrings(called=("mine::f", "aten::f"), schemas=("mine::f (Tensor x) -> ()",)), ["aten::f"]),
    ],
)
def test_operators_called_by_name_must_exist(strings, missing):
    code = extension(library(BY_NAME), strings=(strings,))
    result = checked(code)
    assert [finding.operator for finding in result.findings] == missing
    assert result.verdict == ("unknown" if missing else "compatible")
    assert checked(code, built_with="torch@2.13")


def test_inspect_lists_the_schemas_that_parse():
    strings = LibraryStrings(("f(int a) -> int", "other::g() -> ()", "expected (a) -> b", "h() -> ()"), "mine")
    assert extension(library(SHIM, MUL_SCALAR, "free"), strings=(strings,)).particulars() == {
        "platform": "linux-x86_64",
        "stable_abi": False,
        "unstable_imports": ["at::_ops::mul_Scalar::call"],
        "system_versions": [],
        "gpu_architectures": [],
        "schemas": ["mine::f(int a) -> int", "mine::h() -> ()", "other::g() -> ()"],
    }
    assert [extension(library(symbol)).particulars()["stable_abi"] for symbol in (SHIM, "free")] == [True, False]
