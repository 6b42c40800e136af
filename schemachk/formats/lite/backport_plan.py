"""Which older bytecode versions could help a lite interpreter model.

torch backports by compiling the model's source again, and emitting it under the rules of the older version.
"""

from __future__ import annotations

from collections.abc import Sequence

from schemachk.domain.runtime import Runtime
from schemachk.formats.base import check_model
from schemachk.formats.lite.requirements import READABLE_BYTECODE, LiteRequirements
from schemachk.results.check import ModelFinding
from schemachk.rules.unmoved.common import upgraded_operators
from schemachk.schema.binding import trailing_outs
from schemachk.schema.model import Schema
from schemachk.schema.types import OptionalType, without_aliases
from schemachk.schema.values import Value
from schemachk.text import quoted

# What emitting the same calls again can change: the container, the version, and which defaults are passed.
_CURABLE = {"bytecode-version", "missing-loader", "no-default", "upgrader-arity"}
_PASSES_EVERY_ARGUMENT, _PASSES_EVERY_ARGUMENT_WITH_OUTS = 5, 6


def older_versions(needs: LiteRequirements, runtime: Runtime) -> list[int]:
    """Those that torch can write and the runtime loads, newest first."""
    loader = runtime.loaders.get("lite-zip", {})
    admitted = loader and loader.get("bytecode_version")
    versions = range(min(needs.bytecode_version or 0, READABLE_BYTECODE[-1]) - 1, READABLE_BYTECODE[0] - 1, -1)
    return [] if loader is None else [version for version in versions if not admitted or admitted.admits(version)]


def hopeless(needs: LiteRequirements, runtime: Runtime, findings: Sequence[ModelFinding]) -> str | None:
    """Why no version can help, where that is plain without trying."""
    lasting = sorted({finding.rule for finding in findings if finding.severity == "error"} - _CURABLE)
    if lasting:
        return f"no bytecode version cures {quoted(lasting, 'or')}"
    if needs.bytecode_version not in READABLE_BYTECODE:
        return f"torch cannot convert bytecode version {needs.bytecode_version}"
    if not older_versions(needs, runtime):
        return f"the runtime loads no version below {needs.bytecode_version} that torch can write"
    return None if needs.has_source else "the model was saved without the source that torch needs to convert it"


def would_help(needs: LiteRequirements, runtime: Runtime, writer: Runtime, findings: Sequence[ModelFinding]) -> bool:
    """Whether some older version runs, once `writer` has emitted it."""
    rules = {finding.rule for finding in findings if finding.severity != "info"}
    own_rules = {finding.rule for finding in check_model(needs, writer)} - {"upgrader-arity"}
    if own_rules or not rules <= _CURABLE:
        return False
    if not all(use.name in writer.operators and use.name in runtime.operators for use in needs.operators):
        return False
    # An upgrader is compiled into the new file, and passes every argument of the operator that it serves.
    upgraded = upgraded_operators(needs, writer, is_lite=False)
    schemas = {use: writer.operators.definitions[use.name][0].schema for use in needs.operators}
    misfits = [use for use, schema in schemas.items() if not _takes_in_full(runtime, schema, use.num_args)]
    if any(use.name in upgraded for use in misfits):
        return False
    versions = older_versions(needs, runtime)
    if versions[-1] <= _PASSES_EVERY_ARGUMENT and not misfits:
        return True
    if "no-default" in rules or versions[0] <= _PASSES_EVERY_ARGUMENT:
        return False
    return versions[0] > _PASSES_EVERY_ARGUMENT_WITH_OUTS or not any(trailing_outs(schemas[use]) for use in misfits)


def _takes_in_full(runtime: Runtime, written: Schema, passed: int | None) -> bool:
    """Whether the runtime takes a call that passed so many arguments, once the writer has filled in the others."""
    wanted = runtime.operators.definitions[written.name][0].schema.arguments
    return len(wanted) == len(written.arguments) and all(
        without_aliases(given.type) == without_aliases(taken.type)
        or (
            passed is not None and index >= passed and given.default == Value(None) and type(taken.type) is OptionalType
        )
        for index, (given, taken) in enumerate(zip(written.arguments, wanted, strict=True))
    )
