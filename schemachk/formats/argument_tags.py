"""The `as_*` tags with which `torch.export` and AOTInductor save the arguments of a call, and the type of each."""

from schemachk.schema.types import ListType, NamedType, OptionalType, Type

_TYPES_OF_SINGLE_VALUES: dict[str, Type] = {
    "as_tensor": NamedType("Tensor"),
    "as_optional_tensor": OptionalType(NamedType("Tensor")),
    "as_int": NamedType("int"),
    "as_float": NamedType("float"),
    "as_bool": NamedType("bool"),
    "as_sym_int": NamedType("SymInt"),
    "as_sym_float": NamedType("float"),
    "as_sym_bool": NamedType("SymBool"),
    "as_string": NamedType("str"),
    "as_device": NamedType("Device"),
    "as_layout": NamedType("Layout"),
    "as_scalar_type": NamedType("ScalarType"),
    "as_memory_format": NamedType("MemoryFormat"),
}

TAG_TYPES: dict[str, Type] = {
    "as_none": NamedType("NoneType"),
    **_TYPES_OF_SINGLE_VALUES,
    **{f"{tag}s": ListType(type_) for tag, type_ in _TYPES_OF_SINGLE_VALUES.items()},
}
