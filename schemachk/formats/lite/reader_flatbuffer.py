"""Reads a lite interpreter model that is a flatbuffer: bytecode 9."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import islice
from typing import BinaryIO

from schemachk.containers import Damaged, require_within
from schemachk.containers.flatbuffer import Buffer, Table, Tables
from schemachk.domain.requirements import OperatorUse
from schemachk.formats.constants import notable
from schemachk.formats.lite import fields
from schemachk.formats.lite.constant_flow import SAVED_FALSE, SAVED_TENSOR, Attributes
from schemachk.formats.lite.reader import MAX_FUNCTIONS, lite_requirements, operator_use
from schemachk.formats.lite.requirements import LiteConstant, LiteFunction, LiteRequirements
from schemachk.formats.saved_values import SavedValues, dtype_name

# In the order of torch's `OpCode`, which only ever grows at the end.
_OPCODES = """
    OP OPN LOAD MOVE STOREN STORE DROP DROPR LOADC JF JMP LOOP RET WAIT CALL GUARD TYPECHECK FAIL_GUARD PROFILE_OP
    TAIL_CALL INTERFACE_CALL GET_ATTR SET_ATTR LIST_UNPACK TUPLE_CONSTRUCT NAMED_TUPLE_CONSTRUCT LIST_CONSTRUCT
    DICT_CONSTRUCT CREATE_OBJECT ISINSTANCE TUPLE_SLICE TUPLE_INDEX RAISE_EXCEPTION DICT_INDEX UNCHECKED_CAST __IS__
    UN_INITIALIZED __ISNOT__ FORMAT DEVICE DTYPE DIM __NOT__ TO_LIST NUM_TO_TENSOR IS_CUDA FORK WARN ENTER EXIT
    AWAITABLE
