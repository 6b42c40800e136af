import pytest

from schemachk.domain.itanium_symbols import ItaniumSymbols

SCHEME = ItaniumSymbols()


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZNR5torch7Library5_implEPKcONS_11CppFunctionE", "torch::Library::_impl"),
        ("_ZN5torch7LibraryC1ENS0_4KindESs", "torch::Library::Library"),
        ("_ZN3c105ErrorD2Ev", "c10::Error::~Error"),
        ("_ZN3c10lsERSoNS_6DeviceE", "c10::operator<<"),
        ("_ZTVN3c105ErrorE", "c10::Error"),
        ("_ZNK2at10TensorBase8data_ptrIfEEPT_v", "at::TensorBase::data_ptr"),
        ("_Z16THPVariable_WrapN2at10TensorBaseE", "THPVariable_Wrap"),
        ("aoti_torch_get_dim", "aoti_torch_get_dim"),
    ],
)
def test_readable_names(symbol, name):
    assert SCHEME.readable(symbol) == name and SCHEME.is_recorded(symbol)


def test_a_symbol_that_only_mentions_torch_is_not_torchs():
    assert not SCHEME.is_in_torch_namespace("_ZN6vision3ops3nmsERKN2at6TensorES4_d")
    assert SCHEME.is_in_torch_namespace("_ZN8pybind116detail11type_casterIN2at6TensorEvE4loadENS_6handleEb")


def test_torchs_own_kernel_templates_are_not_recorded():
    assert not SCHEME.is_recorded("_ZN2at6native10gpu_kernelIfEEvRNS_18TensorIteratorBaseE")
    assert SCHEME.is_recorded("_ZN2at6native3mulERKNS_6TensorES3_")


def test_both_string_abis_are_signatures_of_one_function():
    old, new = "_ZNK3c106Device3strEv", "_ZNK3c106Device3strB5cxx11Ev"
    assert new.startswith(tuple(SCHEME.prefixes_of_any_signature(old)))
    assert (SCHEME.string_abi(old), SCHEME.string_abi(new)) == (None, "new")


@pytest.mark.parametrize("symbol", ["_ZN2at", "_ZN2at4_ops", "_ZN2at4_opsEv", "torch_x"])
def test_a_namespace_is_not_another_signature_of_its_members(symbol):
    assert not "_ZN2at4_ops3abs4callERKNS_6TensorE".startswith(tuple(SCHEME.prefixes_of_any_signature(symbol)))


@pytest.mark.parametrize(
    ("symbol", "operator"),
    [
        ("_ZN2at4_ops10mul_Scalar4callERKNS_6TensorE", "mul_Scalar"),
        ("aoti_torch_cuda_addmm_out", "addmm_out"),
        ("aoti_torch_cpu__embedding_bag_v2", "_embedding_bag"),
        ("aoti_torch_get_dim", None),
    ],
)
def test_called_operators(symbol, operator):
    assert SCHEME.called_operator(symbol) == operator
