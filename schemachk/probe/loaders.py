"""Finds which format versions this torch loads, by handing it an empty model in each."""

from __future__ import annotations

import pickle
from typing import Any

import torch

from .flatbuffer_models import empty_lite_module
from .trials import silenced, succeeds, version_ranges, zipped

# Versions that every release loads.
_USUAL = {"bytecode_version": 8, "operator_version": 3}

# A pickled object of the class `__torch__.M`, with no attributes.
_EMPTY_OBJECT = b"\x80\x02c__torch__\nM\n)\x81}b."

_SOURCE = """\
class M(Module):
  __parameters__ = []
  __buffers__ = []
  def forward(self: __torch__.M, x: {}) -> int:
    return 0
"""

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
            "lite-zip": version_ranges(_load_lite_zip, _USUAL),
            "lite-flatbuffer": version_ranges(_load_lite_flatbuffer, _USUAL),
            "torchscript": version_ranges(_load_script, {"operator_version": _USUAL["operator_version"]}),
        }


def measure_lite_types() -> dict[str, bool]:
    """Whether the lite interpreter reads each word in a type."""
    return {_word(type_): succeeds(_load_lite_zip, **_USUAL, functions=(_function_using(type_),)) for type_ in _TYPES}


def measure_script_types() -> dict[str, bool]:
    """Whether the TorchScript loader reads each word in a type."""
    version = _USUAL["operator_version"]
    with silenced():
        tried = (*_TYPES, "Union[int, str]") if succeeds(_load_script, version) else ()
        return {_word(type_): succeeds(_load_script, version, type_) for type_ in tried}


def _word(type_: str) -> str:
    return "()" if "()" in type_ else type_.partition("[")[0]


def _function_using(type_: str) -> tuple[object, ...]:
    code = (("instructions", (("RET", 0, 0),)), ("operators", ()), ("constants", ()), ("types", (type_,)))
    return "__torch__.M.forward", (*code, ("register_size", 0)), (("arguments", ()), ("returns", ()))


def _archive_members(operator_version: int) -> dict[str, Any]:
    return {
        "version": f"{operator_version}\n",
        "data.pkl": _EMPTY_OBJECT,
        "constants.pkl": pickle.dumps((), protocol=2),
    }


def _load_script(operator_version: int, type_: str = "Tensor") -> None:
    torch.jit.load(zipped({**_archive_members(operator_version), "code/__torch__.py": _SOURCE.format(type_)}))


def _load_lite_zip(bytecode_version: int, operator_version: int, functions: tuple[object, ...] = ()) -> None:
    bytecode = pickle.dumps((bytecode_version, *functions), protocol=2)
    model = zipped({**_archive_members(operator_version), "bytecode.pkl": bytecode})
    torch._C._load_for_lite_interpreter_from_buffer(model.getvalue(), None)


def _load_lite_flatbuffer(bytecode_version: int, operator_version: int) -> None:
    model = empty_lite_module(bytecode_version, operator_version)
    torch._C._load_for_lite_interpreter_from_buffer(model, None)
