"""ExecuTorch programs that make one kernel call. Field names are from `program.fbs`."""

from __future__ import annotations

from typing import Sequence

from .flatbuffers import Scalar, Table, Vector, flatbuffer

_EMPTY = Vector("i", [])

# Members of ExecuTorch's enumerations and unions.
_FLOAT, _TENSOR, _KERNEL_CALL = 6, Scalar("B", 5), Scalar("B", 1)
_EXTERNAL = Scalar("b", 1)

_TENSOR_FIELDS = "scalar_type storage_offset sizes dim_order requires_grad data_buffer_idx allocation_info"


def sine_program(version: int = 12, surplus_arguments: int = 0) -> bytes:
    """A program whose `forward` calls `aten::sin.out` on one float."""
    # Value 0 is the input. Value 1 is both `out` and the result.
    tensors = (planned_tensor(_FLOAT, [1], [0], offset) for offset in (16, 0))
    values = [Table("val_type val", val_type=_TENSOR, val=tensor) for tensor in tensors]
    arguments = [0, 1, 1] + [1] * surplus_arguments
    return one_call_program("aten::sin.out", values, arguments, output=1, memory_size=32, version=version)


def external_weight_program() -> bytes:
    """A program whose `forward` has a weight that is in a `.ptd` file."""
    stored = Table(
        "mutable_data_segments_idx fully_qualified_name location", fully_qualified_name="w", location=_EXTERNAL
    )
    weight = Table(
        f"{_TENSOR_FIELDS} layout shape_dynamism extra_tensor_info",
        scalar_type=Scalar("b", _FLOAT),
        sizes=Vector("i", [1]),
        dim_order=Vector("B", [0]),
        extra_tensor_info=stored,
    )
    values = [Table("val_type val", val_type=_TENSOR, val=val) for val in (planned_tensor(_FLOAT, [1], [0], 0), weight)]
    # The call does not use the weight: a runtime that knows external weights looks for them when it loads.
    return one_call_program("aten::sin.out", values, [0, 0, 0], output=0, memory_size=16)


def one_call_program(
    operator: str, values: list[Table], arguments: Sequence[int], output: int, memory_size: int, version: int = 12
) -> bytes:
    """`arguments` and `output` are positions in `values`. The input of `forward` is the first value."""
    name, _, overload = operator.partition(".")
    call = Table("op_index args", args=Vector("i", arguments))
    instruction = Table("instr_args_type instr_args", instr_args_type=_KERNEL_CALL, instr_args=call)
    forward = Table(
        "name container_meta_type values inputs outputs chains operators delegates non_const_buffer_sizes",
        name="forward",
        container_meta_type=Table("encoded_inp_str encoded_out_str", encoded_inp_str="", encoded_out_str=""),
        values=values,
        inputs=Vector("i", [0]),
        outputs=Vector("i", [output]),
        chains=[Table("inputs outputs instructions", inputs=_EMPTY, outputs=_EMPTY, instructions=[instruction])],
        operators=[Table("name overload", name=name, overload=overload)],
        delegates=_EMPTY,
        non_const_buffer_sizes=Vector("q", [0, memory_size]),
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


def planned_tensor(dtype: int, sizes: Sequence[int], dim_order: Sequence[int], offset: int) -> Table:
    """A tensor at `offset` in the method's memory."""
    memory = Table("memory_id memory_offset_low", memory_id=Scalar("I", 1), memory_offset_low=Scalar("I", offset))
    return Table(
        _TENSOR_FIELDS,
        scalar_type=Scalar("b", dtype),
        sizes=Vector("i", sizes),
        dim_order=Vector("B", dim_order),
        allocation_info=memory,
    )
