"""`inspect` and `check`: several models, of which any may be unreadable."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from schemachk.api.compatibility import ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible
from schemachk.api.sources import load_addition, load_runtime
from schemachk.config.policy import Policy
from schemachk.config.settings import Settings
from schemachk.errors import Error, InputError
from schemachk.files import errors_naming
from schemachk.formats.recognise import NoOperators, NotAModel
from schemachk.loading.parse import is_library
from schemachk.location import Location
from schemachk.overwrite_guard import forget_read
from schemachk.results.check import CheckResult, verdict_of
from schemachk.rules.unmoved.finding import doubt
from schemachk.runtimes.releases import bundled_sources

# In a folder, a file with one of these names is damaged if it is no model. Other files are known by content alone.
_MODEL_SUFFIXES = (".ptl", ".pt", ".pt2", ".pte")


class Models(NamedTuple):
    """`found` holds each model, or why it could not be read. `skipped` are the files of weights in a folder."""

    found: dict[str, ModelCompatibilityInfo | Error]
    skipped: list[str]

    @property
    def errors(self) -> list[Error]:
        return [model for model in self.found.values() if isinstance(model, Error)]

    @property
    def read(self) -> dict[str, ModelCompatibilityInfo]:
        return {path: model for path, model in self.found.items() if not isinstance(model, Error)}


def read_models(paths: Sequence[str]) -> Models:
    """A folder stands for every model below it. If only one file is named, its error is raised."""
    models = Models({}, [])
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
    found: dict[str, ModelCompatibilityInfo | Error] = {}
    with errors_naming(folder):
        paths = list(_files_below(folder))
    for path in paths:
        try:
            if not (path.endswith(".whl") or is_library(path)):  # these are checked only where they are named
                found[path] = ModelCompatibilityInfo.get(path)
        except NoOperators:
            models.skipped.append(path)
        except Error as error:
            if path.lower().endswith(_MODEL_SUFFIXES) or not isinstance(error, NotAModel):
                found[path] = error
            else:
                forget_read(path)
    if not found:
        raise InputError("holds no models", Location(folder))
    models.found.update(found)


def _files_below(folder: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (os.path.join(parent, name) for name in sorted(files) if not name.startswith(".")):
            if os.path.isfile(path) or (not os.path.exists(path) and path.lower().endswith(_MODEL_SUFFIXES)):
                yield path


def default_sources(models: Models) -> list[str]:
    """Every bundled release of each package that these models are for."""
    packages = dict.fromkeys(model.needs.package for model in models.read.values()) or {"torch": None}
    return [source for package in packages for source in bundled_sources(package)]


def load_runtimes(
    sources: Sequence[str], additions: Sequence[str], settings: Settings, with_export: bool = False
) -> dict[str, RuntimeCompatibilityInfo]:
    """Each source, with the operators of every one of `additions`."""
    extras = [RuntimeCompatibilityInfo(load_addition(source, settings)) for source in additions]
    runtimes = {source: load_runtime(source, settings=settings, with_export=with_export) for source in sources}
    return {source: RuntimeCompatibilityInfo(runtime).adding(*extras) for source, runtime in runtimes.items()}


def check_models(
    models: Models,
    runtimes: Mapping[str, RuntimeCompatibilityInfo],
    policy: Policy,
    built_with: RuntimeCompatibilityInfo | None = None,
    same_package_only: bool = False,
) -> list[CheckResult]:
    results = []
    for path, model in models.found.items():
        package = "torch" if isinstance(model, Error) else model.needs.package
        own = {source: runtime for source, runtime in runtimes.items() if runtime.runtime.package == package}
        for source, runtime in (own if own and same_package_only else runtimes).items():
            if isinstance(model, Error):
                unread = doubt("model-not-read", f"the file {model.message}", "fetch or save the model again")
                results.append(CheckResult(path, source, "unknown", (unread,)))
            else:
                findings = policy.apply(is_compatible(runtime, model, built_with).findings)
                if verdict_of(findings) == "incompatible" and model.format.startswith("lite"):
                    from schemachk.api.backport import backport_advice

                    findings += policy.apply(backport_advice(model, runtime, source, findings))
                results.append(CheckResult(path, source, verdict_of(findings), tuple(findings)))
    return results
