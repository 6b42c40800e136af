"""What an AOTInductor model needs besides its symbols: a loader, a device, and the operators that it calls by name."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.binary import AotiRequirements, ProxyCall, ReleaseHistory
from schemachk.domain.runtime import Build, Runtime
from schemachk.results.check import ModelFinding, Stage
from schemachk.rules.unmoved.common import definition
from schemachk.rules.unmoved.finding import doubt, failure, note
from schemachk.schema.binding import Convention, Slot, bind
from schemachk.schema.model import Schema
from schemachk.schema.types import ListType, NamedType, OptionalType, Type, required
from schemachk.text import count, quoted, ranges

COMPILE_AGAIN = "compile the model again with the runtime's own release of torch"

_TOOLKITS = {"cuda": ("CUDA", "ROCm"), "xpu": ("XPU",)}
# The proxy executor converts nothing: each type has its own tags.
_TAGS = {
    **dict.fromkeys(("int", "SymInt"), ("int", "sym_int")),
    "Tensor": ("tensor", "optional_tensor"),
    "float": ("float",),
    "bool": ("bool",),
    "str": ("string",),
    "Scalar": ("int", "sym_int", "float", "bool"),
    "Device": ("device",),
    "Layout": ("layout",),
    "ScalarType": ("scalar_type",),
    "MemoryFormat": ("memory_format",),
}
_KNOWN_TAGS = {f"as_{tag}{plural}" for tags in _TAGS.values() for tag in tags for plural in ("", "s")}


def loader_findings(
    needs: AotiRequirements, build: Build, hindsight: ReleaseHistory, is_own: bool
) -> Iterator[ModelFinding]:
    """`is_own` says that the runtime's own release compiled the model."""
    if needs.layout is None:
        return
    loads = hindsight.package_layouts(build.version).get(needs.layout)
    if loads is None and not is_own:
        message = f"which AOTInductor packages torch {build.version} loads was not measured"
        yield doubt("loader-unknown", message, "if this release compiled the model, say so with --built-with")
    elif loads is False and not needs.gaps:
        able = {minor for minor in hindsight.minors if hindsight.package_layouts(minor).get(needs.layout)}
        others = f"; {ranges(hindsight.minors, able)} can" if able else ""
        yield failure("package-layout", f"this runtime cannot load a package of this layout{others}", COMPILE_AGAIN)


def device_findings(needs: AotiRequirements, build: Build) -> Iterator[ModelFinding]:
    if needs.device in _TOOLKITS and not (build.accelerator or "").startswith(_TOOLKITS[needs.device]):
        message = f"it was compiled for {needs.device}, and this build is {build.accelerator or 'CPU only'}"
        yield failure("device-unavailable", message, "use a build for that device, or compile the model for this one")
    elif needs.device not in ("cpu", *_TOOLKITS):
        message = f"it was compiled for {needs.device}, and whether this runtime has that device is not known"
        yield doubt("device-unavailable", message, "try the model on the runtime")
    elif needs.device != "cpu" or needs.instruction_set:
        wanted = (
            f"a processor with {needs.instruction_set}" if needs.device == "cpu" else f"one kind of {needs.device} GPU"
        )
        yield note("hardware-unchecked", f"it was compiled for {wanted}", "run it on hardware of that kind")


def proxy_findings(needs: AotiRequirements, runtime: Runtime) -> Iterator[ModelFinding]:
    # The first proxy executors pass what was saved by position, and crash where a default is wanted.
    is_early = runtime.build is not None and runtime.build.version.startswith(("2.5.", "2.6."))
    convention = Convention.EXACT if is_early else Convention.NAMED
    for call in needs.proxy_calls:
        if "::" not in call.operator or "call_torchbind" in call.operator:
            message = "this call is not of an operator"
            yield doubt("call-undecided", message, "try the model on the runtime", call.operator)
        elif isinstance(found := definition(call.operator, runtime), ModelFinding):
            yield found
        else:
            yield from _call_findings(call, found.schema, convention)


def _call_findings(call: ProxyCall, schema: Schema, convention: Convention) -> Iterator[ModelFinding]:
    def failed(rule: str, message: str, at: Stage = "load") -> ModelFinding:
        return failure(rule, message, COMPILE_AGAIN, at, call.operator)

    names = [name for name, _ in call.inputs]
    binding = bind(schema, [Slot(name, by_keyword=True) for name in names], convention)
    if surplus := [names[slot] for slot in (*binding.dropped, *binding.refused)]:
        message = f"the model passes {quoted(surplus)}, which this runtime's operator lacks"
        rule = "argument-dropped" if binding.dropped else "too-many-args"
        yield failed(rule, message + " and silently drops" * bool(binding.dropped), "call")
    elif binding.missing:
        lacking = quoted(schema.arguments[index].name for index in binding.missing)
        rule = "too-few-args" if convention is Convention.EXACT else "no-default"
        yield failed(rule, f"the model gives no value for {lacking}, and this runtime fills in none", "call")
    for slot, target in binding.targets.items():
        (name, tag), argument = call.inputs[slot], schema.arguments[target]
        fits = _takes(argument.type, tag)
        message = f"the model passes `{tag.removeprefix('as_')} {name}` for `{argument}`"
        if not fits and tag in _KNOWN_TAGS and _tags(argument.type):
            yield failed("argument-type", message)
        elif not fits or name != argument.name:
            yield doubt("call-undecided", message, COMPILE_AGAIN, call.operator)
    if call.results != len(schema.returns):
        message = f"the model takes {count(call.results, 'result')}, and the operator gives {len(schema.returns)}"
        yield failed("result-mismatch", message)


def _takes(type_: Type, tag: str) -> bool:
    return tag in _tags(type_) or (tag == "as_none" and isinstance(type_, OptionalType))


def _tags(type_: Type) -> list[str]:
    match required(type_):
        case NamedType(name):
            return [f"as_{tag}" for tag in _TAGS.get(name, ())]
        case ListType(element):
            return [f"{tag}s" for tag in _tags(element)]
    return []