"""
_OPCODE_NAMES = dict(enumerate(_OPCODES.split()))

# An instruction is a struct: its opcode, a byte of padding, N and X.
_INSTRUCTION_LAYOUT = "BxHi"

_CONSTANT_TYPES = {
    fields.IValueUnion.NONE: "NoneType",
    fields.IValueUnion.Int: "int",
    fields.IValueUnion.Bool: "bool",
    fields.IValueUnion.Double: "float",
    fields.IValueUnion.TensorMetadata: "Tensor",
    fields.IValueUnion.IntList: "List[int]",
    fields.IValueUnion.DoubleList: "List[float]",
    fields.IValueUnion.BoolList: "List[bool]",
}
# The kinds of value that can make the loader fail.
_READ_KINDS = {
    getattr(fields.IValueUnion, name) for name in ("Function", "TensorMetadata", "List", "Dict", "EnumValue")
}


def read_lite_flatbuffer(file: BinaryIO) -> LiteRequirements:
    module = Buffer(file).root()
    values = module.tables(fields.Module.ivalues)
    if not values:
        raise Damaged("the flatbuffer holds no module")
    # The weights and the source are not read, but a file that ends inside them does not load.
    for storage in module.tables(fields.Module.storage_data):
        storage.span(fields.StorageData.data)
    sources = module.tables(fields.Module.jit_sources)
    for source in sources:
        source.span(fields.ExtraFile.content)
    # The values after these are constants of the TorchScript source, which the lite loader skips.
    by_kind = _tables_by_kind(islice(values, module.scalar(fields.Module.mobile_ivalue_size, "I") or None))
    functions = by_kind[fields.IValueUnion.Function]
    require_within(len(functions), MAX_FUNCTIONS, "functions")
    return lite_requirements(
        "lite-flatbuffer",
        bytecode_version=module.scalar(fields.Module.bytecode_version, "I"),
        operator_version=module.scalar(fields.Module.operator_version, "I"),
        functions=[_function(function, values) for function in functions],
        object_types=[entry.text(fields.ObjectType.type_name) for entry in module.tables(fields.Module.object_types)],
        has_source=bool(sources),
        values=_saved_values(by_kind),
        root=_attributes(values[module.scalar(fields.Module.state_obj, "I")], values),
    )


def _tables_by_kind(values: Iterable[Table]) -> defaultdict[int, list[Table]]:
    tables = defaultdict(list)
    for value in values:
        if (kind := _kind(value)) in _READ_KINDS and (table := value.table(fields.IValue.val)):
            tables[kind].append(table)
    return tables


def _saved_values(by_kind: Mapping[int, list[Table]]) -> SavedValues:
    kinds = fields.IValueUnion
    numbers = {tensor.scalar(fields.TensorMetadata.scalar_type, "B") for tensor in by_kind[kinds.TensorMetadata]}
    types = {table.text(fields.List.annotation_str) for table in by_kind[kinds.List]}
    types |= {table.text(fields.Dict.annotation_str) for table in by_kind[kinds.Dict]}
    return SavedValues(
        dtypes=tuple(sorted(map(dtype_name, numbers))),
        devices=("cpu",) if numbers else (),  # the format has no place for another
        container_types=tuple(sorted(types)),
        enums=tuple(sorted({table.text(fields.EnumValue.type_name) for table in by_kind[kinds.EnumValue]})),
    )


def _attributes(value: Table, values: Tables) -> Attributes:
    module = value.table(fields.IValue.val) if _kind(value) == fields.IValueUnion.Object else None
    indices = module.scalars(fields.Object.attrs, "I") if module else []

    @cache
    def slot(index: int) -> object:
        if not 0 <= index < len(indices):
            return None
        held = values[indices[index]]
        kind = _kind(held)
        if kind == fields.IValueUnion.TensorMetadata:
            return SAVED_TENSOR
        if kind == fields.IValueUnion.Bool:
            return None if held.struct(fields.IValue.val, "?") else SAVED_FALSE
        return _attributes(held, values) if kind == fields.IValueUnion.Object else _constant(held).notable

    return Attributes(slot)


def _function(function: Table, values: Tables) -> LiteFunction:
    instructions = function.structs(fields.Function.instructions, _INSTRUCTION_LAYOUT)
    schema = function.table(fields.Function.schema)
    arguments = list(schema.tables(fields.Schema.arguments)) if schema else []
    parameters = [*arguments, *schema.tables(fields.Schema.returns)] if schema else []
    return LiteFunction(
        qualified_name=function.text(fields.Function.qn),
        instructions=tuple((_OPCODE_NAMES.get(code, f"opcode {code}"), x, n) for code, n, x in instructions),
        operators=tuple(map(_operator, function.tables(fields.Function.operators))),
        constants=tuple(_constant(values[index]) for index in function.scalars(fields.Function.constants, "I")),
        types=function.texts(fields.Function.type_annotations),
        signature=tuple(parameter.text(fields.Arg.type) for parameter in parameters),
        argument_names=tuple(argument.text(fields.Arg.name) for argument in arguments),
    )


def _operator(entry: Table) -> OperatorUse:
    count = entry.scalar(fields.Operator.num_args_serialized, "i", default=-1)
    return operator_use(entry.text(fields.Operator.name), entry.text(fields.Operator.overload_name), count)


def _constant(value: Table) -> LiteConstant:
    kind = _kind(value)
    if kind == fields.IValueUnion.String and (string := value.table(fields.IValue.val)):
        return LiteConstant("str", string.text(fields.String.data))
    if kind == fields.IValueUnion.Device and (device := value.table(fields.IValue.val)):
        return LiteConstant("", notable=notable(device.text(fields.Device.str)))
    if kind == fields.IValueUnion.Bool:
        return LiteConstant("bool", str(value.struct(fields.IValue.val, "?")))
    if kind == fields.IValueUnion.Int:
        return LiteConstant("int", notable=notable(value.struct(fields.IValue.val, "q")))
    return LiteConstant(_CONSTANT_TYPES.get(kind, ""))


def _kind(value: Table) -> int:
    return int(value.scalar(fields.IValue.val_type, "B"))
