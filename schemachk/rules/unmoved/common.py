"""Rules that hold for more than one model format."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.operators import Operator, OperatorSet
from schemachk.domain.requirements import Requirements
from schemachk.domain.runtime import Runtime
from schemachk.results.check import ModelFinding
from schemachk.rules.unmoved.finding import doubt, failure
from schemachk.rules.unmoved.providers import provider_advice
from schemachk.schema.model import base_name_of, namespace_of
from schemachk.schema.types import CLASS_PREFIX
from schemachk.text import quoted

SAVE_AGAIN = "save the model with the runtime's own release of torch"
TRY_IT = "try the model on the runtime"
TAKE_SNAPSHOT = (
    "check against a snapshot of the real runtime: `schemachk snapshot torch@path/to/python -o runtime.json`"
)

# What a loader reads, and what to do on a runtime that lacks it.
_LOADERS = {
    "torchscript": ("TorchScript: it has no `torch.jit.load`", "use an older torch, or save it with `torch.export`"),
    "export-flat": ("the flat export layout of torch 2.1 to 2.7", "use the release of torch that exported it"),
    "export-pickled": ("the export layout of torch 2.8", "use torch 2.8 or newer, or export it with this release"),
    "export-raw": (
        "the export layout of torch 2.9 and newer",
        "use torch 2.9 or newer, or export it with this release",
    ),
}


def loader_findings(needs: Requirements, runtime: Runtime) -> Iterator[ModelFinding]:
    for gap in needs.gaps:
        yield doubt("model-not-read", gap.reason, f"upgrade schemachk, or {TRY_IT}")
    assert needs.loader
    if needs.loader not in runtime.loaders:
        yield doubt("loader-unknown", f"this runtime does not say whether it loads {needs.format} files", TAKE_SNAPSHOT)
        return
    versions = runtime.loaders[needs.loader]
    if versions is None:
        what, fix = _LOADERS.get(needs.loader, (f"{needs.format} files", "save it in another format"))
        if needs.format == "export" and runtime.export is None:
            what, fix = "exported programs: it has no `torch.export.load`", "use the release of torch that exported it"
        yield failure("missing-loader", f"this runtime cannot load {what}", fix)
        return
    for kind, version in needs.versions.items():
        admitted = versions.get(f"{kind}_version")
        if admitted is not None and not admitted.admits(version):
            is_too_new = admitted.highest is not None and version > admitted.highest
            yield failure(
                f"{kind}-version",
                f"the model has {kind} version {version}, and this runtime loads {admitted}",
                "save the model with the runtime's own release" + ", or use a newer runtime" * is_too_new,
            )


def class_findings(needs: Requirements, runtime: Runtime) -> Iterator[ModelFinding]:
    known = runtime.operators.classes
    for name in needs.classes:
        short = name.removeprefix(CLASS_PREFIX).replace(".", "::")
        if known is None:
            yield doubt("class-unknown", "this runtime does not list its custom classes", TAKE_SNAPSHOT, short)
        elif name in known:
            continue
        elif namespace_of(short) in runtime.unlisted_classes:
            yield doubt("class-unknown", "its library's source does not list custom classes", TAKE_SNAPSHOT, short)
        else:
            fix = "load the library that registers it, or save the model without the step that added it"
            yield failure("missing-class", "this custom class is not registered", fix, operator=short)


def definition(name: str, runtime: Runtime) -> Operator | ModelFinding:
    """The runtime's one definition of that overload, or why there is none."""
    definitions = runtime.operators.definitions.get(name, ())
    if len(definitions) > 1:
        message = "the runtime defines it in several ways, by build"
        return doubt("call-undecided", message, "check against one build", name)
    return definitions[0] if definitions else missing_operator(name, runtime.operators)


def missing_operator(name: str, operators: OperatorSet) -> ModelFinding:
    """Tells an absent library from an absent operator, and that from an absent overload."""
    namespace = namespace_of(name)
    others = [other.name for other in operators.overloads(name)]
    if namespace not in operators.namespaces:
        message = f"{namespace} is not loaded: this runtime has no operator of that namespace"
        fix = provider_advice(namespace)
    elif others:
        shown = quoted(others) if len(others) <= 3 else f"{len(others)} others"
        message = f"this overload of `{base_name_of(name)}` is missing; the runtime has {shown}"
        fix = "save the model with the runtime's own release, or use a runtime that has this overload"
    else:
        message = "this operator is missing"
        fix = "replace it in the model, or use a runtime that has it"
    if _may_be_unread(name, operators):
        message += ", unless it is among the declarations that could not be read"
        return doubt("missing-operator", message, TAKE_SNAPSHOT, name)
    return failure("missing-operator", message, fix, operator=name)


def _may_be_unread(name: str, operators: OperatorSet) -> bool:
    """In a real runtime, what could not be read is the user's, and never one of torch's own operators."""
    if namespace_of(name) in ("aten", "prim") and operators.classes is not None:
        return False
    spots = (operators.blind_spots.get(gap) for gap in operators.gaps)
    return any(spot is None or spot.may_hide(name) or base_name_of(spot.pattern) == name for spot in spots)


def upgraded_operators(needs: Requirements, runtime: Runtime, is_lite: bool) -> dict[str, Operator]:
    """The old schemas that stand in for the runtime's own, at the model's operator version."""
    return {
        upgrader.old.name: upgrader.old
        for upgrader in sorted(runtime.upgraders, key=lambda upgrader: -upgrader.below_version)
        if (upgrader.serves_lite or not is_lite) and (needs.operator_version or 0) < upgrader.below_version
    }
