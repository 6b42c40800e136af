"""`backport`: rewrites a lite interpreter model as older bytecode, for a runtime that cannot run it as it is."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from schemachk.api.compatibility import ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible
from schemachk.errors import InputError, ProbeError
from schemachk.files import errors_naming, write_atomically
from schemachk.formats.lite.backport_plan import older_versions, why_no_version_helps
from schemachk.formats.lite.requirements import READABLE_BYTECODE, LiteRequirements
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
    model, requirements = _read_lite_model(path, output)
    findings = is_compatible(runtime, model).findings
    if verdict_of(findings) != "incompatible":
        return _written(path, output, requirements.bytecode_version, findings)
    versions = older_versions(requirements, runtime.runtime)
    if reason := why_no_version_helps(requirements, runtime.runtime, findings):
        return _refused(reason, findings)
    with _converter(path, python, imports, libraries) as convert:
        for version in versions:
            draft = convert(version)
            result = is_compatible(runtime, ModelCompatibilityInfo.get(draft))
            if result.verdict != "incompatible":
                return _written(draft, output, version, result.findings)
    noun = "version" if len(versions) == 1 else "versions"
    tried = f"{noun} {listing(map(str, versions))}"
    return _refused(f"the runtime cannot run it as bytecode {tried} either", findings)


def backport_to_version(
    path: str,
    version: int,
    output: str,
    runtime: RuntimeCompatibilityInfo | None = None,
    python: str | None = None,
    imports: Sequence[str] = (),
    libraries: Sequence[str] = (),
) -> Backport:
    """Writes that bytecode version. With a `runtime`, the result is checked, and is not kept if it cannot run there."""
    _, requirements = _read_lite_model(path, output)
    present = requirements.bytecode_version or 0
    if version != present:
        _require_convertible(requirements, version, Location(path))
    with ExitStack() as stack:
        draft = path
        if version != present:
            draft = stack.enter_context(_converter(path, python, imports, libraries))(version)
        result = ModelCompatibilityInfo.get(draft)
        findings = is_compatible(runtime, result).findings if runtime else ()
        if verdict_of(findings) == "incompatible":
            return _refused(f"the runtime cannot run it as bytecode version {version}", findings)
        return _written(draft, output, version, findings)


def _read_lite_model(path: str, output: str) -> tuple[ModelCompatibilityInfo, LiteRequirements]:
    model = ModelCompatibilityInfo.get(path)
    if not isinstance(model.requirements, LiteRequirements):
        raise InputError(f"is a {model.format} model, and only lite interpreter models have bytecode", Location(path))
    # The command line refuses this earlier, but a caller of the API has no other guard.
    if os.path.exists(output) and os.path.samefile(path, output):
        raise InputError("is the model itself; write the backport to another file", Location(output))
    return model, model.requirements


def _require_convertible(model: LiteRequirements, version: int, location: Location) -> None:
    present = model.bytecode_version or 0
    if present not in READABLE_BYTECODE:
        raise InputError(f"has bytecode version {present}, which torch cannot convert", location)
    if not READABLE_BYTECODE[0] <= version < present:
        possible = f"the version must be from {READABLE_BYTECODE[0]} to {present}"
        raise InputError(f"has bytecode version {present}, and cannot become {version}: {possible}", location)
    if not model.has_source:
        raise InputError("was saved without the source that torch needs to convert it", location)


@contextmanager
def _converter(
    path: str, python: str | None, imports: Sequence[str], libraries: Sequence[str]
) -> Iterator[Callable[[int], str]]:
    """Gives a function that writes the model as one version, and returns the path of that temporary file."""
    from schemachk.worker import start_worker

    with start_worker(python) as worker:
        worker.call("libraries.load", imports=imports, libraries=libraries)

        def convert(version: int) -> str:
            draft = os.fspath(worker.folder / "model.ptl")
            try:
                worker.call("backport.write", source=os.path.abspath(path), target=draft, version=version)
            except ProbeError as error:
                raise ProbeError(f"cannot be backported by {error.message}", Location(path)) from error
            return draft

        yield convert


def _written(source: str, output: str, version: int | None, findings: tuple[ModelFinding, ...]) -> Backport:
    with errors_naming(source), open(source, "rb") as file:
        data = file.read()
    write_atomically(output, data)
    return Backport(output, version, findings)


def _refused(reason: str, findings: tuple[ModelFinding, ...]) -> Backport:
    return Backport(None, None, (*findings, *refused_backports.check(reason)))
