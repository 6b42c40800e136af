"""Rules about the operators, custom classes and methods that a model needs and a runtime may lack."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.operators import OperatorSet
from schemachk.domain.requirements import Requirements, short_class_name
from schemachk.rules.models.findings import TAKE_SNAPSHOT, Problem, shortened
from schemachk.rules.models.subjects import (
    MethodCall,
    ModelOnRuntime,
    NeededOperator,
    method_calls,
    models,
    needed_operators,
)
from schemachk.schema.model import base_name_of, namespace_of
from schemachk.text import quoted

# Where the operators of well-known namespaces come from.
_NAMED_AS_THEIR_PACKAGE = """
    torchvision torchaudio torchtext torchao torchcodec torch_scatter torch_sparse torch_cluster torch_spline_conv
    xformers flash_attn bitsandbytes detectron2 vllm
"""
_PROVIDERS = {
    **{name: f"`import {name}`" for name in _NAMED_AS_THEIR_PACKAGE.split()},
    "image": "`import torchvision`",
    "pyg": "`import pyg_lib`",
    "fbgemm": "`import fbgemm_gpu`",
    "tensorrt": "`import torch_tensorrt`",
    "torch_ipex": "`import intel_extension_for_pytorch`",
    "quantized_decomposed": "`import torch.ao.quantization.fx._decomposed`",
    "dim_order_ops": "`import executorch.exir`",
    "llama": "`import executorch.extension.llm.custom_ops.custom_ops`",
    "preprocess": "`import executorch.extension.llm.custom_ops.preprocess_custom_ops`",
    "prepacked": "a build of torch with XNNPACK",
    "vulkan_prepack": "a build of torch with Vulkan",
    "metal_prepack": "a build of torch with Metal",
}


@needed_operators.rule("missing-operator", "error")
def missing_operator(needed: NeededOperator) -> Iterator[Problem]:
    """The model uses an operator or overload that the runtime lacks.

    The whole model fails to load, even if the call is in a branch that never runs. If the whole namespace is absent,
    its library is not loaded.

    Example:
        A model that calls aten::rms_norm, on torch 2.1
    """
    if needed.definitions:
        return
    operators = needed.runtime.operators
    message, fix = _describe_missing(needed.name, operators)
    if needed.runtime.is_selective_build and namespace_of(needed.name) in ("aten", "prim", "quantized"):
        message, fix = "this build did not select it", "add it to the build's operators, or replace it in the model"
    is_certain = needed.is_certain
    if _may_be_unread(needed.name, operators):
        message += ", unless it is among the declarations that could not be read"
        fix, is_certain = TAKE_SNAPSHOT, False
    yield Problem(needed.message or message, needed.fix or fix, needed.name, needed.method, "load", is_certain)


def _describe_missing(name: str, operators: OperatorSet) -> tuple[str, str]:
    """The message and the fix, which say whether the library, the operator or only this overload is missing."""
    namespace = namespace_of(name)
    if namespace not in operators.namespaces:
        message = f"this runtime has no `{namespace}::` operators"
        return message, library_advice(namespace, _PROVIDERS.get(namespace))
    if others := [other.name for other in operators.overloads(name)]:
        shown = quoted(others) if len(others) <= 3 else f"{len(others)} others"
        message = f"this overload of `{base_name_of(name)}` is missing; the runtime has {shown}"
        return message, "save the model with the runtime's own release, or use a runtime that has this overload"
    return "this operator is missing", "replace it in the model, or use a runtime that has it"


def library_advice(namespace: str, provider: str | None) -> str:
    if provider:
        return f"it comes with {provider}; check against a snapshot that has it, or name its schemas with --with"
    return f"if your app loads the library that defines `{namespace}::`, pass that library or its source with --with"


def _may_be_unread(name: str, operators: OperatorSet) -> bool:
    """Whether a declaration that could not be read may define this operator."""
    # In a real runtime, unread declarations come from the user's sources, which define none of torch's own operators.
    if namespace_of(name) in ("aten", "prim") and operators.classes is not None:
        return False
    spots = (operators.blind_spots.get(gap) for gap in operators.gaps)
    return any(spot is None or spot.may_hide(name) or base_name_of(spot.pattern) == name for spot in spots)


@models.rule("missing-class", "error")
def missing_class(model: ModelOnRuntime[Requirements]) -> Iterator[Problem]:
    """The model holds an object of a custom class that the runtime lacks.

    It fails to load. This depends on the build as well as the release.

    Example:
        The output of optimize_for_mobile, with xnnpack::Conv2dOpContext, on a build without XNNPACK
    """
    if model.runtime.operators.classes is None:
        return
    for name in _classes_not_listed(model):
        if namespace_of(name) not in model.runtime.unlisted_classes:
            fix = "load the library that registers it, or save the model without the step that added it"
            yield Problem("this custom class is not registered", fix, name, fails_at="load")


@models.rule("class-unknown", "warning")
def class_unknown(model: ModelOnRuntime[Requirements]) -> Iterator[Problem]:
    """The model needs a custom class, and the runtime does not list its classes.

    A bare list of schemas does not. A snapshot does.

    Example:
        A quantized model, checked with --runtime ops.txt
    """
    for name in _classes_not_listed(model):
        if model.runtime.operators.classes is None:
            yield Problem("this runtime does not list its custom classes", TAKE_SNAPSHOT, name)
        elif namespace_of(name) in model.runtime.unlisted_classes:
            yield Problem("its library's source does not list custom classes", TAKE_SNAPSHOT, name)


def _classes_not_listed(model: ModelOnRuntime[Requirements]) -> list[str]:
    listed = model.runtime.operators.classes or ()
    return [short_class_name(name) for name in model.requirements.classes if name not in listed]


@method_calls.rule("missing-method", "error")
def missing_method(call: MethodCall) -> Iterator[Problem]:
    """The model calls a method that no custom class of the runtime has.

    A lite interpreter model loads, and the call raises. A TorchScript model fails to load.

    Example:
        A model that calls cache.clear(), on a library from before that method was added
    """
    fix = "use the library that the model was saved with"
    if call.owner is None:
        if not any(known.rpartition(".")[2] == call.name for known in call.known):
            message = f"no custom class of this runtime has the method `{shortened(call.name)}`"
            yield Problem(message, fix, method=call.method, fails_at="call")
    elif call.known.isdisjoint((f"{call.owner}.{call.name}", f"{call.owner}.{call.name}_getter")):
        message = f"this runtime's class has no method `{call.name}`"
        yield Problem(message, fix, short_class_name(call.owner), call.method, "load")
