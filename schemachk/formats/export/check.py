"""Presents a program saved by `torch.export`, and its operators, calls and devices, to the rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

from schemachk.domain.operators import Operator, printed_operator
from schemachk.domain.runtime import Build, ExportLoader
from schemachk.formats.export.requirements import ExportCall, ExportInput, ExportRequirements
from schemachk.formats.export.subjects import EXPORT_AGAIN, NESTED_PATHS, ProgramOnLoader, programs, programs_on_loaders
from schemachk.formats.simple_types import simple_type
from schemachk.results.check import ModelFinding
from schemachk.rules.models.findings import TAKE_SNAPSHOT
from schemachk.rules.models.subjects import (
    ModelOnRuntime,
    NamedCall,
    NeededDevice,
    NeededDialect,
    NeededOperator,
    NotChecked,
    WrongValue,
    check_changed_call,
    needed_dialects,
    needed_operators,
    python_calls,
    tensor_devices,
    undecided_calls,
    unknown_loaders,
    wrong_values,
)
from schemachk.schema.binding import Slot
from schemachk.schema.callers import EXPORT, PYTHON, Caller
from schemachk.schema.calls import CallValue, check_call
from schemachk.schema.model import Schema


def check_export(model: ModelOnRuntime[ExportRequirements]) -> Iterator[ModelFinding]:
    program, runtime = model.requirements, model.runtime
    yield from programs.check(model)
    if runtime.export is not None:
        yield from _check_on_loader(model, runtime.export)
    elif _is_parsed(model):
        yield from unknown_loaders.check(NotChecked("this runtime does not describe its export loader", TAKE_SNAPSHOT))
    if runtime.build is not None:
        for device in program.devices:
            yield from tensor_devices.check(NeededDevice(device, runtime.build))
    yield from _check_calls(model)


def _is_parsed(model: ModelOnRuntime[ExportRequirements]) -> bool:
    """Whether the file was read, and the runtime is known to accept its layout and versions."""
    program = model.requirements
    if program.gaps or model.runtime.loaders.get(program.loader) is None:
        return False
    return not any(model.refusing_range(kind) for kind in program.versions)


def _check_on_loader(model: ModelOnRuntime[ExportRequirements], loader: ExportLoader) -> Iterator[ModelFinding]:
    program, is_parsed = model.requirements, _is_parsed(model)
    lacks_inputs = not program.has_sample_inputs and _requires_sample_inputs(model.runtime.build)
    yield from programs_on_loaders.check(ProgramOnLoader(program, loader, is_parsed, lacks_inputs))
    for name in program.dialects:
        yield from needed_dialects.check(NeededDialect(name, ("ATEN", *loader.dialects)))
    for name in program.higher_order:
        if name in loader.higher_order and name.startswith("triton_kernel"):
            reason = "it runs a Triton kernel, which the archive does not hold"
            yield from undecided_calls.check(NotChecked(reason, operator=f"higher_order::{name}"))
    for name in program.functions:
        if name not in loader.functions:
            reason = f"the graph calls the Python function `{name}`, which this runtime's loader does not list"
            yield from undecided_calls.check(NotChecked(reason))
    if is_parsed and program.module_path_nesting and loader.module_path_nesting is None:
        reason = f"this runtime does not say whether its loader reads {NESTED_PATHS}"
        yield from unknown_loaders.check(NotChecked(reason, TAKE_SNAPSHOT))


def _requires_sample_inputs(build: Build | None) -> bool:
    """A release that was not measured is taken to require them, as the newer measured ones do."""
    from schemachk.runtimes.history import TORCH_HISTORY

    return build is not None and TORCH_HISTORY.facts(build.version).requires_sample_inputs is not False


def _check_calls(model: ModelOnRuntime[ExportRequirements]) -> Iterator[ModelFinding]:
    runtime, loader = model.runtime, model.runtime.export
    registered_by_loader = _operators_by_name(loader.schemas if loader else ())
    reads_kinds = loader is None or "NamedArgument.kind" in loader.fields
    for call in model.requirements.calls:
        name = call.operator
        if name in registered_by_loader and name not in runtime.operators:
            operator: Operator | None = registered_by_loader[name]
        else:
            # torch 2.1 saves a size operator without the name of its overload.
            any_overload = call.inputs is None and "." not in name
            yield from needed_operators.check(NeededOperator(name, runtime, any_overload=any_overload))
            operator = model.definition(name)
        if operator is None or call.inputs is None:
            continue
        yield from _check_call(call, operator, reads_kinds)
        for old in model.former_schemas(operator.schema):
            slots = [Slot(value.name, value.by_keyword) for value in _values(call.inputs, old, reads_kinds)]
            yield from check_changed_call(old, operator.schema, slots, _caller(call).convention)


@lru_cache(maxsize=64)
def _operators_by_name(schemas: tuple[str, ...]) -> dict[str, Operator]:
    return {operator.name: operator for operator in map(printed_operator, schemas)}


@lru_cache(maxsize=8192)
def _check_call(call: ExportCall, operator: Operator, reads_kinds: bool) -> tuple[ModelFinding, ...]:
    schema, caller, is_direct = operator.schema, _caller(call), call.wrapper is None
    values = _values(call.inputs or (), schema, reads_kinds or not is_direct)
    check = check_call(schema, values, caller)
    names = [value.name for value in values]
    subject = NamedCall(schema, names, caller.convention, check, call.results, EXPORT_AGAIN, is_direct)
    findings = list(python_calls.check(subject))
    if not subject.missing:
        for slot in check.wrong_type:
            value, argument = values[slot], schema.arguments[check.targets[slot]]
            if value.name in ("", argument.name):  # a value in the wrong argument is already reported
                findings += wrong_values.check(WrongValue(call.operator, argument, value.type))
    return tuple(findings)


def _caller(call: ExportCall) -> Caller:
    """A higher-order operator makes its call as any Python code would."""
    return EXPORT if call.wrapper is None else PYTHON


def _values(inputs: Sequence[ExportInput], schema: Schema, reads_kinds: bool) -> list[CallValue]:
    """The values as the loader passes them.

    Newer files record the kind of each value: positional or keyword. If the file has none, or the loader ignores it,
    the required arguments go by position and the others by keyword.
    """
    optional = {argument.name for argument in schema.arguments if argument.kwarg_only or argument.default is not None}
    values = []
    for name, by_keyword, type_ in inputs:
        if by_keyword is None or not reads_kinds:
            by_keyword = name in optional
        values.append(CallValue(simple_type(type_), name, by_keyword))
    return values
