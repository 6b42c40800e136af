"""Reads a TorchScript model. It has no table of operators, so the source in its `code/` is parsed, and never run."""

from __future__ import annotations

from schemachk.containers import Damaged, OverLimit, pickles, require_within
from schemachk.containers.archive import Archive
from schemachk.domain.operators import Gap
from schemachk.domain.requirements import ModelInput, OperatorUse, custom_classes, delegates_among, sorted_uses
from schemachk.formats.constants import Constant, notable
from schemachk.formats.jit import attributes_of, constant_type, read_operator_version, user_classes
from schemachk.formats.saved_values import saved_values
from schemachk.formats.torchscript.reader_declarations import Declarations
from schemachk.formats.torchscript.reader_duplicates import DistinctModules
from schemachk.formats.torchscript.reader_reach import entry_points, reach_of_steps
from schemachk.formats.torchscript.reader_steps import StepWriter
from schemachk.formats.torchscript.reader_syntax import KEYWORD_SUFFIX, Code, count_punctuation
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
    root = pickle_reader.decode(archive.read("data.pkl"), "data.pkl")
    object_types = set(map(modules.without_copies, pickle_reader.names))

    code = Code(modules.sources)
    declarations = Declarations(code.declarations)
    constant_types = [modules.without_copies(_constant_type(value)) for value in constants]
    writer = StepWriter(code, declarations, constant_types, _notable_attributes(pickle_reader.objects, modules))
    for qualified_name, (name, function) in declarations.functions.items():
        writer.function(qualified_name, name, function)
    root_class = modules.without_copies(_constant_type(root))
    methods = [declarations.functions[name][1] for name in entry_points(writer.call_graph, root_class)]
    values = saved_values(pickle_reader.objects)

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
        reach=reach_of_steps(writer.call_graph, root_class),
        values=values,
        returned_classes={method.name: user_classes(declarations.type_of(method.returns)) for method in methods},
        inputs=tuple(
            ModelInput(method.name, given.arg.removesuffix(KEYWORD_SUFFIX), declarations.type_of(given.annotation))
            for method in methods
            for given in (*method.args.args[1:], *method.args.kwonlyargs)
        ),
        dtypes=values.dtypes,
        devices=values.devices,
    )


def _notable_attributes(objects: list[pickles.Opaque], modules: DistinctModules) -> dict[str, Constant]:
    """By `class.attribute`, as in `self.dtype = torch.uint16`."""
    return {
        f"{modules.without_copies(made.maker)}.{name}": constant
        for made in objects
        if made.state
        for name, value in attributes_of(made)
        if isinstance(name, str) and (constant := notable(value))
    }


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
