"""Reads a TorchScript model. It has no table of operators, so the source in its `code/` is parsed, and never run."""

from __future__ import annotations

from schemachk.containers import Damaged, OverLimit, pickles, require_within
from schemachk.containers.archive import Archive
from schemachk.domain.operators import Gap
from schemachk.domain.requirements import OperatorUse, custom_classes, delegates_among, sorted_uses
from schemachk.formats.jit import constant_type, read_operator_version
from schemachk.formats.torchscript.reader_duplicates import DistinctModules
from schemachk.formats.torchscript.reader_steps import Declarations, StepWriter
from schemachk.formats.torchscript.reader_syntax import Code, count_punctuation
from schemachk.formats.torchscript.requirements import UNKNOWN, ScriptRequirements
from schemachk.schema.types import CLASS_PREFIX

MAX_SOURCE_BYTES = 192 << 20
# These two count the code that is left after copies are merged.
MAX_DISTINCT_BYTES = 16 << 20
MAX_DISTINCT_PUNCTUATION = 2_500_000


def read_torchscript(archive: Archive) -> ScriptRequirements:
    try:
        return _read(archive)
    except RecursionError:
        raise OverLimit("its code is nested deeper than the limit of Python's stack") from None


def _read(archive: Archive) -> ScriptRequirements:
    version = read_operator_version(archive)
    members = _code_members(archive)
    modules = _distinct_modules(archive, members)
    pickle_reader = pickles.PickleReader()
    constants = pickle_reader.decode(archive.read("constants.pkl"), "constants.pkl")
    if type(constants) is not tuple:
        raise Damaged("`constants.pkl` does not hold constants")
    pickle_reader.scan(archive.read("data.pkl"), "data.pkl")
    object_types = set(map(modules.without_copies, pickle_reader.names))

    code = Code(modules.sources)
    declarations = Declarations(code.declarations)
    writer = StepWriter(code, declarations, [modules.without_copies(_constant_type(value)) for value in constants])
    for name, function in declarations.functions:
        writer.function(name, function)

    unreadable = sorted(members[module] for module in code.unreadable)
    if not unreadable:
        _require_definitions(object_types, declarations)
    gaps = [f"`{member}` is damaged, or is TorchScript that schemachk cannot read" for member in unreadable]
    classes = custom_classes([*object_types, *modules.sources.values()])
    return ScriptRequirements(
        format="torchscript",
        operator_version=version,
        operators=sorted_uses({OperatorUse(step.detail, None) for step in writer.steps if step.kind == "call"}),
        classes=classes,
        delegates=delegates_among(classes),
        gaps=tuple(Gap(None, reason) for reason in (*gaps, *sorted(writer.gaps))),
        steps=tuple(writer.steps),
        functions_by_step={index: tuple(functions) for index, functions in writer.functions_by_step.items()},
        members=declarations.members,
        type_words=tuple(sorted(declarations.type_words)),
    )


def _code_members(archive: Archive) -> dict[str, str]:
    """The zip member of each module, by the module's qualified name."""
    # A hidden file is never a module, but macOS puts one beside each file.
    members = [name for name in archive if name.startswith("code/") and name.endswith(".py") and "/." not in name]
    if not members:
        raise Damaged("it has no `code/`")
    if sum(map(archive.size, members)) > MAX_SOURCE_BYTES:
        raise OverLimit(f"its code is over the limit of {MAX_SOURCE_BYTES >> 20} MB")
    return {member.removeprefix("code/").removesuffix(".py").replace("/", "."): member for member in members}


def _distinct_modules(archive: Archive, members: dict[str, str]) -> DistinctModules:
    modules = DistinctModules({name: archive.read(member).decode(errors="replace") for name, member in members.items()})
    sources = modules.sources.values()
    if sum(map(len, sources)) > MAX_DISTINCT_BYTES:
        raise OverLimit(f"its distinct code is over the limit of {MAX_DISTINCT_BYTES >> 20} MB")
    require_within(sum(map(count_punctuation, sources)), MAX_DISTINCT_PUNCTUATION, "punctuation marks in its code")
    return modules


def _require_definitions(object_types: set[str], declarations: Declarations) -> None:
    """The code must define every class that it or an object names, except for custom classes."""
    named = {name for name in object_types if name.startswith("__torch__.")} | declarations.undefined
    if undefined := [name for name in named if not name.startswith(CLASS_PREFIX) and not declarations.has(name)]:
        raise Damaged(f"its code does not define `{min(undefined)}`")


def _constant_type(value: object) -> str:
    if isinstance(value, pickles.Opaque) and value.maker.startswith("__torch__."):
        return value.maker
    return constant_type(value) or UNKNOWN
