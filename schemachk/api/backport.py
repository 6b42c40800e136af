"""`backport`: rewrites a lite interpreter model as older bytecode, for a runtime that cannot run it as it is."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from schemachk.api.compatibility import ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible
from schemachk.domain.runtime import Runtime
from schemachk.errors import InputError, ProbeError
from schemachk.files import errors_naming, write_atomically
from schemachk.formats.lite.backport_plan import hopeless, older_versions, would_help
from schemachk.formats.lite.requirements import LiteRequirements
from schemachk.location import Location
from schemachk.results.check import ModelFinding, verdict_of
from schemachk.rules.unmoved.finding import failure, note
from schemachk.runtimes import releases
from schemachk.text import listing


class Backport(NamedTuple):
    """`output` is None if nothing was written. `findings` are those of the output, or say why there is none."""

    output: str | None
    bytecode_version: int | None
    findings: tuple[ModelFinding, ...]


def backport(
    path: str,
    runtime: RuntimeCompatibilityInfo,
    output: str,
    python: str | None = None,
    imports: Sequence[str] = (),
    libraries: Sequence[str] = (),
) -> Backport:
    """The torch of `python` does the writing. It loads the model, so it needs the model's own operators."""
    model = ModelCompatibilityInfo.get(path)
    needs = model.needs
    if not isinstance(needs, LiteRequirements):
        raise InputError(f"is a {needs.format} model, and only lite interpreter models have bytecode", Location(path))
    if os.path.exists(output) and os.path.samefile(path, output):
        raise InputError("is the model itself; write the backport to another file", Location(output))
    findings = is_compatible(runtime, model).findings
    if verdict_of(findings) != "incompatible":
        return _written(path, output, needs.bytecode_version, findings)
    versions = older_versions(needs, runtime.runtime)
    if reason := hopeless(needs, runtime.runtime, findings):
        return _refused(reason, findings)

    import tempfile

    from schemachk.worker import start_worker

    with tempfile.TemporaryDirectory(prefix="schemachk-") as folder, start_worker(python) as worker:
        worker.call("libraries.load", imports=imports, libraries=libraries)
        draft = os.path.join(folder, "model.ptl")
        for version in versions:
            try:
                worker.call("backport.write", source=os.path.abspath(path), target=draft, version=version)
            except ProbeError as error:
                raise ProbeError(f"cannot be backported by {error.message}", Location(path)) from error
            result = is_compatible(runtime, ModelCompatibilityInfo.get(draft))
            if result.verdict != "incompatible":
                return _written(draft, output, version, result.findings)
    tried = f"version{'s' * (len(versions) > 1)} {listing(map(str, versions))}"
    return _refused(f"the runtime cannot run it as bytecode {tried} either", findings)


def _written(source: str, output: str, version: int | None, findings: tuple[ModelFinding, ...]) -> Backport:
    with errors_naming(source), open(source, "rb") as file:
        data = file.read()
    write_atomically(output, data)
    return Backport(output, version, findings)


def _refused(reason: str, findings: tuple[ModelFinding, ...]) -> Backport:
    refusal = failure("no-version-helps", reason, "fix the causes above, and save the model again", at=None)
    return Backport(None, None, (*findings, refusal))


def backport_advice(
    model: ModelCompatibilityInfo, runtime: RuntimeCompatibilityInfo, source: str, findings: Sequence[ModelFinding]
) -> list[ModelFinding]:
    """A note, if a backport would clear these findings. No torch is started to find out."""
    needs = model.needs
    if not isinstance(needs, LiteRequirements) or hopeless(needs, runtime.runtime, findings):
        return []
    writer = _writer()
    if writer is None or not would_help(needs, runtime.runtime, writer, findings):
        return []
    command = shlex.join(["schemachk", "backport", model.file, "--runtime", source, "-o", "backported.ptl"])
    return [note("backport-helps", "this runtime can run the model as older bytecode", f"run `{command}`")]


@cache
def _writer() -> Runtime | None:
    """The bundled release that stands for the torch which `backport` would use: the installed one, else the newest."""
    folders = (folder for folder in sys.path if os.path.isdir(folder))
    names = (name for folder in folders for name in os.listdir(folder) if name.endswith(".dist-info"))
    installed = (name.removeprefix("torch-") for name in names if name.startswith("torch-"))
    release = releases.minor(next(installed, releases.tables("torch").releases[-1]))
    return releases.load_release("torch", release) if f"torch@{release}" in releases.bundled_sources("torch") else None
