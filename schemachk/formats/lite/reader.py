"""The last step of reading a lite interpreter model, which is the same for a zip and for a flatbuffer."""

from __future__ import annotations

from collections.abc import Iterable

from schemachk.containers import Damaged, require_within
from schemachk.domain.operators import Gap
from schemachk.domain.requirements import (
    MAX_NAME_LENGTH,
    ModelInput,
    OperatorUse,
    custom_classes,
    delegates_among,
    sorted_uses,
)
from schemachk.formats.lite.constant_flow import Attributes, follow_constants
from schemachk.formats.lite.requirements import READABLE_BYTECODE, LiteFunction, LiteRequirements
from schemachk.formats.saved_values import SavedValues

MAX_FUNCTIONS = 20_000
MAX_INSTRUCTIONS = 2_000_000
MAX_TABLE_ENTRIES = 150_000
MAX_TYPE_CHARACTERS = 2_000_000

# The table of a function into which the operand X of each opcode points.
_INDEXED = {
    **dict.fromkeys(("OP", "OPN"), "operators"),
    **dict.fromkeys(("LOADC", "INTERFACE_CALL"), "constants"),
    **dict.fromkeys(("LIST_CONSTRUCT", "DICT_CONSTRUCT", "NAMED_TUPLE_CONSTRUCT", "CREATE_OBJECT"), "types"),
}


def operator_use(name: str, overload: str, count: int = -1) -> OperatorUse:
    """A count of -1 marks an operator that takes any number of values."""
    require_within(len(name) + len(overload), MAX_NAME_LENGTH, "characters in a name")
    return OperatorUse(f"{name}.{overload}" if overload else name, None if count < 0 else count)


def lite_requirements(
    format: str,
    bytecode_version: int,
    operator_version: int,
    functions: list[LiteFunction],
    object_types: Iterable[str],
    has_source: bool,
    values: SavedValues,
    root: Attributes,
) -> LiteRequirements:
    """Checks what was read. `object_types` names the classes of the model's objects, custom classes included.

    `root` is the outermost module.
    """
    _require_limits(functions)
    require_within(sum(map(len, values.container_types)), MAX_TYPE_CHARACTERS, "characters in its types")
    for function in functions:
        for opcode, index, _ in function.instructions:
            if opcode in _INDEXED and not 0 <= index < len(getattr(function, _INDEXED[opcode])):
                raise Damaged(f"`{function.name}` refers past the end of its {_INDEXED[opcode]}")
    functions = [
        function._replace(calls=follow_constants(function, root if function.is_public else None))
        for function in functions
    ]
    spelled = [*object_types, *(type_ for function in functions for type_ in (*function.types, *function.signature))]
    classes = custom_classes({*spelled, *values.container_types})
    unreadable = Gap(None, f"schemachk knows the meaning of bytecode 4 to 9, and this is version {bytecode_version}")
    return LiteRequirements(
        format=format,
        bytecode_version=bytecode_version,
        operator_version=operator_version,
        operators=sorted_uses({use for function in functions for use in function.operators}),
        classes=classes,
        delegates=delegates_among(classes),
        gaps=() if bytecode_version in READABLE_BYTECODE else (unreadable,),
        functions=tuple(functions),
        has_source=has_source,
        values=values,
        weight_writes=_weight_writes(functions, root) if format == "lite-flatbuffer" else (),
        inputs=tuple(given for function in functions if function.is_public for given in _inputs(function)),
        dtypes=values.dtypes,
        devices=values.devices,
    )


def _weight_writes(functions: list[LiteFunction], root: Attributes) -> tuple[tuple[str, str], ...]:
    from schemachk.formats.lite.weight_writes import written_in_place

    public = (function for function in functions if function.is_public)
    return tuple((name, function.name) for function in public for name in sorted(written_in_place(function, root)))


def _inputs(function: LiteFunction) -> list[ModelInput]:
    arguments = list(zip(function.argument_names, function.signature, strict=False))
    return [ModelInput(function.name, name, type_) for name, type_ in arguments[1:]]


def _require_limits(functions: list[LiteFunction]) -> None:
    require_within(len(functions), MAX_FUNCTIONS, "functions")
    instructions = entries = characters = 0
    for function in functions:
        require_within(len(function.qualified_name), MAX_NAME_LENGTH, "characters in a name")
        instructions += len(function.instructions)
        require_within(instructions, MAX_INSTRUCTIONS, "instructions")
        entries += len(function.operators)
        characters += sum(map(len, {*function.types, *function.signature}))
    require_within(entries, MAX_TABLE_ENTRIES, "entries in its operator tables")
    require_within(characters, MAX_TYPE_CHARACTERS, "characters in its types")
