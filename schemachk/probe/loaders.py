"""Finds which format versions this torch loads, by handing it an empty model in each."""

from __future__ import annotations

from typing import Any

import torch

from .flatbuffer_models import empty_lite_module
from .jit_models import load_lite, load_script
from .trials import silenced, succeeds, version_ranges

# Versions that every release loads.
_USUAL = {"bytecode_version": 4, "operator_version": 3}
_USUAL_FLATBUFFER = {**_USUAL, "bytecode_version": 8}

# One example of each word that can appear in a saved type.
_TYPES = (
    *("Tensor", "int", "float", "bool", "str", "complex", "number", "None", "NoneType", "Any", "Capsule", "Device"),
    *("Stream", "Generator", "Storage", "QScheme", "SymInt", "Layout", "ScalarType", "MemoryFormat", "PyObject"),
    *("List[int]", "Optional[int]", "Tuple[int]", "Dict[int, int]", "Future[int]", "RRef[int]", "Await[int]"),
    "Tuple[()]",
)


def measure_loaders() -> dict[str, Any]:
    with silenced():
        return {
            "lite-zip": version_ranges(load_lite, _USUAL),
            "lite-flatbuffer": version_ranges(_load_lite_flatbuffer, _USUAL_FLATBUFFER),
            "torchscript": version_ranges(load_script, {"operator_version": _USUAL["operator_version"]}),
        }


def measure_lite_types() -> dict[str, bool]:
    """Whether the lite interpreter reads each word in a type."""
    return {_word(type_): succeeds(load_lite, types=(type_,)) for type_ in _TYPES}


def measure_script_types() -> dict[str, bool]:
    """Whether the TorchScript loader reads each word in a type."""
    with silenced():
        tried = (*_TYPES, "Union[int, str]") if succeeds(load_script) else ()
        return {_word(type_): succeeds(load_script, type_=type_) for type_ in tried}


def _word(type_: str) -> str:
    return "()" if "()" in type_ else type_.partition("[")[0]


def _load_lite_flatbuffer(bytecode_version: int, operator_version: int) -> None:
    model = empty_lite_module(bytecode_version, operator_version)
    torch._C._load_for_lite_interpreter_from_buffer(model, None)
