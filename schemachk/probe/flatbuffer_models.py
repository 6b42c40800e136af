"""The smallest lite interpreter model that is a flatbuffer. Field names are from `mobile_bytecode.fbs`."""

from __future__ import annotations

from .flatbuffers import Scalar, Table, Vector, flatbuffer

_EMPTY = Vector("i", [])

# Members of its enumerations and unions.
_OBJECT, _CLASS_WITH_FIELD = Scalar("B", 10), Scalar("B", 1)


def empty_lite_module(bytecode_version: int, operator_version: int) -> bytes:
    """A lite interpreter model: one object of the class `__torch__.M`, with no attributes and no methods."""
    none = Table()
    module_object = Table("val_type val", val_type=_OBJECT, val=Table("type_index state attrs", attrs=_EMPTY))
    module_type = Table("type_name type attr_names", type_name="__torch__.M", type=_CLASS_WITH_FIELD, attr_names=_EMPTY)
    module = Table(
        "bytecode_version extra_files methods state_obj ivalues storage_data_size storage_data object_types "
        "jit_sources jit_constants operator_version mobile_ivalue_size",
        bytecode_version=Scalar("I", bytecode_version),
        extra_files=_EMPTY,
        methods=_EMPTY,
        state_obj=Scalar("I", 1),
        ivalues=[none, module_object],
        storage_data=_EMPTY,
        object_types=[module_type],
        jit_sources=_EMPTY,
        jit_constants=_EMPTY,
        operator_version=Scalar("I", operator_version),
        mobile_ivalue_size=Scalar("I", 2),
    )
    return flatbuffer(module, b"PTMF")
