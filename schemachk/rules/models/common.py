"""Rules that hold for more than one model format."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.inventory.needs import Needs
from schemachk.inventory.operators import OperatorSet
from schemachk.inventory.runtime import Runtime
from schemachk.rules.models.finding import doubt, failure
from schemachk.schema.model import base_name_of, namespace_of
from schemachk.schema.types import CLASS_PREFIX
from schemachk.verdicts import ModelFinding
from schemachk.wording import quoted

SAVE_AGAIN = "save the model with the runtime's own release of torch"
TAKE_SNAPSHOT = (
    "check against a snapshot of the real runtime: `schemachk snapshot torch@path/to/python -o runtime.json`"
)


def loader_findings(needs: Needs, runtime: Runtime) -> Iterator[ModelFinding]:
    for gap in needs.gaps:
        yield doubt("model-not-read", gap.reason, "upgrade schemachk, or try the model on the runtime")
    if needs.format not in runtime.loaders:
        yield doubt("loader-unknown", f"this runtime does not say whether it loads {needs.format} files", TAKE_SNAPSHOT)
        return
    versions = runtime.loaders[needs.format]
    if versions is None:
        yield failure("missing-loader", f"this runtime cannot load {needs.format} files", "save it in another format")
        return
    for kind, version in (("bytecode", needs.bytecode_version), ("operator", needs.operator_version)):
        admitted = versions.get(f"{kind}_version")
        if admitted is not None and version is not None and not admitted.admits(version):
            is_too_new = admitted.highest is not None and version > admitted.highest
            yield failure(
                f"{kind}-version",
                f"the model has {kind} version {version}, and this runtime loads {admitted}",
                SAVE_AGAIN + ", or use a newer runtime" * is_too_new,
            )


def class_findings(needs: Needs, runtime: Runtime) -> Iterator[ModelFinding]:
    known = runtime.operators.classes
    for name in needs.classes:
        short = name.removeprefix(CLASS_PREFIX).replace(".", "::")
        if known is None:
            yield doubt("class-unknown", "this runtime does not list its custom classes", TAKE_SNAPSHOT, short)
        elif name not in known:
            fix = "load the library that registers it, or save the model without the step that added it"
            yield failure("missing-class", "this custom class is not registered", fix, operator=short)


def missing_operator(name: str, operators: OperatorSet, method: str | None = None) -> ModelFinding:
    """Tells an absent library from an absent operator, and that from an absent overload."""
    namespace = namespace_of(name)
    others = [other.name for other in operators.overloads(name)]
    if namespace not in operators.namespaces:
        message = f"{namespace} is not loaded: this runtime has no operator of that namespace"
        fix = f"load the library that defines `{namespace}::` before the model, and snapshot the runtime with it"
    elif others:
        shown = quoted(others) if len(others) <= 3 else f"{len(others)} others"
        message = f"this overload of `{base_name_of(name)}` is missing; the runtime has {shown}"
        fix = "save the model with the runtime's own release, or use a runtime that has this overload"
    else:
        message = "this operator is missing"
        fix = "replace it in the model, or use a runtime that has it"
    if operators.gaps:
        message += ", unless it is among the declarations that could not be read"
        return doubt("missing-operator", message, TAKE_SNAPSHOT, name, method)
    return failure("missing-operator", message, fix, operator=name, method=method)
