"""Diagnoses one environment: first its torch, then each package that uses it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from schemachk.containers.shared_library import open_shared_library
from schemachk.domain.gpus import GpuCode
from schemachk.domain.platforms import Platform
from schemachk.domain.release_numbers import minor
from schemachk.environments.examine import Examination
from schemachk.environments.fitting import common_releases, conflicting_pair, describe_releases, suitable_releases
from schemachk.environments.import_paths import ImportPaths, names_in
from schemachk.environments.installed import Installation
from schemachk.environments.locate import Environment
from schemachk.environments.machine import Machine
from schemachk.environments.process import Attempt, Process
from schemachk.environments.python_tags import python_of_module
from schemachk.environments.subjects import PACKAGE, TriedPackage, tried_packages
from schemachk.environments.torch_import import import_torch
from schemachk.errors import InputError
from schemachk.formats.extension.alternatives import ReleaseBuilds
from schemachk.formats.extension.gpus import check_gpu_code, check_torch_gpus
from schemachk.formats.extension.wheel_metadata import Metadata
from schemachk.results.check import ModelFinding, verdict_of
from schemachk.results.doctor import Diagnosis, LibraryResult, PackageFinding, PackageResult
from schemachk.results.finding import SEVERITIES
from schemachk.runtimes.torch_files import read_torch_build, read_torch_gpu_targets
from schemachk.text import listing

Configure = Callable[[Sequence[ModelFinding]], Sequence[ModelFinding]]


class Doctor:
    """`configure` applies the user's configuration to the findings of one package."""

    def __init__(self, environment: Environment, gpus: Sequence[int], configure: Configure) -> None:
        self._environment = environment
        self._gpus = gpus
        self._configure = configure
        self._paths = ImportPaths(environment)
        self._installation = Installation(self._paths)
        # The packages that each fix is for.
        self._fixes: dict[str, dict[str, None]] = {}

    def diagnose(self) -> Diagnosis | None:
        """None if the environment has no torch."""
        folder = self._installation.torch
        if folder is None:
            return None
        build = read_torch_build(folder)
        platform = Platform.parse(build.platform)
        python = self._environment.python or next(filter(None, map(python_of_module, names_in(folder))), None)
        process = Process(platform, Machine(self._environment, folder, platform), self._environment.interpreter)
        attempts = import_torch(process, folder, build, self._paths.folders, python)
        failures = {name: attempt for name, attempt in attempts.items() if attempt.fails}
        tried = TriedPackage(
            build, platform.system, python, failures, {}, {}, Metadata(), ReleaseBuilds(), is_torch=True
        )
        gpu_findings = check_torch_gpus(build, read_torch_gpu_targets(folder), self._gpus) if self._gpus else ()
        torch = self._result("torch", build.version, tried, attempts, list(gpu_findings))

        results = [torch] if torch.findings else []
        for package in sorted(dict.fromkeys(self._installation.packages.values()), key=lambda each: each.name.lower()):
            examination = Examination(package, self._installation, process, build, python)
            if package.name != "torch" and examination.torch_libraries:
                unchecked = tried._replace(failures={}, is_torch=False, is_blocked=True)
                results.append(
                    self._result(package.name, package.version, unchecked, {})
                    if failures
                    else self._examined(examination)
                )
        suitable = {result.title: result.releases for result in results if result.releases is not None}
        common = tuple(common_releases(list(suitable.values()))) if suitable else None
        fixes = [fix.replace(PACKAGE, listing(names)) for fix, names in self._fixes.items()]
        advice = _release_advice(suitable, common) if fixes else None
        conflict = conflicting_pair(suitable)
        return Diagnosis(self._environment.path, python, build, tuple(results), common, conflict, tuple(fixes), advice)

    def _examined(self, examination: Examination) -> PackageResult:
        build, package = examination.build, examination.package
        releases = suitable_releases(examination)
        absent = tuple(name for name in examination.metadata.dependencies if name not in self._installation.packages)
        tried = TriedPackage(
            build,
            examination.process.platform.system,
            examination.python,
            examination.failures,
            {name: attempt.doubts for name, attempt in examination.attempts.items() if attempt.doubts},
            examination.excused,
            examination.metadata._replace(dependencies=absent),
            examination.builds,
            describe_releases(releases) if releases and minor(build.version) not in releases else None,
        )
        gpu_findings = list(check_gpu_code(dict(_gpu_code(examination)), self._gpus)) if self._gpus else []
        result = self._result(package.name, package.version, tried, examination.attempts, gpu_findings)
        return result._replace(releases=tuple(releases) if releases else None)

    def _result(
        self,
        name: str,
        version: str | None,
        tried: TriedPackage,
        attempts: Mapping[str, Attempt],
        gpu_findings: Sequence[ModelFinding] = (),
    ) -> PackageResult:
        found = [(finding, finding.fix) for finding in gpu_findings]
        found[:0] = _findings(name, tried)
        kept = []
        for finding, fix in sorted(found, key=lambda pair: SEVERITIES.index(pair[0].severity)):
            kept += self._configure([finding])
            if kept and kept[-1].severity == "error" and len(kept) == 1:  # a report shows only the first cause
                self._fixes.setdefault(fix, {})[name] = None
        libraries = tuple(LibraryResult(path, _loads(attempt)) for path, attempt in attempts.items())
        return PackageResult(name, version, verdict_of(kept), tuple(kept), libraries)


def _findings(name: str, tried: TriedPackage) -> Iterator[tuple[ModelFinding, str]]:
    """Each finding, with its fix as it was before the package was named."""
    for rule, trouble in tried_packages.apply(tried):
        finding = PackageFinding(
            rule=rule.id,
            severity=rule.level,
            operator=None,
            message=trouble.message,
            fix=trouble.fix.replace(PACKAGE, name),
            detail=name,
            fails_at="load" if rule.level == "error" else None,
            libraries=tuple(trouble.libraries),
            symbols=tuple(trouble.symbols),
        )
        yield finding, trouble.fix


def _loads(attempt: Attempt) -> bool | None:
    return None if attempt.doubts and not attempt.fails else not attempt.fails


def _gpu_code(examination: Examination) -> Iterator[tuple[str, GpuCode]]:
    """Of the package's own libraries that are loaded, including those that do not use torch themselves."""
    from schemachk.containers.fatbin import read_gpu_code

    attempts = (attempt for attempt in examination.attempts.values() if not attempt.fails)
    loaded = {os.path.realpath(each.path) for attempt in attempts for each in attempt.loaded}
    for name, path in examination.package.libraries.items():
        is_vendored = name.partition("/")[0].endswith(".libs")  # such as NVIDIA's own, which it may never call
        if os.path.realpath(path) in loaded and not is_vendored:
            with suppress(InputError), open_shared_library(path) as library:
                yield name, read_gpu_code(library)


def _release_advice(suitable: Mapping[str, Sequence[str]], common: Sequence[str] | None) -> str | None:
    if common:
        return f"{listing(suitable) if len(suitable) == 1 else 'every package'} fits torch {describe_releases(common)}"
    if pair := conflicting_pair(suitable):
        one, other = (f"{title} ({describe_releases(suitable[title])})" for title in pair)
        return f"no release of torch fits both {one} and {other}"
    return "no release of torch fits all of these packages" if suitable else None
