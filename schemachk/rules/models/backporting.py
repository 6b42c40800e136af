"""Which older bytecode versions could help a lite interpreter model.

torch backports by compiling the model's source again, and emitting it under the rules of the older version.
"""

from __future__ import annotations

from collections.abc import Sequence

from schemachk.inventory.lite import READABLE_BYTECODE, LiteNeeds
from schemachk.inventory.runtime import Runtime
from schemachk.rules.models.common import upgraded_operators
from schemachk.rules.models.judge import judge
from schemachk.schema.binding import trailing_outs
from schemachk.schema.types import without_aliases
from schemachk.verdicts import ModelFinding
from schemachk.wording import quoted

# What emitting the same calls again can change: the container, the version, and which defaults are passed.
_CURABLE = {"bytecode-version", "missing-loader", "no-default", "upgrader-arity", "stack-mismatch", "too-few-args"}
_PASSES_EVERY_ARGUMENT, _COUNTS_EVERY_ARGUMENT_OF_OUTS = 5, 6


def older_versions(needs: LiteNeeds, runtime: Runtime) -> list[int]:
    """Those that torch can write and the runtime loads, newest first."""
    loader = runtime.loaders.get("lite-zip", {})
    admitted = loader and loader.get("bytecode_version")
    versions = range(min(needs.bytecode_version or 0, READABLE_BYTECODE[-1]) - 1, READABLE_BYTECODE[0] - 1, -1)
    return [] if loader is None else [version for version in versions if not admitted or admitted.admits(version)]


def hopeless(needs: LiteNeeds, runtime: Runtime, findings: Sequence[ModelFinding]) -> str | None:
    """Why no version can help, where that is plain without trying."""
    lasting = sorted({finding.rule for finding in findings if finding.severity == "error"} - _CURABLE)
    if lasting:
        return f"no bytecode version cures {quoted(lasting, 'or')}"
    if needs.bytecode_version not in READABLE_BYTECODE:
        return f"torch cannot convert bytecode version {needs.bytecode_version}"
    if not older_versions(needs, runtime):
        return f"the runtime loads no version below {needs.bytecode_version} that torch can write"
    return None if needs.has_source else "the model was saved without the source that torch needs to convert it"


def promising_version(
    needs: LiteNeeds, runtime: Runtime, writer: Runtime, findings: Sequence[ModelFinding]
) -> int | None:
    """The newest version that is sure to run once `writer` has emitted it."""
    rules = {finding.rule for finding in findings if finding.severity != "info"}
    own_rules = {finding.rule for finding in judge(needs, writer)} - {"upgrader-arity"}
    if own_rules or not rules <= _CURABLE - {"stack-mismatch", "too-few-args"}:
        return None
    names = {name for name, _ in needs.operators}
    # An upgrader is compiled into the new file, and passes every argument of the operator that it serves.
    upgraded = names.intersection(upgraded_operators(needs, writer, is_lite=False))
    with_outs = {name for name in names if trailing_outs(writer.operators.definitions[name][0].schema)}
    for version in older_versions(needs, runtime):
        if version <= _PASSES_EVERY_ARGUMENT:
            in_full = names
        elif "no-default" in rules:
            continue
        else:
            in_full = upgraded | with_outs if version == _COUNTS_EVERY_ARGUMENT_OF_OUTS else upgraded
        if all(_signature(name, writer) == _signature(name, runtime) for name in in_full):
            return version
    return None


def _signature(name: str, runtime: Runtime) -> list[object]:
    definitions = runtime.operators.definitions.get(name, ())
    return [[without_aliases(argument.type) for argument in operator.schema.arguments] for operator in definitions]
