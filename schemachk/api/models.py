"""Reads and checks the models that `inspect` and `check` are given. An unreadable one does not stop the others."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from schemachk.api.compatibility import ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible
from schemachk.api.sources import load_addition, load_runtime
from schemachk.config.policy import Policy
from schemachk.config.settings import Settings
from schemachk.domain.runtime import Build
from schemachk.errors import Error, InputError
from schemachk.files import errors_naming
from schemachk.formats.base import format_of, has_model_suffix
from schemachk.formats.recognise import ModelElsewhere, NoOperators, NotAModel
from schemachk.loading.builds import load_selection
from schemachk.loading.parse import parse_source
from schemachk.location import Location
from schemachk.overwrite_guard import forget_read
from schemachk.results.check import CheckResult, ModelFinding, verdict_of
from schemachk.rules.models.subjects import ModelOnRuntime, NotChecked, unread_parts
from schemachk.runtimes.platform_builds import build_for
from schemachk.runtimes.releases import bundled_sources

if TYPE_CHECKING:
    from schemachk.loading.runtime_sets import RuntimeSet

# How many different models with the same operators a model is compared with, to find an equal one.
_MAX_COMPARED = 16


class Models(NamedTuple):
    """The models of one run, by path.

    `found` holds each model, or the error that stopped it from being read. `skipped` gives the reason for each entry
    of a folder that was not read, although it could be or hold a model.
    """

    found: dict[str, ModelCompatibilityInfo | Error]
    skipped: dict[str, str]

    @property
    def errors(self) -> list[Error]:
        return [model for model in self.found.values() if isinstance(model, Error)]

    @property
    def read(self) -> dict[str, ModelCompatibilityInfo]:
        return {path: model for path, model in self.found.items() if not isinstance(model, Error)}


def read_models(paths: Sequence[str]) -> Models:
    """Reads each file, and every model below each folder. If only one file is named, its error is raised."""
    models = Models({}, {})
    for path in paths:
        if os.path.isdir(path):
            _read_folder(path, models)
            continue
        try:
            models.found[path] = ModelCompatibilityInfo.get(path)
        except Error as error:
            if len(paths) == 1:
                raise
            models.found[path] = error
    return models


def _read_folder(folder: str, models: Models) -> None:
    from schemachk.formats.folders import FolderListing

    with errors_naming(folder):
        listing = FolderListing(folder)
    found: dict[str, ModelCompatibilityInfo | Error] = {}
    skipped = listing.skipped
    for path in listing.files:
        try:
            found[path] = ModelCompatibilityInfo.get(path)
        except NoOperators:
            skipped[path] = "holds weights and no operators"
        except Error as error:
            if has_model_suffix(path) or not isinstance(error, NotAModel):
                found[path] = error
            elif isinstance(error, ModelElsewhere):
                skipped[path] = error.message
            else:
                forget_read(path)
    if not found:
        first_skipped = next((f"; {path} {reason}" for path, reason in skipped.items()), "")
        raise InputError(f"holds no models{first_skipped}", Location(folder))
    models.found.update(found)
    models.skipped.update(sorted(skipped.items()))


def default_sources(models: Models) -> list[str]:
    """Every bundled release of each package that these models are for."""
    packages = dict.fromkeys(model.requirements.package for model in models.read.values()) or {"torch": None}
    return [source for package in packages for source in bundled_sources(package)]


def expand_sources(texts: Sequence[str]) -> RuntimeSet | None:
    """One source for each runtime, if any of the texts is a range or a folder of snapshots."""
    if not any(".." in text or os.path.isdir(text) for text in texts):
        return None
    from schemachk.loading.runtime_sets import RuntimeSet, runtime_set

    sets = [runtime_set(text) for text in texts]
    if not any(sets):
        return None
    sources = [source for text, each in zip(texts, sets, strict=True) for source in (each.sources if each else [text])]
    return RuntimeSet(sources, {path: why for each in sets if each for path, why in each.skipped.items()})


def load_runtimes(
    sources: Sequence[str],
    additions: Sequence[str],
    settings: Settings,
    with_export: bool = False,
    only: str | None = None,
) -> dict[str, RuntimeCompatibilityInfo]:
    """The runtime of each source, with the operators of all `additions` added to it.

    `only` names a selective build. The additions are made after it.
    """
    extras = [RuntimeCompatibilityInfo(load_addition(source, settings)) for source in additions]
    runtimes = {source: load_runtime(source, settings=settings, with_export=with_export) for source in sources}
    if only is not None:
        from schemachk.runtimes.selections import restricted

        selection = load_selection(parse_source(only))
        runtimes = {source: restricted(runtime, selection) for source, runtime in runtimes.items()}
    return {source: RuntimeCompatibilityInfo(runtime).adding(*extras) for source, runtime in runtimes.items()}


def builds_checked(models: Models, runtime: RuntimeCompatibilityInfo) -> list[Build]:
    """The builds behind one runtime. For compiled code, a bundled release is its build for the code's platform."""
    builds = [build_for(runtime.runtime, model.requirements) for model in models.read.values()] or [runtime.build]
    return [build for build in dict.fromkeys(builds) if build]


