"""The field numbers of the tables that are read, by their names in ExecuTorch's `schema/program.fbs`.

A union takes two numbers: one for its `_type`, and one for its value. A test compares these with the real schemas.
"""


class Program:
    execution_plan = 1
    constant_buffer = 2
    backend_delegate_data = 3
    segments = 4
    named_data = 7


class ExecutionPlan:
    name = 0
    values = 2
    inputs = 3
    outputs = 4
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
    args = 1


class MoveCall:
    move_from = 0
    move_to = 1


class EValue:
    val_type = 0
    val = 1


class Tensor:
    scalar_type = 0
    sizes = 2
    dim_order = 3
    allocation_info = 6
    shape_dynamism = 8
    extra_tensor_info = 9


class AllocationDetails:
    memory_id = 0
    memory_offset_low = 1
    memory_offset_high = 2


class ExtraTensorInfo:
    fully_qualified_name = 1
    location = 2
    device_type = 3


class NamedData:
    key = 0
    segment_index = 1
    tensor_layout = 2  # only in a .ptd file


# The members of two unions. The last of each is the newest that schemachk knows.


class InstructionArguments:
    KernelCall = 1
    DelegateCall = 2
    MoveCall = 3
    FreeCall = 5


class KernelTypes:
    Null = 1
    Int = 2
    Bool = 3
    Double = 4
    Tensor = 5
    String = 6
    IntList = 7
    DoubleList = 8
    BoolList = 9
    TensorList = 10
    OptionalTensorList = 11


# From `backends/xnnpack/serialization/schema.fbs`.


class XNNGraph:
    xnodes = 1
    constant_data = 8


class XNode:
    xnode_union_type = 0


class ConstantDataOffset:
    named_key = 2


# From `extension/flat_tensor/serialize/flat_tensor.fbs`, the schema of .ptd files.


class FlatTensor:
    segments = 1
    named_data = 2


class TensorLayout:
    scalar_type = 0
    sizes = 1
    dim_order = 2
