"""Reads the values of an ExecuTorch method: the description of each tensor, and the constant arguments."""

from __future__ import annotations

from collections.abc import Iterable

from schemachk.containers import Damaged, require_within
from schemachk.containers.flatbuffer import Buffer, Table, Tables
from schemachk.domain.executorch import Constant, Tensor, TensorForm, TensorList, Value, dtype_name
from schemachk.domain.requirements import MAX_NAME_LENGTH, ModelInput
from schemachk.formats.executorch import fields
from schemachk.formats.executorch.fields import KernelTypes

MAX_DIMENSIONS = 64

# The tables of numbers, strings and lists each have one field.
_CONTENT = 0
_DEVICES = ("cpu", "cuda")
_LONGEST_STRING = 100


class Values:
    """The values of one method, each read when it is first asked for.

    The attributes describe those that have been read. `external` has the tensors that are in a `.ptd` file.
    """

    def __init__(self, buffer: Buffer, tables: Tables, gaps: set[str]) -> None:
        self._buffer = buffer
        self._tables = tables
        self._gaps = gaps
        self._values: dict[int, Value] = {}
        self._list_items: dict[int, list[int]] = {}
        self.are_all_contiguous = True
        self.dtypes: set[int] = set()
        self.devices: set[str] = set()
        self.external: dict[str, Tensor] = {}

    def read(self, indices: Iterable[int]) -> tuple[Value, ...]:
        return tuple(map(self._value, indices))

    def list_items(self, index: int) -> list[int]:
        """The indices of the tensors in a list that has been read. Any other value has none."""
        return self._list_items.get(index, [])

    def with_list_items(self, indices: list[int]) -> set[int]:
        return {*indices, *(item for index in indices for item in self.list_items(index))}

    def address(self, index: int) -> tuple[int, ...] | None:
        """Where a tensor is in the method's planned memory. None for any other value."""
        if not isinstance(self._value(index), Tensor):
            return None
        place = required_table(self._tables[index], fields.EValue.val).table(fields.Tensor.allocation_info)
        if place is None:
            return None
        names = fields.AllocationDetails
        return tuple(place.scalar(n, "I") for n in (names.memory_id, names.memory_offset_low, names.memory_offset_high))

    def as_input(self, index: int, method: str, name: str) -> ModelInput:
        value = self._value(index)
        if not isinstance(value, Tensor):
            return ModelInput(method, name, value.kind if isinstance(value, Constant) else "list" if value else "None")
        table = required_table(self._tables[index], fields.EValue.val)
        is_dynamic = table.scalar(fields.Tensor.shape_dynamism, "b")
        shape = tuple(f"<={size}" if is_dynamic else size for size in value.sizes)
        device = _device(table.table(fields.Tensor.extra_tensor_info))
        dim_order = None if value.form.is_contiguous else value.form.dim_order
        return ModelInput(method, name, "Tensor", dtype_name(value.form.dtype), shape, device, dim_order)

    def _value(self, index: int) -> Value:
        if index not in self._values:
            self._values[index] = self._read_value(index)
        value = self._values[index]
        if value is not None and not isinstance(value, Tensor):
            # Each call that shares a long list makes work for the rules.
            items = value[-1]
            self._buffer.spend(len(items) if isinstance(items, tuple) else 0)
        return value

    def _read_value(self, index: int) -> Value:
        entry = self._tables[index]
        kind = entry.scalar(fields.EValue.val_type, "B")
        if kind > KernelTypes.OptionalTensorList:
            self._gaps.add(f"the program has a value of kind {kind}, which schemachk does not know")
        if not KernelTypes.Null < kind <= KernelTypes.OptionalTensorList:
            return None
        table = required_table(entry, fields.EValue.val)
        match kind:
            case KernelTypes.Tensor:
                return self._tensor(table)
            case KernelTypes.Int:
                return Constant("int", table.scalar(_CONTENT, "q"))
            case KernelTypes.Bool:
                return Constant("bool", bool(table.scalar(_CONTENT, "?")))
            case KernelTypes.Double:
                return Constant("float", float(table.scalar(_CONTENT, "d")))
            case KernelTypes.String:
                return Constant("str", table.text(_CONTENT)[:_LONGEST_STRING])
            case KernelTypes.IntList:
                return Constant("list", tuple(map(self._integer, table.scalars(_CONTENT, "q"))))
            case KernelTypes.TensorList | KernelTypes.OptionalTensorList:
                items = table.scalars(_CONTENT, "i")
                self._list_items[index] = [item for item in items if item >= 0]
                return TensorList(tuple(map(self._list_item, items)))
        return Constant("list", None)

    def _integer(self, index: int) -> int:
        """An item of a list of integers. One that is computed when the program runs reads as its placeholder."""
        table = self._tables[index].table(fields.EValue.val)
        return 0 if table is None else int(table.scalar(_CONTENT, "q"))

    def _list_item(self, index: int) -> Tensor | None:
        if index < 0:
            return None
        # The kind comes first, since a list in a damaged file could contain itself.
        if index not in self._values and self._tables[index].scalar(fields.EValue.val_type, "B") != KernelTypes.Tensor:
            return None
        value = self._value(index)
        return value if isinstance(value, Tensor) else None

    def _tensor(self, table: Table) -> Tensor:
        tensor = read_tensor(table, fields.Tensor)
        extra = table.table(fields.Tensor.extra_tensor_info)
        self.are_all_contiguous &= tensor.form.is_contiguous
        self.dtypes.add(tensor.form.dtype)
        self.devices.add(_device(extra))
        if extra is not None and extra.scalar(fields.ExtraTensorInfo.location, "b"):
            name = extra.text(fields.ExtraTensorInfo.fully_qualified_name)
            require_within(len(name), MAX_NAME_LENGTH, "characters in a name")
            self.external[name] = tensor
        return tensor


def read_tensor(table: Table, numbers: type[fields.Tensor | fields.TensorLayout]) -> Tensor:
    """`numbers` says which kind of table it is."""
    dim_order, sizes = table.scalars(numbers.dim_order, "B"), table.scalars(numbers.sizes, "i")
    require_within(max(len(dim_order), len(sizes)), MAX_DIMENSIONS, "dimensions in a tensor")
    return Tensor(TensorForm(table.scalar(numbers.scalar_type, "B"), tuple(dim_order)), tuple(sizes))


def required_table(table: Table, field: int) -> Table:
    content = table.table(field)
    if content is None:
        raise Damaged("a value or a delegate is empty")
    return content


def _device(extra: Table | None) -> str:
    number = 0 if extra is None else extra.scalar(fields.ExtraTensorInfo.device_type, "B")
    return _DEVICES[number] if number < len(_DEVICES) else f"device {number}"