def check_models(
    models: Models,
    runtimes: Mapping[str, RuntimeCompatibilityInfo],
    policy: Policy,
    built_with: RuntimeCompatibilityInfo | None = None,
    same_package_only: bool = False,
    gpus: Sequence[int] = (),
) -> list[CheckResult]:
    """With `same_package_only`, a model is checked only on the runtimes of its own package, if there are any."""
    read = models.read
    first_equal = _first_equal_models(read)

    @cache
    def findings_of(path: str, source: str) -> Sequence[ModelFinding]:
        return is_compatible(runtimes[source], read[path], built_with, gpus=gpus).findings

    results = []
    for path, model in models.found.items():
        package = "torch" if isinstance(model, Error) else model.requirements.package
        own = {source: info for source, info in runtimes.items() if info.runtime.package == package}
        for source, runtime in (own if own and same_package_only else runtimes).items():
            if isinstance(model, Error):
                results.append(_unread_result(path, source, model))
            else:
                results.append(_check_result(model, source, runtime, findings_of(first_equal[path], source), policy))
    return results


def _first_equal_models(models: Mapping[str, ModelCompatibilityInfo]) -> dict[str, str]:
    """For each path, that of the first model with equal requirements. Many models differ only in their weights."""
    first_equal = {}
    distinct: dict[Hashable, list[str]] = {}
    for path, model in models.items():
        similar = distinct.setdefault((model.format, model.operators), [])  # not all requirements can be hashed
        equal = (other for other in similar[-_MAX_COMPARED:] if models[other].requirements == model.requirements)
        first_equal[path] = next(equal, path)
        if first_equal[path] == path:
            similar.append(path)
    return first_equal


def _unread_result(path: str, source: str, error: Error) -> CheckResult:
    findings = unread_parts.check(NotChecked(f"the file {error.message}", "fetch or save the model again"))
    return CheckResult(path, source, "unknown", tuple(findings))


def _check_result(
    model: ModelCompatibilityInfo,
    source: str,
    runtime: RuntimeCompatibilityInfo,
    found: Sequence[ModelFinding],
    policy: Policy,
) -> CheckResult:
    if found:
        found = format_of(model.requirements).with_source_lines(model.requirements, found, model.file)
    kept: list[ModelFinding] = []
    silenced = []
    for finding in found:
        if configured := policy.apply([finding]):
            kept += configured
        else:
            silenced.append(finding)
    if verdict_of(kept) == "incompatible":
        subject = ModelOnRuntime(model.requirements, runtime.runtime)
        kept += policy.apply(format_of(model.requirements).advice(subject, found, model.file, source))
    return CheckResult(model.file, source, verdict_of(kept), tuple(kept), tuple(silenced))
