"""Works out which older bytecode versions could make a lite interpreter model run, without starting torch.

torch backports a model by compiling its source again, and emitting it under the rules of the older version.
"""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from functools import cache

from schemachk.domain.features import LITE_DEBUG_STRING_TABLE
from schemachk.domain.runtime import Runtime
from schemachk.formats.base import check_model
from schemachk.formats.lite.requirements import READABLE_BYTECODE, LiteRequirements
from schemachk.formats.lite.rules.bytecode import upgrader_arity
from schemachk.formats.lite.subjects import possible_backports
from schemachk.formats.upgraders import upgraded_operators
from schemachk.results.check import ModelFinding
from schemachk.results.finding import Proof
from schemachk.rules.models.calls import no_default
from schemachk.rules.models.contents import unsupported_feature
from schemachk.rules.models.loading import bytecode_version, missing_loader
from schemachk.runtimes import releases
from schemachk.schema.binding import trailing_outs
from schemachk.schema.model import Schema
from schemachk.schema.types import OptionalType, without_aliases
from schemachk.schema.values import Value
from schemachk.text import quoted

# Emitting the same calls again can change the container, the version, and which defaults are passed.
_CURABLE = {rule.id for rule in (bytecode_version, missing_loader, no_default, upgrader_arity)}
# Up to these versions, a call passes all of its arguments: always, or if the operator has out arguments.
_PASSES_EVERY_ARGUMENT = 5
_PASSES_EVERY_ARGUMENT_WITH_OUTS = 6


def _is_curable(finding: ModelFinding) -> bool:
    is_about_debug_records = unsupported_feature.made(finding) and finding.detail == LITE_DEBUG_STRING_TABLE.key
    return finding.rule in _CURABLE or is_about_debug_records


def older_versions(model: LiteRequirements, runtime: Runtime) -> list[int]:
    """The versions below the model's that torch can write and the runtime loads, newest first."""
    loader = runtime.loaders.get("lite-zip", {})
    if loader is None:
        return []
    loaded = loader.get("bytecode_version")
    # The newest version is a flatbuffer, which a backport never writes.
    older = [version for version in reversed(READABLE_BYTECODE[:-1]) if version < (model.bytecode_version or 0)]
    return [version for version in older if loaded is None or loaded.admits(version)]


def why_no_version_helps(model: LiteRequirements, runtime: Runtime, findings: Sequence[ModelFinding]) -> str | None:
    """The reason, if it is clear without trying that no backport can run."""
    lasting = sorted(
        {finding.rule for finding in findings if finding.proves is Proof.FAILURE and not _is_curable(finding)}
    )
    if lasting:
        return f"no bytecode version cures {quoted(lasting, 'or')}"
    if model.bytecode_version not in READABLE_BYTECODE:
        return f"torch cannot convert bytecode version {model.bytecode_version}"
    if not older_versions(model, runtime):
        return f"the runtime loads no version below {model.bytecode_version} that torch can write"
    if not model.has_source:
        return "the model was saved without the source that torch needs to convert it"
    return None


def suggest_backport(
    model: LiteRequirements, runtime: Runtime, findings: Sequence[ModelFinding], path: str, source: str
) -> Iterator[ModelFinding]:
    """A note, if a backport would clear these findings."""
    if why_no_version_helps(model, runtime, findings):
        return
    writer = _writing_release()
    if writer is not None and _would_help(model, runtime, writer, findings):
        command = shlex.join(["schemachk", "backport", path, "--runtime", source, "-o", "backported.ptl"])
        yield from possible_backports.check(command)


@cache
def _writing_release() -> Runtime | None:
    """The bundled release of the torch that `backport` would use: the installed one, or else the newest."""
    release = releases.minor(_installed_torch() or releases.tables("torch").releases[-1])
    return releases.load_release("torch", release) if f"torch@{release}" in releases.bundled_sources("torch") else None


def _installed_torch() -> str | None:
    """Its version. Importing `importlib.metadata` would take a large part of the run."""
    for folder in filter(os.path.isdir, sys.path):
        for name in os.listdir(folder):
            if name.startswith("torch-") and name.endswith(".dist-info"):
                return name.removeprefix("torch-").removesuffix(".dist-info")
    return None


def _would_help(model: LiteRequirements, runtime: Runtime, writer: Runtime, findings: Sequence[ModelFinding]) -> bool:
    """Whether some older version runs, after `writer` has emitted it."""
    if not all(_is_curable(finding) for finding in findings if finding.proves is not Proof.NOTE):
        return False
    if not all(upgrader_arity.made(finding) for finding in check_model(model, writer)):  # it must load the model
        return False
    if not all(use.name in writer.operators and use.name in runtime.operators for use in model.operators):
        return False
    schemas = {use: writer.operators.definitions[use.name][0].schema for use in model.operators}
    # The calls that would fail if they passed every argument.
    misfits = [use for use, schema in schemas.items() if not _takes_every_argument(runtime, schema, use.num_args)]
    # An upgrader is compiled into the new file, and passes every argument of the operator that it calls.
    upgraded = upgraded_operators(model, writer, in_lite_interpreter=False)
    if any(use.name in upgraded for use in misfits):
        return False
    versions = older_versions(model, runtime)
    newest, oldest = versions[0], versions[-1]
    if oldest <= _PASSES_EVERY_ARGUMENT and not misfits:
        return True
    if any(map(no_default.made, findings)) or newest <= _PASSES_EVERY_ARGUMENT:
        return False
    return newest > _PASSES_EVERY_ARGUMENT_WITH_OUTS or not any(trailing_outs(schemas[use]) for use in misfits)


def _takes_every_argument(runtime: Runtime, written: Schema, passed: int | None) -> bool:
    """Whether the runtime takes a call that passed so many arguments, after the writer has filled in the others."""
    taken = runtime.operators.definitions[written.name][0].schema.arguments
    if len(taken) != len(written.arguments):
        return False
    for index, (given, wanted) in enumerate(zip(written.arguments, taken, strict=True)):
        is_filled_with_none = passed is not None and index >= passed and given.default == Value(None)
        if is_filled_with_none and isinstance(wanted.type, OptionalType):
            continue
        if without_aliases(given.type) != without_aliases(wanted.type):
            return False
    return True
