"""Finds which format versions this torch loads, by handing it an empty model in each."""

from __future__ import annotations

import pickle
import struct
from typing import Any

import torch

from .trials import hushed, succeeds, version_ranges, zipped

_USUAL = {"bytecode_version": 8, "operator_version": 3}

# An object of the class `__torch__.M`, with no attributes.
_EMPTY_OBJECT = b"\x80\x02c__torch__\nM\n)\x81}b."

# The same as a flatbuffer, with aaaaaaaa for its bytecode version and bbbbbbbb for its operator version.
_EMPTY_FLATBUFFER = bytes.fromhex(
    "2400000050544d461c0030002c002400200010000c0000001c00080018001400280004001c00000002000000280000002c00000001000000"
    "8c0000008800000084000000800000007c000000bbbbbbbbaaaaaaaa010000004c00000002000000200000000c00000008000c000b000400"
    "080000001c0000000000000a040006000400000000000a000a000000000004000a0000003000000000000a0010000c000b0004000a000000"
    "1c00000000000001040000000b0000005f5f746f7263685f5f2e4d0000000000"
)

_SOURCE = """\
class M(Module):
  __parameters__ = []
  __buffers__ = []
  def forward(self: __torch__.M, x: {}) -> int:
    return 0
"""

# A spelling of each word that a saved type can have.
_TYPES = (
    *("Tensor", "int", "float", "bool", "str", "complex", "number", "None", "NoneType", "Any", "Capsule", "Device"),
    *("Stream", "Generator", "Storage", "QScheme", "SymInt", "Layout", "ScalarType", "MemoryFormat", "PyObject"),
    *("List[int]", "Optional[int]", "Tuple[int]", "Dict[int, int]", "Future[int]", "RRef[int]", "Await[int]"),
    "Tuple[()]",
)


def measure_loaders() -> dict[str, Any]:
    with hushed():
        return {
            "lite-zip": version_ranges(_load_lite_zip, _USUAL),
            "lite-flatbuffer": version_ranges(_load_lite_flatbuffer, _USUAL),
            "torchscript": version_ranges(_load_script, {"operator_version": _USUAL["operator_version"]}),
        }


def measure_lite_types() -> dict[str, bool]:
    """Whether the lite interpreter reads each word in a type."""
    return {_word(type_): succeeds(_load_lite_zip, **_USUAL, functions=(_taking(type_),)) for type_ in _TYPES}


def measure_script_types() -> dict[str, bool]:
    """Whether the TorchScript loader reads each word in a type."""
    version = _USUAL["operator_version"]
    with hushed():
        tried = (*_TYPES, "Union[int, str]") if succeeds(_load_script, version) else ()
        return {_word(type_): succeeds(_load_script, version, type_) for type_ in tried}


def _word(type_: str) -> str:
    return "()" if "()" in type_ else type_.partition("[")[0]


def _taking(type_: str) -> tuple[object, ...]:
    code = (("instructions", (("RET", 0, 0),)), ("operators", ()), ("constants", ()), ("types", (type_,)))
    return "__torch__.M.forward", (*code, ("register_size", 0)), (("arguments", ()), ("returns", ()))


def _module(operator_version: int) -> dict[str, Any]:
    return {
        "version": f"{operator_version}\n",
        "data.pkl": _EMPTY_OBJECT,
        "constants.pkl": pickle.dumps((), protocol=2),
    }


def _load_script(operator_version: int, type_: str = "Tensor") -> None:
    torch.jit.load(zipped({**_module(operator_version), "code/__torch__.py": _SOURCE.format(type_)}))


def _load_lite_zip(bytecode_version: int, operator_version: int, functions: tuple[object, ...] = ()) -> None:
    bytecode = pickle.dumps((bytecode_version, *functions), protocol=2)
    model = zipped({**_module(operator_version), "bytecode.pkl": bytecode})
    torch._C._load_for_lite_interpreter_from_buffer(model.getvalue(), None)


def _load_lite_flatbuffer(bytecode_version: int, operator_version: int) -> None:
    model = _EMPTY_FLATBUFFER.replace(b"\xaa" * 4, struct.pack("<I", bytecode_version))
    model = model.replace(b"\xbb" * 4, struct.pack("<I", operator_version))
    torch._C._load_for_lite_interpreter_from_buffer(model, None)
