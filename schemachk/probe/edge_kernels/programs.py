"""Writes the ExecuTorch program of one trial, without `torch.export`. Field names are from `program.fbs`.

The program's only input and output is a tensor of bytes that covers the memory of all the call's tensors. So the
Python bindings never see another dtype or dim order, and their limits cannot be mistaken for the kernel's.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from ..edge_programs import one_call_program, planned_tensor
from ..flatbuffers import Scalar, Table, Vector
from .calls import Shape
from .tensors import DTYPE_NUMBERS

_KINDS = "- Null Int Bool Double Tensor String IntList DoubleList BoolList TensorList OptionalTensorList"
_KIND_NUMBERS = {kind: Scalar("B", number) for number, kind in enumerate(_KINDS.split())}
# Room after the tensors, so that a kernel that writes too far does not damage the next trial.
_SPARE_BYTES = 16384


class Placed(NamedTuple):
    """A tensor at `offset` in the program's memory."""

    dtype: str
    shape: Shape
    dim_order: tuple[int, ...]
    offset: int


def write_program(operator: str, arguments: Sequence[tuple[str, Any]], results: int, memory_size: int) -> bytes:
    """Each argument is its type in the schema and its value. The last `results` of them are also what it returns."""
    values = _Values()
    values.add("Tensor", Placed("uint8", (memory_size,), (0,), 0))
    positions = [values.add(type_name, value) for type_name, value in arguments]
    if results > 1:
        positions.append(values.append("TensorList", Vector("i", positions[-results:])))
    else:
        positions.append(positions[-1 if results else 0])
    return one_call_program(operator, values.tables, positions, output=0, memory_size=memory_size + _SPARE_BYTES)


class _Values:
    """The table of values of a method. Each method that adds a value returns its position."""

    def __init__(self) -> None:
        self.tables: list[Table] = []

    def add(self, type_name: str, value: Any) -> int:
        if value is None:
            return self._append_table("Null", Table())
        if isinstance(value, Placed):
            tensor = planned_tensor(DTYPE_NUMBERS[value.dtype], value.shape, value.dim_order, value.offset)
            return self._append_table("Tensor", tensor)
        if isinstance(value, (list, tuple)):
            return self._add_list(type_name, value)
        if isinstance(value, str):
            return self.append("String", value)
        if isinstance(value, bool):
            return self.append("Bool", Scalar("?", value))
        if isinstance(value, float):
            return self.append("Double", Scalar("d", value))
        return self.append("Int", Scalar("q", value))

    def _add_list(self, type_name: str, items: Sequence[Any]) -> int:
        if "float" in type_name:
            return self.append("DoubleList", Vector("d", items))
        if "bool" in type_name:
            return self.append("BoolList", Vector("?", items))
        positions = [-1 if item is None else self.add("", item) for item in items]
        if "Tensor" not in type_name:
            return self.append("IntList", Vector("q", positions))
        return self.append("OptionalTensorList" if "Optional" in type_name else "TensorList", Vector("i", positions))

    def append(self, kind: str, only_field: object) -> int:
        return self._append_table(kind, Table("value", value=only_field))

    def _append_table(self, kind: str, table: Table) -> int:
        self.tables.append(Table("val_type val", val_type=_KIND_NUMBERS[kind], val=table))
        return len(self.tables) - 1
