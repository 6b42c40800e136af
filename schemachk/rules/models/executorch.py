"""Holds each method of an ExecuTorch program to a runtime's kernels and backends."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from schemachk.domain.executorch import DTYPES, XNNPACK, ExecuTorchRequirements, KernelCall, Method
from schemachk.domain.operators import OperatorSet
from schemachk.domain.runtime import KernelRegistry, Runtime
from schemachk.results.check import ModelFinding
from schemachk.rules.models.common import TRY_IT, definition, loader_findings
from schemachk.rules.models.drift import drift_findings, former_schemas
from schemachk.rules.models.finding import doubt, failure, note
from schemachk.rules.models.providers import provider_advice
from schemachk.schema.binding import Convention, Slot
from schemachk.schema.model import Schema, namespace_of
from schemachk.text import count, listing, quoted

_EXPORT_AGAIN = "export the model with the runtime's own release of ExecuTorch"
_TAKE_SNAPSHOT = "check against the real runtime: `--runtime executorch@path/to/python`"
_USUAL_DTYPES = frozenset(
    map(DTYPES.index, ("Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double", "Bool", "BFloat16"))
)
_RUN_ONCE = "run each method once on the runtime"
_DIM_ORDER_OPS = "dim_order_ops"
_DTYPES_UNCHECKED = note(
    "kernel-inputs-unchecked",
    "no registry says which dtypes and dim orders a fallback kernel accepts, so that was not checked",
    _RUN_ONCE,
)


def executorch_findings(
    needs: ExecuTorchRequirements, runtime: Runtime, built_with: OperatorSet | None
) -> Iterator[ModelFinding]:
    yield from loader_findings(needs, runtime)
    registry = runtime.executorch or KernelRegistry((), None, None, None)
    for method in needs.methods:
        for finding in _method_findings(method, runtime, registry, built_with):
            yield finding if finding.severity == "info" else replace(finding, methods=(method.name,))


def _method_findings(
    method: Method, runtime: Runtime, registry: KernelRegistry, built_with: OperatorSet | None
) -> Iterator[ModelFinding]:
    for name in method.delegates:
        yield from _delegate_findings(name, method, registry)
    for call in method.calls:
        # A bare list of schemas cannot hold the primitives, whose names no schema may have.
        if call.operator in registry.primitives or (
            not runtime.executorch and call.operator.startswith("executorch_prim::")
        ):
            continue
        operator = definition(call.operator, runtime)
        if isinstance(operator, ModelFinding):
            yield _advised(operator, call.operator, runtime)
            continue
        yield from _count_findings(call, operator.schema, registry)
        yield from _kernel_findings(call, registry)
        for old in former_schemas(operator.schema, built_with):
            yield from drift_findings(old, operator.schema, [Slot()] * (call.num_args - 1), Convention.EXACT)


def _delegate_findings(name: str, method: Method, registry: KernelRegistry) -> Iterator[ModelFinding]:
    fix = "build the runtime with that backend, or export the model without its partitioner"
    if registry.backends is None:
        yield doubt("delegate-unknown", f"this runtime does not say whether it has the backend {name}", _TAKE_SNAPSHOT)
    elif name not in registry.backends:
        available = listing(backend for backend, is_available in registry.backends.items() if is_available)
        yield failure(
            "missing-delegate", f"the backend {name} is not registered; this runtime has {available or 'none'}", fix
        )
    elif not registry.backends[name]:
        fix = "install what that backend needs, or export the model without its partitioner"
        yield failure("missing-delegate", f"the backend {name} is registered, but is not available", fix)
    elif name == XNNPACK and registry.xnnpack_nodes is None:
        yield doubt("delegate-unknown", "this runtime does not say which XNNPACK nodes it knows", _TAKE_SNAPSHOT)
    elif name == XNNPACK and method.xnnpack_nodes > (registry.xnnpack_nodes or 0):
        message = f"its XNNPACK graph has a node of kind {method.xnnpack_nodes}, and this runtime's backend knows "
        yield failure(
            "missing-delegate",
            f"{message}only 1 to {registry.xnnpack_nodes}",
            f"{_EXPORT_AGAIN}, or use a newer runtime",
        )
    else:
        checked = "only the kinds of its nodes were checked" if name == XNNPACK else "that was not checked"
        yield note("delegate-unchecked", f"part of the model is compiled for {name}, and {checked}", _RUN_ONCE)


def _advised(finding: ModelFinding, operator: str, runtime: Runtime) -> ModelFinding:
    """The same finding, with the fix that suits ExecuTorch."""
    namespace = namespace_of(operator)
    if finding.rule != "missing-operator":
        return finding
    if namespace in (_DIM_ORDER_OPS, "executorch_prim"):
        fix = "export with `EdgeCompileConfig(_skip_dim_order=True)`, or add its kernel to the runtime"
        fix = fix if namespace == _DIM_ORDER_OPS else f"{_EXPORT_AGAIN}, or use a newer runtime"
        return replace(finding, message="this runtime has no kernel for it", fix=fix)
    if namespace not in runtime.operators.namespaces and namespace != "aten":
        return replace(finding, fix=provider_advice(namespace, is_executorch=True))
    return replace(finding, fix="add a kernel for it to the runtime, or delegate or decompose it at export")


def _count_findings(call: KernelCall, schema: Schema, registry: KernelRegistry) -> Iterator[ModelFinding]:
    passed, arity = call.num_args - 1, len(schema.arguments)
    if schema.is_vararg:
        message = "the runtime gives only its name, so the number of its arguments was not checked"
        yield doubt("call-undecided", message, "name its schema with --with", call.operator)
    elif passed != arity:
        message = f"the model passes {count(passed, 'argument')}, and this runtime takes exactly {arity}"
        if registry.checks_argument_counts is False:
            message += ", without checking, so it may crash"
        message += f"; ExecuTorch fills in no defaults: {schema}" if passed < arity else f": {schema}"
        rule = "too-few-args" if passed < arity else "too-many-args"
        yield failure(rule, message, _EXPORT_AGAIN, "call", call.operator)


def _kernel_findings(call: KernelCall, registry: KernelRegistry) -> Iterator[ModelFinding]:
    keys = (registry.kernel_keys or {}).get(call.operator)
    selected = (registry.selected_keys or {}).get(call.operator)
    if keys is not None:
        if call.key not in keys:
            message = f"no kernel takes the call's dtypes and dim orders, `{call.key}`, and there is no fallback kernel"
            yield failure("missing-kernel", message, "add a kernel for that key, or a fallback", operator=call.operator)
        return
    if selected is not None and call.key not in selected and call.selection_key not in selected:
        message = f"the build selected it for {quoted(selected[:3])}{' and more' * (len(selected) > 3)}, and the model "
        message += f"calls it with `{call.selection_key}`; that fails if the build kept only those dtypes or kernels"
        yield doubt("missing-kernel", message, "select the operators from this model, and build again", call.operator)
    yield _DTYPES_UNCHECKED
    forms = [form for operand in call.operands for form in operand.forms]
    for dtype in sorted({form.dtype for form in forms} - _USUAL_DTYPES):
        name = DTYPES[dtype].lower() if dtype < len(DTYPES) else f"dtype {dtype}"
        message = f"the call has a tensor of {name}, which many kernels refuse when they run"
        yield doubt("unusual-dtype", message, f"{TRY_IT}, or convert to a common dtype", call.operator)
    if (
        len({form.is_contiguous or form.dim_order for form in forms}) > 1
        and namespace_of(call.operator) != _DIM_ORDER_OPS
    ):
        message = "the call mixes tensors of different dim orders, which most kernels refuse when they run"
        yield doubt("mixed-dim-order", message, f"{TRY_IT}, or keep its tensors contiguous", call.operator)
