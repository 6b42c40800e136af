"""A TorchScript model. It has no table of operators, so the source in its `code/` is read, and never run."""

from __future__ import annotations

from schemachk.containers import Damaged, OverLimit, pickles, require_within
from schemachk.containers.archive import Archive
from schemachk.domain.operators import Gap
from schemachk.domain.requirements import OperatorUse, custom_classes, delegates_among, sorted_uses
from schemachk.formats.jit import constant_type, read_operator_version
from schemachk.formats.torchscript.reader_steps import Declarations, StepWriter
from schemachk.formats.torchscript.reader_syntax import Code, count_marks
from schemachk.formats.torchscript.requirements import UNKNOWN, ScriptRequirements
from schemachk.schema.types import CLASS_PREFIX

MAX_SOURCE_BYTES = 16 << 20
MAX_SOURCE_MARKS = 2_500_000


def read_torchscript(archive: Archive) -> ScriptRequirements:
    version = read_operator_version(archive)
    sources = _sources(archive)
    require_within(sum(map(count_marks, sources.values())), MAX_SOURCE_MARKS, "marks in its code")
    code = Code()
    trees = {
        member.removeprefix("code/").removesuffix(".py").replace("/", "."): code.declarations(member, source)
        for member, source in sources.items()
    }
    unpickled = pickles.PickleReader()
    constants = unpickled.decode(archive.read("constants.pkl"), "constants.pkl")
    if type(constants) is not tuple:
        raise Damaged("`constants.pkl` does not hold constants")
    unpickled.scan(archive.read("data.pkl"), "data.pkl")
    names = unpickled.names
    try:
        declarations = Declarations(trees)
        writer = StepWriter(code, declarations, list(map(_constant_type, constants)))
        for name, function in declarations.functions:
            writer.function(name, function)
    except RecursionError:
        raise OverLimit("its code is nested deeper than the limit of Python's stack") from None
    gaps = [
        f"`{member}` is damaged, or is TorchScript that schemachk cannot read" for member in sorted(code.unreadable)
    ]
    undefined = {name for name in names if name.startswith("__torch__.")} | declarations.undefined
    undefined = {name for name in undefined if not name.startswith(CLASS_PREFIX) and not declarations.has(name)}
    if undefined and not gaps:
        raise Damaged(f"its code does not define `{min(undefined)}`")
    classes = custom_classes([*names, *sources.values()])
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


def _constant_type(value: object) -> str:
    if isinstance(value, pickles.Opaque) and value.maker.startswith("__torch__."):
        return value.maker
    return constant_type(value) or UNKNOWN


def _sources(archive: Archive) -> dict[str, str]:
    # No class has a hidden file for its module, but macOS puts one beside each file.
    members = [name for name in archive if name.startswith("code/") and name.endswith(".py") and "/." not in name]
    if not members:
        raise Damaged("it has no `code/`")
    if sum(map(archive.size, members)) > MAX_SOURCE_BYTES:
        raise OverLimit(f"its code is over the limit of {MAX_SOURCE_BYTES >> 20} MB")
    return {member: archive.read(member).decode(errors="replace") for member in members}
