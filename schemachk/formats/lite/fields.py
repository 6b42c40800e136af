"""The field numbers of the tables that are read, by their names in torch's `mobile_bytecode.fbs`.

A union takes two numbers: one for its `_type`, and one for its value. A test compares these with torch's header.
"""


class Module:
    bytecode_version = 0
    state_obj = 3
    ivalues = 4
    storage_data = 6
    object_types = 7
    jit_sources = 8
    operator_version = 10
    mobile_ivalue_size = 11


class StorageData:
    data = 0


class ExtraFile:
    content = 1


class ObjectType:
    type_name = 0


class IValue:
    val_type = 0
    val = 1


class String:
    data = 0


class Device:
    str = 0


class TensorMetadata:
    scalar_type = 1


class List:
    annotation_str = 1


class Dict:
    annotation_str = 2


class Object:
    attrs = 2


class EnumValue:
    type_name = 0


class Function:
    qn = 0  # the qualified name
    instructions = 1
    operators = 2
    constants = 3
    type_annotations = 4
    schema = 6


class Operator:
    name = 0
    overload_name = 1
    num_args_serialized = 2


class Schema:
    arguments = 0
    returns = 1


class Arg:
    name = 0
    type = 1


class IValueUnion:
    """The members of the union, which are the values of `IValue.val_type`."""

    NONE = 0
    Int = 1
    Bool = 2
    Double = 3
    TensorMetadata = 5
    String = 6
    List = 7
    Dict = 9
    Object = 10
    IntList = 11
    DoubleList = 12
    BoolList = 13
    Device = 14
    EnumValue = 15
    Function = 16
