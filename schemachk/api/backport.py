"""`backport`: rewrites a lite interpreter model as older bytecode, for a runtime that cannot run it as it is."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from schemachk.api.compatibility import ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible
from schemachk.errors import InputError, ProbeError
from schemachk.files import errors_naming, write_atomically
from schemachk.formats.lite.backport_plan import older_versions, why_no_version_helps
from schemachk.formats.lite.requirements import LiteRequirements
from schemachk.formats.lite.subjects import refused_backports
from schemachk.location import Location
from schemachk.results.check import ModelFinding, verdict_of
from schemachk.text import listing


class Backport(NamedTuple):
    """The result of a backport.

    `output` is the file that was written, and `findings` are about it. If it is None, they say why nothing was written.
    """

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
    """Writes the newest bytecode that the runtime runs.

    The torch of the interpreter `python` does that. It loads the model, so `imports` and `libraries` must provide the
    model's custom operators.
    """
    model = ModelCompatibilityInfo.get(path)
    requirements = model.requirements
    if not isinstance(requirements, LiteRequirements):
        raise InputError(
            f"is a {requirements.format} model, and only lite interpreter models have bytecode", Location(path)
        )
    if os.path.exists(output) and os.path.samefile(path, output):
        raise InputError("is the model itself; write the backport to another file", Location(output))
    findings = is_compatible(runtime, model).findings
    if verdict_of(findings) != "incompatible":
        return _written(path, output, requirements.bytecode_version, findings)
    versions = older_versions(requirements, runtime.runtime)
    if reason := why_no_version_helps(requirements, runtime.runtime, findings):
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
    noun = "version" if len(versions) == 1 else "versions"
    tried = f"{noun} {listing(map(str, versions))}"
    return _refused(f"the runtime cannot run it as bytecode {tried} either", findings)


def _written(source: str, output: str, version: int | None, findings: tuple[ModelFinding, ...]) -> Backport:
    with errors_naming(source), open(source, "rb") as file:
        data = file.read()
    write_atomically(output, data)
    return Backport(output, version, findings)


def _refused(reason: str, findings: tuple[ModelFinding, ...]) -> Backport:
    return Backport(None, None, (*findings, *refused_backports.check(reason)))
