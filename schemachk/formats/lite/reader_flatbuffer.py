"""A lite interpreter model as a flatbuffer: bytecode 9. Field numbers are those of torch's `mobile_bytecode.fbs`."""

from __future__ import annotations

from typing import BinaryIO

from schemachk.containers import Damaged, require_within
from schemachk.containers.flatbuffer import Buffer, Table, Tables
from schemachk.formats.lite.reader import MAX_FUNCTIONS, lite_requirements, operator_use
from schemachk.formats.lite.requirements import LiteConstant, LiteFunction, LiteRequirements

# In the order of torch's `OpCode`, which only ever grows at the end.
_OPCODES = """
    OP OPN LOAD MOVE STOREN STORE DROP DROPR LOADC JF JMP LOOP RET WAIT CALL GUARD TYPECHECK FAIL_GUARD PROFILE_OP
    TAIL_CALL INTERFACE_CALL GET_ATTR SET_ATTR LIST_UNPACK TUPLE_CONSTRUCT NAMED_TUPLE_CONSTRUCT LIST_CONSTRUCT
    DICT_CONSTRUCT CREATE_OBJECT ISINSTANCE TUPLE_SLICE TUPLE_INDEX RAISE_EXCEPTION DICT_INDEX UNCHECKED_CAST __IS__
    UN_INITIALIZED __ISNOT__ FORMAT DEVICE DTYPE DIM __NOT__ TO_LIST NUM_TO_TENSOR IS_CUDA FORK WARN ENTER EXIT
    AWAITABLE
"""
_OPCODE_NAMES = dict(enumerate(_OPCODES.split()))

# The tags of an IValue.
_STRING, _FUNCTION = 6, 16
_TYPES = {
    0: "NoneType",
    1: "int",
    2: "bool",
    3: "float",
    5: "Tensor",
    11: "List[int]",
    12: "List[float]",
    13: "List[bool]",
}


def read_lite_flatbuffer(file: BinaryIO) -> LiteRequirements:
    module = Buffer(file).root()
    version = module.scalar(0, "I")
    values = module.tables(4)
    if not values:
        raise Damaged("the flatbuffer holds no module")
    # The weights and the source are not read, but a file that ends within them does not load.
    for storage in module.tables(6):
        storage.span(0)
    for source in module.tables(8):
        source.span(1)
    tables = [value.table(1) for value in values if value.scalar(0, "B") == _FUNCTION]
    require_within(len(tables), MAX_FUNCTIONS, "functions")
    functions = [_function(table, values) for table in tables if table]
    names = [object_type.text(0) for object_type in module.tables(7)]
    return lite_requirements(
        "lite-flatbuffer", version, module.scalar(10, "I"), functions, names, bool(module.tables(8))
    )


def _function(function: Table, values: Tables) -> LiteFunction:
    constants = function.scalars(3, "I")
    schema = function.table(6)
    return LiteFunction(
        function.text(0),
        tuple((_OPCODE_NAMES.get(code, f"opcode {code}"), x, n) for code, n, x in function.structs(1, "BxHi")),
        tuple(operator_use(entry.text(0), entry.text(1), entry.scalar(2, "i", -1)) for entry in function.tables(2)),
        tuple(_constant(values[index]) for index in constants),
        function.texts(4),
        tuple(parameter.text(1) for parameter in (*schema.tables(0), *schema.tables(1))) if schema else (),
    )


def _constant(value: Table) -> LiteConstant:
    tag = value.scalar(0, "B")
    if tag == _STRING and (string := value.table(1)):
        return LiteConstant("str", string.text(0))
    return LiteConstant(_TYPES.get(tag, ""))
