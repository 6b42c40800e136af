"""The smallest models in the two flatbuffer formats. Field names are from `program.fbs` and `mobile_bytecode.fbs`."""

from __future__ import annotations

from .flatbuffers import Scalar, Table, Vector, flatbuffer

_EMPTY = Vector("i", [])

# Members of ExecuTorch's enumerations and unions.
_FLOAT, _TENSOR, _KERNEL_CALL = Scalar("b", 6), Scalar("B", 5), Scalar("B", 1)
# Members of the lite interpreter's.
_OBJECT, _CLASS_WITH_FIELD = Scalar("B", 10), Scalar("B", 1)


def sine_program(version: int = 12, surplus_arguments: int = 0) -> bytes:
    """An ExecuTorch program whose `forward` calls `aten::sin.out` on one float."""
    # Value 0 is the input. Value 1 is both `out` and the result.
    call = Table("op_index args", args=Vector("i", [0, 1, 1] + [1] * surplus_arguments))
    instruction = Table("instr_args_type instr_args", instr_args_type=_KERNEL_CALL, instr_args=call)
    forward = Table(
        "name container_meta_type values inputs outputs chains operators delegates non_const_buffer_sizes",
        name="forward",
        container_meta_type=Table("encoded_inp_str encoded_out_str", encoded_inp_str="", encoded_out_str=""),
        values=[_one_float(offset=16), _one_float(offset=0)],
        inputs=Vector("i", [0]),
        outputs=Vector("i", [1]),
        chains=[Table("inputs outputs instructions", inputs=_EMPTY, outputs=_EMPTY, instructions=[instruction])],
        operators=[Table("name overload", name="aten::sin", overload="out")],
        delegates=_EMPTY,
        non_const_buffer_sizes=Vector("q", [0, 32]),
    )
    program = Table(
        "version execution_plan constant_buffer backend_delegate_data segments constant_segment",
        execution_plan=[forward],
        constant_buffer=_EMPTY,
        backend_delegate_data=_EMPTY,
        segments=[Table()],
        constant_segment=Table("segment_index offsets", offsets=Vector("Q", [0])),
    )
    return flatbuffer(program, b"ET%02d" % version)


def _one_float(offset: int) -> Table:
    memory = Table("memory_id memory_offset_low", memory_id=Scalar("I", 1), memory_offset_low=Scalar("I", offset))
    tensor = Table(
        "scalar_type storage_offset sizes dim_order requires_grad data_buffer_idx allocation_info",
        scalar_type=_FLOAT,
        sizes=Vector("i", [1]),
        dim_order=Vector("B", [0]),
        allocation_info=memory,
    )
    return Table("val_type val", val_type=_TENSOR, val=tensor)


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
