"""Presents a program saved by `torch.export`, and its operators, calls and devices, to the rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from schemachk.domain.features import EXPORT_WHILE_LOOP
from schemachk.domain.operators import Operator, printed_operator
from schemachk.domain.runtime import Build, ExportLoader
from schemachk.formats.constants import Reach
from schemachk.formats.export.argument_types import saved_value_fit
from schemachk.formats.export.reader_values import source_line
from schemachk.formats.export.requirements import ExportCall, ExportInput, ExportRequirements
from schemachk.formats.export.subjects import EXPORT_AGAIN, NESTED_PATHS, ProgramOnLoader, programs, programs_on_loaders
from schemachk.formats.needs import check_feature
from schemachk.formats.release_advice import naming_releases
from schemachk.formats.running import SavedCall, check_running
from schemachk.formats.simple_types import simple_type
from schemachk.results.check import ModelFinding
from schemachk.rules.models.findings import TAKE_SNAPSHOT
from schemachk.rules.models.subjects import (
    ModelOnRuntime,
    NamedCall,
    NeededDevice,
    NeededDialect,
    NeededOperator,
    NeededPythonType,
    NotChecked,
    WrongValue,
    check_changed_call,
    needed_dialects,
    needed_operators,
    needed_python_types,
    python_calls,
    tensor_devices,
    undecided_calls,
    unknown_loaders,
    wrong_values,
)
from schemachk.schema.binding import Slot
from schemachk.schema.callers import EXPORT, PYTHON, Caller
from schemachk.schema.calls import CallValue, check_call
from schemachk.schema.conversions import UNKNOWN, Fit
from schemachk.schema.model import Schema


def check_export(model: ModelOnRuntime[ExportRequirements]) -> Iterator[ModelFinding]:
    program, runtime = model.requirements, model.runtime
    yield from programs.check(model)
    for name in program.python_types:
        yield from needed_python_types.check(NeededPythonType(name))
    if runtime.export is not None:
        yield from _check_on_loader(model, runtime.export)
    elif _is_parsed(model):
        yield from unknown_loaders.check(NotChecked("this runtime does not describe its export loader", TAKE_SNAPSHOT))
    if runtime.build is not None:
        for device in program.devices:
            yield from tensor_devices.check(NeededDevice(device, runtime.build))
    yield from naming_releases(_check_calls(model), runtime)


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
    if is_parsed:
        has_loop = "while_loop" in program.higher_order and "while_loop" in loader.higher_order
        for feature in (*program.features, *([EXPORT_WHILE_LOOP] if has_loop else [])):
            yield from check_feature(model.runtime, feature)
    if is_parsed and program.module_path_nesting and loader.module_path_nesting is None:
        reason = f"this runtime does not say whether its loader reads {NESTED_PATHS}"
        yield from unknown_loaders.check(NotChecked(reason, TAKE_SNAPSHOT))


def _requires_sample_inputs(build: Build | None) -> bool:
    """A release that was not measured is taken to require them, as the newer measured ones do."""
    from schemachk.runtimes.history import TORCH_HISTORY

    return build is not None and TORCH_HISTORY.facts(build.version).requires_sample_inputs is not False


def _check_calls(model: ModelOnRuntime[ExportRequirements]) -> Iterator[ModelFinding]:
    """Each cause is reported once, at the first call that has it."""
    program, loader, seen = model.requirements, model.runtime.export, set()
    reads_kinds = loader is None or "NamedArgument.kind" in loader.fields
    for call, stack_trace in zip(program.calls, program.stack_traces, strict=True):
        for finding in _check_on_runtime(call, model, reads_kinds):
            if finding not in seen:
                seen.add(finding)
                yield replace(finding, location=source_line(stack_trace))


def _check_on_runtime(
    call: ExportCall, model: ModelOnRuntime[ExportRequirements], reads_kinds: bool
) -> Iterator[ModelFinding]:
    runtime, loader, name = model.runtime, model.runtime.export, call.operator
    operator: Operator | None = None
    if loader is not None and name not in runtime.operators:
        operator = _operators_by_name(loader.schemas).get(name)
    if operator is None:
        # torch 2.1 saves a size operator without the name of its overload.
        any_overload = call.inputs is None and "." not in name
        yield from needed_operators.check(NeededOperator(name, runtime, any_overload=any_overload))
        operator = model.definition(name)
    if operator is None:
        return
    reach = Reach.MAYBE if "cond" in model.requirements.higher_order else Reach.ALWAYS
    yield from check_running([SavedCall(name, reach)], runtime)
    if call.inputs is None:
        return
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
    inputs = call.inputs or ()
    values = _values(inputs, schema, reads_kinds or not is_direct)
    check = check_call(schema, values, caller)
    names = [value.name for value in values]
    subject = NamedCall(schema, names, caller.convention, check, call.results, EXPORT_AGAIN, is_direct)
    findings = list(python_calls.check(subject))
    if not subject.missing:
        for slot in sorted((*check.wrong_type, *check.undecided)):
            saved, argument = inputs[slot], schema.arguments[check.targets[slot]]
            if saved.name not in ("", argument.name):  # a value in the wrong argument is already reported
                continue
            fit = Fit.FAILS if slot in check.wrong_type else saved_value_fit(call.operator, argument, saved.type)
            if fit is Fit.FAILS:
                given = saved.type if values[slot].type == UNKNOWN else values[slot].type
                findings += wrong_values.check(WrongValue(call.operator, argument, given))
            elif fit is Fit.UNDECIDED:
                reason = f"the model passes a tensor for `{argument}`, which works only if it has one element"
                findings += undecided_calls.check(NotChecked(reason, operator=call.operator))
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
