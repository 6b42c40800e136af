"""Presents the delegates and calls of an ExecuTorch program to the rules."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.runtime import KernelRegistry, Runtime
from schemachk.formats.executorch.call_groups import CallGroup, group_calls
from schemachk.formats.executorch.measurements import measurement_of
from schemachk.formats.executorch.requirements import ExecuTorchRequirements
from schemachk.formats.executorch.subjects import (
    DIM_ORDER_OPS,
    EXPORT_AGAIN,
    NeededData,
    NeededDelegate,
    NeededKernel,
    needed_data,
    needed_delegates,
    needed_kernels,
    programs,
)
from schemachk.results.check import ModelFinding
from schemachk.rules.models.missing import library_advice
from schemachk.rules.models.subjects import (
    ModelOnRuntime,
    NeededOperator,
    NotChecked,
    PositionalCall,
    check_changed_call,
    needed_operators,
    positional_calls,
    undecided_calls,
)
from schemachk.schema.binding import Convention, Slot
from schemachk.schema.model import Schema, namespace_of

_PRIMITIVES = "executorch_prim"
# Where the kernels of well-known namespaces come from.
_LLM_KERNELS = "the LLM kernels (in Python, `import executorch.extension.llm.custom_ops.custom_ops`)"
_PROVIDERS = {
    "quantized_decomposed": "the quantized kernels (in Python, `import executorch.kernels.quantized`)",
    "llama": _LLM_KERNELS,
    "preprocess": _LLM_KERNELS,
    "torchao": "torchao's ExecuTorch kernels",
    "cortex_m": "the kernels of ExecuTorch's Cortex-M backend",
    "cadence": "the kernels of ExecuTorch's Cadence backend",
}


def check_program(model: ModelOnRuntime[ExecuTorchRequirements]) -> Iterator[ModelFinding]:
    yield from programs.check(model)
    registry = model.runtime.executorch or KernelRegistry((), None, None, None)
    methods = model.requirements.methods
    grouped = model.requirements.remembered("call groups", lambda: [group_calls(method) for method in methods])
    for method, call_groups in zip(methods, grouped, strict=True):
        for name in method.delegates:
            yield from needed_delegates.check(NeededDelegate(name, method, registry))
        if method.external_data:
            yield from needed_data.check(NeededData(method, model.requirements.data_files, model.runtime))
        groups = [group for group in call_groups if not _is_primitive(group.operator, model.runtime)]
        for group in groups:
            yield from _check_operator(model, group.operator, group.num_args - 1, method.name, registry)
        for group in groups:
            yield from _check_kernels(model, group, method.name, registry)


def _check_kernels(
    model: ModelOnRuntime[ExecuTorchRequirements], group: CallGroup, method: str, registry: KernelRegistry
) -> Iterator[ModelFinding]:
    operator = model.definition(group.operator)
    if operator is None:
        return
    # A kernel that is registered for certain dtypes and dim orders is the user's own.
    has_keys = group.operator in (registry.kernel_keys or {})
    is_selected_by_key = group.operator in (registry.selected_keys or {})
    schema = operator.schema
    for call, traits in group.distinct_calls(operator):
        if traits is None and not schema.is_vararg:
            continue  # it has the wrong number of arguments, which is reported already
        measurement = None if traits is None or has_keys else measurement_of(schema, traits, model.runtime)
        if measurement and measurement.is_known_to_run and not is_selected_by_key:
            continue  # true of nearly every call, and no rule has anything to say of it
        yield from needed_kernels.check(NeededKernel(call, method, registry, measurement))


def _is_primitive(operator: str, runtime: Runtime) -> bool:
    if runtime.executorch:
        return operator in runtime.executorch.primitives
    return namespace_of(operator) == _PRIMITIVES  # primitives have no schema, so a list of schemas cannot hold them


def _check_operator(
    model: ModelOnRuntime[ExecuTorchRequirements], name: str, passed: int, method: str, registry: KernelRegistry
) -> Iterator[ModelFinding]:
    yield from needed_operators.check(_needed_operator(name, model.runtime, method))
    operator = model.definition(name)
    if operator is None:
        return
    schema = operator.schema
    if schema.is_vararg:
        reason = "the runtime gives only its name, so the number of its arguments was not checked"
        yield from undecided_calls.check(NotChecked(reason, "name its schema with --with", name, method))
    else:
        explanation = _explain_count(schema, passed, registry)
        yield from positional_calls.check(
            PositionalCall(schema, passed, EXPORT_AGAIN, method, fills_defaults=False, explanation=explanation)
        )
    for old in model.former_schemas(schema):
        yield from check_changed_call(old, schema, [Slot()] * passed, Convention.EXACT, method)


def _needed_operator(name: str, runtime: Runtime, method: str) -> NeededOperator:
    """The operator, with the advice that suits ExecuTorch if it is missing."""
    namespace, message = namespace_of(name), None
    if namespace == DIM_ORDER_OPS:
        message = "this runtime has no kernel for it"
        fix = "export with `EdgeCompileConfig(_skip_dim_order=True)`, or add its kernel to the runtime"
    elif namespace == _PRIMITIVES:
        message = "this runtime has no kernel for it"
        fix = f"{EXPORT_AGAIN}, or use a newer runtime"
    elif namespace == "aten" or namespace in runtime.operators.namespaces:
        fix = "add a kernel for it to the runtime, or delegate or decompose it at export"
    else:
        fix = library_advice(namespace, _PROVIDERS.get(namespace))
    return NeededOperator(name, runtime, method, message=message, fix=fix)


def _explain_count(schema: Schema, passed: int, registry: KernelRegistry) -> str:
    if passed == len(schema.arguments):
        return ""
    explanation = ", without checking, so it may crash" if registry.checks_argument_counts is False else ""
    if passed < len(schema.arguments):
        explanation += "; ExecuTorch fills in no defaults"
    return f"{explanation}: {schema}"
