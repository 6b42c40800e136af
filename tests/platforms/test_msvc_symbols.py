"""The symbols are from torch's DLLs. The names are those of `llvm-undname`, without template arguments."""

import pytest

from schemachk.domain.msvc_symbols import MsvcSymbols
from tests.platforms.libraries import MSVC_MUL

SCHEME = MsvcSymbols()


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        (MSVC_MUL, "at::_ops::mul_Scalar::call"),
        ("??0MessageLogger@c10@@QEAA@PEBDHH@Z", "c10::MessageLogger::MessageLogger"),
        ("??1DelayedError@autograd@torch@@UEAA@XZ", "torch::autograd::DelayedError::~DelayedError"),
        ("??4exponential_out@_ops@at@@QEAAAEAU012@$$QEAU012@@Z", "at::_ops::exponential_out::operator="),
        ("??_7structured_adaptive_max_pool3d@meta@at@@6B@", "at::meta::structured_adaptive_max_pool3d"),
        ("??$data_ptr@M@TensorBase@at@@QEBAPEAMXZ", "at::TensorBase::data_ptr"),
        ("??$data_ptr@UHalf@c10@@@TensorBase@at@@QEBAPEAUHalf@c10@@XZ", "at::TensorBase::data_ptr"),
        ("?meta@0at@@YAXXZ", "at::meta::meta"),
        (
            "??4?$Function@VAllToAllSingle@?A0x76427341@@@autograd@torch@@QEAAAEAU012@AEBU012@@Z",
            "torch::autograd::Function::operator=",
        ),
        ("?op@?1??barrier@ProcessGroup@c10d@@UEAAXXZ@4HA", "c10d::ProcessGroup::barrier"),
        ("aoti_torch_get_dim", "aoti_torch_get_dim"),
    ],
)
def test_readable_names(symbol, name):
    assert SCHEME.readable(symbol) == name and SCHEME.is_in_torch_namespace(symbol)


@pytest.mark.parametrize(
    "symbol",
    ["?nms@ops@vision@@YA?AVTensor@at@@AEBV34@0N@Z", "?clear@?$vector@VTensor@at@@@std@@QEAAXXZ", "?at@@YAXXZ"],
)
def test_a_symbol_that_only_mentions_torch_is_not_torchs(symbol):
    assert not SCHEME.is_in_torch_namespace(symbol)


def test_other_signatures_share_a_prefix_and_other_functions_do_not():
    (prefix,) = SCHEME.prefixes_of_any_signature("??0MessageLogger@c10@@QEAA@PEBDHH@Z")
    assert "??0MessageLogger@c10@@QEAA@PEBDHH_N@Z".startswith(prefix)
    assert not "??0MessageLogger@c10@other@@QEAA@PEBDHH@Z".startswith(prefix)


def test_called_operators():
    assert SCHEME.called_operator(MSVC_MUL) == "mul_Scalar"
    assert SCHEME.called_operator("aoti_torch_cuda_addmm_out") == "addmm_out"
    assert SCHEME.called_operator("?dim@TensorBase@at@@QEBA_JXZ") is None


@pytest.mark.parametrize("symbol", ["?", "??0@@", "??_7@", "?a@9@@", "?a@b", "?f@" + "?$a@V" * 500])
def test_a_malformed_symbol_is_shown_as_it_is(symbol):
    assert SCHEME.readable(symbol) == symbol and SCHEME.prefixes_of_any_signature(symbol) == []
