"""Finds which format versions this torch loads, by handing it an empty model in each."""

from __future__ import annotations

import io
import pickle
import struct
import zipfile
from typing import Any, Callable

import torch

_TRIED = range(32)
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


# A spelling of each word that a type in bytecode can have.
_TYPES = (
    *("Tensor", "int", "float", "bool", "str", "complex", "number", "None", "NoneType", "Any", "Capsule", "Device"),
    *("Stream", "Generator", "Storage", "QScheme", "SymInt", "Layout", "ScalarType", "MemoryFormat", "PyObject"),
    *("List[int]", "Optional[int]", "Tuple[int]", "Dict[int, int]", "Future[int]", "RRef[int]", "Await[int]"),
)


def measure_loaders() -> dict[str, Any]:
    return {"lite-zip": _measure(_load_lite_zip), "lite-flatbuffer": _measure(_load_lite_flatbuffer)}


def measure_lite_types() -> dict[str, bool]:
    """Whether the lite interpreter reads each word in a type."""
    loaded = {type_: _loads(_load_lite_zip, functions=(_taking(type_),)) for type_ in (*_TYPES, "Tuple[()]")}
    return {"()" if "()" in type_ else type_.partition("[")[0]: loads for type_, loads in loaded.items()}


def _taking(type_: str) -> tuple[object, ...]:
    code = (("instructions", (("RET", 0, 0),)), ("operators", ()), ("constants", ()), ("types", (type_,)))
    return "__torch__.M.forward", (*code, ("register_size", 0)), (("arguments", ()), ("returns", ()))


def _loads(load: Callable[..., None], **arguments: object) -> bool:
    try:
        load(**{**_USUAL, **arguments})
    except Exception:
        return False
    return True


def _measure(load: Callable[..., None]) -> dict[str, Any] | None:
    """For each kind of version, the lowest and highest that load. An end that is not checked is None."""
    ranges = {}
    for kind in _USUAL:
        loaded = [version for version in _TRIED if _loads(load, **{kind: version})]
        if not loaded:
            return None
        ends = {"lowest": loaded[0], "highest": loaded[-1]}
        ranges[kind] = {end: None if version in (_TRIED[0], _TRIED[-1]) else version for end, version in ends.items()}
    return ranges


def _load_lite_zip(bytecode_version: int, operator_version: int, functions: tuple[object, ...] = ()) -> None:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("m/version", f"{operator_version}\n")
        archive.writestr("m/data.pkl", _EMPTY_OBJECT)
        archive.writestr("m/constants.pkl", pickle.dumps((), protocol=2))
        archive.writestr("m/bytecode.pkl", pickle.dumps((bytecode_version, *functions), protocol=2))
    torch._C._load_for_lite_interpreter_from_buffer(buffer.getvalue(), None)


def _load_lite_flatbuffer(bytecode_version: int, operator_version: int) -> None:
    model = _EMPTY_FLATBUFFER.replace(b"\xaa" * 4, struct.pack("<I", bytecode_version))
    model = model.replace(b"\xbb" * 4, struct.pack("<I", operator_version))
    torch._C._load_for_lite_interpreter_from_buffer(model, None)
