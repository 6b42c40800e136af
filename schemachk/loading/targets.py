"""The releases of torch that `lint` checks declarations against."""

from __future__ import annotations

import os
from collections.abc import Sequence

from schemachk.domain.declarations import Target
from schemachk.errors import InputError
from schemachk.loading.load import load_unscanned
from schemachk.loading.source import BundledRelease, DocumentFile, LiveRuntime, Source
from schemachk.runtimes import releases, syntax


def load_targets(sources: Sequence[Source]) -> list[Target]:
    """With no sources, the newest bundled release."""
    versions = [_bundled_version(source) for source in sources] or releases.minors("torch")[-1:]
    return [_target(version) for version in dict.fromkeys(versions)]


def project_targets(folder: str) -> list[Target]:
    """The newest and the oldest bundled release that the requirements of the project around `folder` admit."""
    from schemachk.loading.torch_requirement import admitted_releases

    admitted = admitted_releases(folder, releases.minors("torch"))
    if admitted is None or not admitted.releases:
        return load_targets([])
    newest, oldest = _target(admitted.releases[-1]), _target(admitted.releases[0])
    if not admitted.has_floor or oldest == newest:
        return [newest]
    return [newest, oldest._replace(required_by=admitted.file)]


def _bundled_version(source: Source) -> str:
    """The minor release is enough, since the schema language does not change within one."""
    version = ""
    if isinstance(source, BundledRelease) and source.package == "torch":
        version = source.version
    elif isinstance(source, LiveRuntime) or (isinstance(source, DocumentFile) and os.path.exists(source.label)):
        build = load_unscanned(source).build
        version = build.version if build and build.package == "torch" else ""
    bundled = releases.minors("torch")
    if releases.minor(version) not in bundled:
        known = f"from torch@{bundled[0]} to torch@{bundled[-1]}"
        raise InputError(f"the target must be a bundled release, {known}, not {source.label}")
    return releases.minor(version)


def _target(version: str) -> Target:
    tables = syntax.refusals() | syntax.refusals(syntax.CUSTOM_OP_TABLE)
    refused = frozenset(feature for feature, refusing in tables.items() if version in refusing)
    minors = releases.minors("torch")
    since = frozenset(
        (feature, "" if refusing == minors else refusing[0])
        for feature, refusing in syntax.refusals().items()
        if feature in refused and refusing == minors[-len(refusing) :]
    )
    return Target(f"torch {version}", refused, version, refused_since=since)
