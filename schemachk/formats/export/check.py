"""Holds a program saved by `torch.export` to a runtime's loader and operators."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

from schemachk.domain.operators import Operator, OperatorSet, printed_operator
from schemachk.domain.runtime import ExportLoader, Runtime
from schemachk.formats.export.requirements import ExportCall, ExportInput, ExportRequirements
from schemachk.results.check import ModelFinding, Stage
from schemachk.rules.unmoved.common import TAKE_SNAPSHOT, TRY_IT, definition, loader_findings
from schemachk.rules.unmoved.drift import drift_findings, former_schemas, shifted_argument
from schemachk.rules.unmoved.finding import doubt, failure
from schemachk.rules.unmoved.saved_types import SPELLED, is_plain, may_fit, type_failure
from schemachk.schema.binding import Convention, Slot, bind
from schemachk.schema.conversions import Typing
from schemachk.schema.model import Argument, Schema
from schemachk.schema.types import ListType, NamedType, required
from schemachk.text import count, quoted

_EXPORT_AGAIN = "export the model with the runtime's own release and libraries"
_RESULT_MARK = "Node.is_hop_single_tensor_return"
_NO_SAMPLE_INPUTS = ("2.1.", "2.2.", "2.3.")
_UNIONS = ("Argument", "InputSpec", "OutputSpec", "ScalarType")


def export_findings(
    needs: ExportRequirements, runtime: Runtime, built_with: OperatorSet | None
) -> Iterator[ModelFinding]:
    refusals = list(loader_findings(needs, runtime))
    yield from (f for f in refusals if f.rule in ("schema-version", "archive-version"))
    loader = runtime.export
    if loader is not None:
        yield from _import_findings(needs, loader)
        if not refusals:  # another major version of the schema differs throughout
            yield from _field_findings(needs, loader)
            if (
                not needs.has_sample_inputs
                and runtime.build
                and not runtime.build.version.startswith(_NO_SAMPLE_INPUTS)
            ):
                message = "the file holds no example inputs, which the loader requires from torch 2.4 on"
                yield failure("unsupported-field", message, _EXPORT_AGAIN)
    elif not refusals:
        yield doubt("loader-unknown", "this runtime does not describe its export loader", TAKE_SNAPSHOT)
    yield from _environment_findings(needs, runtime)
    registered = _registered_by(loader.schemas if loader else ())
    reads_kinds = loader is None or "NamedArgument.kind" in loader.fields
    for call in needs.calls:
        is_registered = call.operator in registered and call.operator not in runtime.operators
        operator = registered[call.operator] if is_registered else definition(call.operator, runtime)
        if isinstance(operator, ModelFinding):
            # torch 2.1 names a size operator without its overload.
            if call.inputs is not None or "." in call.operator or not runtime.operators.overloads(call.operator):
                yield operator
        elif call.inputs is not None:
            yield from _call_findings(call, operator, reads_kinds)
            for old in former_schemas(operator.schema, built_with):
                slots = _slots(call.inputs, old, reads_kinds)
                yield from drift_findings(old, operator.schema, slots, _convention(call))


@lru_cache(maxsize=64)
def _registered_by(schemas: tuple[str, ...]) -> dict[str, Operator]:
    return {operator.name: operator for operator in map(printed_operator, schemas)}


def _import_findings(needs: ExportRequirements, loader: ExportLoader) -> Iterator[ModelFinding]:
    for name in needs.higher_order:
        operator = f"higher_order::{name}"
        if name not in loader.higher_order:
            message = "a fresh process of this runtime does not know this higher-order operator when it loads a model"
            fix = "use a newer runtime, or import the module that defines it before the load"
            yield failure("missing-higher-order", message, fix, operator=operator)
        elif name.startswith("triton_kernel"):
            yield doubt("call-undecided", "it runs a Triton kernel, which the archive does not hold", TRY_IT, operator)
    for name in needs.functions:
        if name not in loader.functions:
            message = f"the graph calls the Python function `{name}`, which this runtime's loader does not list"
            yield doubt("call-undecided", message, TRY_IT)
    for name in needs.dialects:
        if name not in loader.dialects and name != "ATEN":
            fix = "import the package that defines the dialect before the load, or save the program before lowering it"
            yield failure("missing-loader", f"this runtime has no verifier for the {name} dialect", fix)


def _field_findings(needs: ExportRequirements, loader: ExportLoader) -> Iterator[ModelFinding]:
    """Within one major version, each minor adds fields to the JSON."""
    known, required_fields = _field_sets(loader.fields, loader.required_fields)
    unknown = needs.fields - known
    refused = sorted(field for field in unknown if not loader.ignores_unknown_fields or field.startswith(_UNIONS))
    records = {field.partition(".")[0] for field in needs.fields}
    absent = sorted(field for field in required_fields - needs.fields if field.partition(".")[0] in records)
    saved = f"the file, saved by torch {needs.producer}," if needs.producer else "the file"
    if refused:
        message = f"{saved} uses {quoted(refused)}, which this runtime's loader refuses as unknown"
        yield failure("unsupported-field", message, f"use a newer runtime, or {_EXPORT_AGAIN}")
    if needs.higher_order and _RESULT_MARK in known and _RESULT_MARK not in needs.fields:
        message = f"{saved} does not say whether a higher-order operator returns a tensor or a tuple of one, "
        yield doubt(
            "unsupported-field", f"{message}and newer loaders can misread that", f"{TRY_IT}, or {_EXPORT_AGAIN}"
        )
    if needs.module_path_nesting > (loader.module_path_nesting or 0):
        what = "the paths that the file records for modules inside nested containers, such as two `Sequential`s"
        if loader.module_path_nesting is None:
            yield doubt("loader-unknown", f"this runtime does not say whether its loader reads {what}", TAKE_SNAPSHOT)
        else:
            fix = "export and load it with torch 2.7 or newer, or delete `nn_module_stack` from each node's `meta`"
            yield failure("unsupported-field", f"this runtime's loader cannot read {what}", fix)
    if absent:
        yield failure("unsupported-field", f"{saved} lacks {quoted(absent)}, which the loader requires", _EXPORT_AGAIN)


@lru_cache(maxsize=64)
def _field_sets(fields: tuple[str, ...], required_fields: tuple[str, ...]) -> tuple[frozenset[str], frozenset[str]]:
    return frozenset(fields), frozenset(required_fields)


def _environment_findings(needs: ExportRequirements, runtime: Runtime) -> Iterator[ModelFinding]:
    for name in needs.python_types:
        message = f"the model loads only where Python has registered {name}"
        yield doubt("python-type-unknown", message, "import the package that defines it before the load")
    for device in needs.devices:
        if device in ("cuda", "xpu") and runtime.build is not None and runtime.build.accelerator is None:
            message = f"the model's tensors are on {device}, and this build of torch is for the CPU only"
            yield failure("device-unavailable", message, "export the model on the CPU, or use a build for that device")


def _convention(call: ExportCall) -> Convention:
    return Convention.KEYWORDS if call.wrapper else Convention.NAMED


def _slots(inputs: Sequence[ExportInput], schema: Schema, reads_kinds: bool) -> list[Slot]:
    """With no kind to go by, the loader passes the required arguments by position and the others by keyword."""
    optional = {argument.name for argument in schema.arguments if argument.kwarg_only or argument.default is not None}
    return [
        Slot(name, name in optional if by_keyword is None or not reads_kinds else by_keyword)
        for name, by_keyword, _ in inputs
    ]


@lru_cache(maxsize=8192)
def _call_findings(call: ExportCall, operator: Operator, reads_kinds: bool) -> tuple[ModelFinding, ...]:
    return tuple(_bind(call, operator.schema, reads_kinds or call.wrapper is not None))


def _bind(call: ExportCall, schema: Schema, reads_kinds: bool) -> Iterator[ModelFinding]:
    def broken(rule: str, message: str, at: Stage) -> ModelFinding:
        return failure(rule, f"{message}: {schema}", _EXPORT_AGAIN, at, call.operator)

    inputs = call.inputs or ()
    binding = bind(schema, _slots(inputs, schema, reads_kinds), _convention(call))
    given = {name for name, _, _ in inputs}
    absent = [schema.arguments[index] for index in binding.missing if schema.arguments[index].name not in given]
    if not call.wrapper:  # the loader looks a required argument up by its name, whatever else has slid into its place
        absent = [argument for argument in schema.arguments if argument.default is None and argument.name not in given]
    if absent:
        names = quoted(argument.name for argument in absent)
        is_at_load = not call.wrapper and not all(argument.kwarg_only for argument in absent)
        yield broken(
            "no-default",
            f"the model does not pass {names}, which this runtime requires",
            "load" if is_at_load else "call",
        )
    if binding.dropped:
        names = quoted(inputs[slot].name for slot in binding.dropped)
        effect = "has no such argument" if absent else "silently drops what it has no argument for"
        yield broken("argument-dropped", f"the model passes {names}, and this runtime {effect}", "call")
    if binding.refused:
        names = quoted(inputs[slot].name or f"argument {slot + 1}" for slot in binding.refused)
        yield broken("too-many-args", f"this runtime does not take {names} as the model passes it", "call")
    for slot, index in binding.targets.items() if not absent else ():
        (name, _, type_), argument = inputs[slot], schema.arguments[index]
        if name and name != argument.name:
            yield shifted_argument(call.operator, name, argument.name)
        elif type_ and not _converts(argument, type_):
            yield type_failure(call.operator, argument, SPELLED[type_])
    taken, returned = call.results, len(schema.returns)
    if taken and not schema.is_varret and (returned < taken or taken == 1 < returned):
        message = f"the model takes {count(taken, 'result')}, and this runtime returns {returned}"
        yield broken("result-mismatch", message, "call")


def _converts(argument: Argument, given: str) -> bool:
    """Python's binding is looser than the types say."""
    match required(argument.type):
        case NamedType("Tensor" | "bool") if given in ("int", "float", "bool", "NoneType", "Tensor"):
            return True
        case NamedType(name) if given == "Tensor" and name != "str":
            return True
        case ListType(size=int()) if given in ("int", "float"):
            return True
    return not is_plain(argument.type) or may_fit(argument, SPELLED[given], Typing.CONVERTING)
