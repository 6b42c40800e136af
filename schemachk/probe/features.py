"""Tries what a TorchScript or lite model can hold besides operators. `schemachk.domain.features` explains each key.

These trials can run in the user's own process, so none may crash a release that lacks the feature.
"""

from __future__ import annotations

import pickle
import struct
from functools import partial
from typing import Any, Callable

import torch

from .jit_models import Pickled, load_lite, load_script, pickled, pickled_call, pickled_global
from .trials import silenced, succeeds

_PAIR = "Pair[NamedTuple, [[low, Tensor],[high, Tensor]]]"
_USES_MKLDNN_CONSTANT = "print(torch.to_dense(ops.prim.ConstantMKLDNNTensor()))"
# Storage 0 holds the integer 0, and storage 1 the complex number 1j, and storage 2 the integers 0 and 1.
_STORAGES = {
    "bytecode/0": struct.pack("<q", 0),
    "bytecode/1": struct.pack("<2f", 0, 1),
    "bytecode/2": struct.pack("<2q", 0, 1),
}
_DEBUG_RECORDS = {"code/__torch__.py.debug_pkl": pickle.dumps(("FORMAT_WITH_STRING_TABLE", ("",), ()), protocol=2)}
_SPARSE_COO, _SPARSE_CSR = 1, 2
_REBUILD_SPARSE = "torch._utils._rebuild_sparse_tensor"


def count_dtypes() -> int:
    """An operator that takes an integer gets the number of a dtype."""
    dtypes = {value for value in vars(torch).values() if isinstance(value, torch.dtype)}
    return 1 + max(int(torch.ops.prim.abs(dtype)) for dtype in dtypes)


def measure_features() -> dict[str, bool]:
    with silenced():
        return {key: succeeds(trial) for key, trial in trials().items()}


def measure_noisy_features() -> dict[str, bool]:
    """torch prints a warning from C++ for this one, so only `scripts/add_release.py` tries it."""
    zero = _tensor(0, (1,))
    sparse: object = (_SPARSE_CSR, (1, 1), False, _tensor(2, (2,)), zero, zero, {})
    return {"sparse-csr-tensor": succeeds(_constant, pickled_call(_REBUILD_SPARSE, sparse))}


def trials() -> dict[str, Callable[[], object]]:
    """Both loaders share the reader of pickles, so the trials of tensors use the lite one, which every release has."""
    sparse: object = (_SPARSE_COO, (1,), False, _tensor(0, (1, 1)), _tensor(0, (1,)), {})
    return {
        "sparse-tensor": partial(_constant, pickled_call(_REBUILD_SPARSE, sparse)),
        "meta-tensor": partial(_constant, _tensor(0, (1,), device="meta")),
        "conjugate-tensor": _keeps_conjugate_flag,
        "isnan-of-float": _isnan_returns_bool,
        "script-mkldnn-constant": partial(load_script, statement=_USES_MKLDNN_CONSTANT),
        "lite-debug-string-table": partial(load_lite, other_members=_DEBUG_RECORDS),
        "lite-enum": partial(_constant, pickled_call("__torch__.Mode", 1)),
        "lite-named-tuple": partial(load_lite, types=[f"__torch__.{_PAIR}"]),
        "lite-torch-named-tuple": partial(load_lite, types=[f"__torch__.torch.nn.{_PAIR}"]),
        "lite-union": partial(load_lite, argument="Union[int, str]"),
        "lite-nested-union": partial(load_lite, argument="Tuple[int, Union[int, str]]"),
        "lite-autograd": _runs_autograd,
        "lite-dict-from-list": _builds_dict_from_list,
        "lite-dict-in-tuple": _returns_dict_in_tuple,
    }


def _tensor(key: int, size: tuple[int, ...], device: str = "cpu", kind: str = "Long", flags: object = None) -> Pickled:
    location = pickled(("storage", pickled_global(f"torch.{kind}Storage"), str(key), device, size[0]))
    storage = Pickled(location + pickle.BINPERSID)
    arguments = (storage, 0, size, (1,) * len(size), False, {}, *([flags] if flags else []))
    return pickled_call("torch._utils._rebuild_tensor_v2", arguments)


def _run(**program: Any) -> Any:
    return load_lite(**program, other_members=_STORAGES).forward((torch.ones(1, requires_grad=True),))


def _constant(value: Pickled) -> Any:
    return _run(instructions=[("LOADC", 0, 0)], constants=[value])


def _keeps_conjugate_flag() -> None:
    if _constant(_tensor(1, (1,), kind="ComplexFloat", flags={"conj": True})).item() != -1j:
        raise ValueError("the loader ignored the flag")


def _isnan_returns_bool() -> None:
    if torch.ops.aten.isnan(1.0) is not False:
        raise TypeError("it returned another type than its schema has")


def _runs_autograd() -> None:
    """`torch.autograd.grad([x], [x])`"""
    tensors = [("LOAD", 2, 0), ("LIST_CONSTRUCT", 0, 1)] * 2
    options = [("LOADC", index, 0) for index in (0, 0, 1, 1)]
    program = {"operators": [("aten::grad", "")], "constants": [None, False], "types": ["List[Tensor]"]}
    _run(instructions=[*tensors, *options, ("OP", 0, 0)], **program)


def _builds_dict_from_list() -> None:
    """`OrderedDict([("a", 1)])`"""
    instructions = [("LOADC", 0, 0), ("LIST_CONSTRUCT", 0, 1), ("OP", 0, 0)]
    program = {"operators": [("aten::dict", "str")], "constants": [("a", 1)], "types": ["List[Tuple[str, int]]"]}
    _run(instructions=instructions, **program)


def _returns_dict_in_tuple() -> None:
    """`return ({"a": x},)`"""
    instructions = [("LOADC", 0, 0), ("LOAD", 2, 0), ("DICT_CONSTRUCT", 0, 2), ("TUPLE_CONSTRUCT", 1, 0)]
    _run(instructions=instructions, constants=["a"], types=["Dict[str, Tensor]"])
