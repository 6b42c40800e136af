"""The field numbers of the tables that are read, by their names in ExecuTorch's `schema/program.fbs`.

A union takes two numbers: one for its `_type`, and one for its value. A test compares these with the real schemas.
"""


class Program:
    execution_plan = 1
    constant_buffer = 2
    backend_delegate_data = 3
    segments = 4


class ExecutionPlan:
    name = 0
    values = 2
    chains = 5
    operators = 6
    delegates = 7


class Buffer:
    storage = 0


class BackendDelegateInlineData:
    data = 0


class DataSegment:
    offset = 0
    size = 1


class BackendDelegate:
    id = 0
    processed = 1


class BackendDelegateDataReference:
    location = 0
    index = 1


class Operator:
    name = 0
    overload = 1


class Chain:
    instructions = 2


class Instruction:
    instr_args_type = 0
    instr_args = 1


class KernelCall:
    op_index = 0
    args = 1


class DelegateCall:
    delegate_index = 0


class EValue:
    val_type = 0
    val = 1


class Tensor:
    scalar_type = 0
    dim_order = 3


class TensorList:
    items = 0


# The members of two unions. The last of each is the newest that schemachk knows.


class InstructionArguments:
    KernelCall = 1
    DelegateCall = 2
    FreeCall = 5


class KernelTypes:
    Tensor = 5
    TensorList = 10
    OptionalTensorList = 11


# From `backends/xnnpack/serialization/schema.fbs`.


class XNNGraph:
    xnodes = 1


class XNode:
    xnode_union_type = 0
