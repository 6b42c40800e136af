"""Diagnoses one environment: first its torch, then each package that uses it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from schemachk.containers.shared_library import open_shared_library
from schemachk.domain.gpus import GpuCode
from schemachk.domain.platforms import Platform
from schemachk.domain.release_numbers import minor
from schemachk.environments.examine import Examination
from schemachk.environments.fitting import (
    common_releases,
    conflicting_pair,
    describe_releases,
    release_advice,
    suitable_releases,
)
from schemachk.environments.import_paths import ImportPaths, names_in
from schemachk.environments.installed import Installation, Package
from schemachk.environments.locate import Environment
from schemachk.environments.machine import Machine
from schemachk.environments.process import Attempt, Process
from schemachk.environments.python_tags import python_of_module
from schemachk.environments.subjects import PACKAGE, TriedPackage, tried_packages
from schemachk.environments.torch_import import import_torch
from schemachk.errors import InputError
from schemachk.formats.extension.gpus import check_gpu_code, check_torch_gpus
from schemachk.results.check import ModelFinding, verdict_of
from schemachk.results.doctor import Diagnosis, LibraryResult, PackageFinding, PackageResult
from schemachk.results.finding import SEVERITIES
from schemachk.runtimes.torch_files import read_torch_build, read_torch_gpu_targets
from schemachk.text import listing

# Applies the user's configuration to findings.
Configure = Callable[[Sequence[ModelFinding]], Sequence[ModelFinding]]


def diagnose_environment(environment: Environment, gpus: Sequence[int], configure: Configure) -> Diagnosis | None:
    """None if the environment has no torch."""
    paths = ImportPaths(environment)
    installation = Installation(paths)
    if installation.torch is None:
        return None
    return _Doctor(environment, installation, installation.torch, gpus, configure).diagnose(paths.folders)


class _Doctor:
    def __init__(
        self,
        environment: Environment,
        installation: Installation,
        torch: str,
        gpus: Sequence[int],
        configure: Configure,
    ) -> None:
        self._path, self._installation, self._torch_folder = environment.path, installation, torch
        self._gpus, self._configure = gpus, configure
        self._build = read_torch_build(torch)
        self._python = environment.python or next(filter(None, map(python_of_module, names_in(torch))), None)
        platform = Platform.parse(self._build.platform)
        self._process = Process(platform, Machine(environment, torch, platform), environment.interpreter)
        self._untried = TriedPackage(self._build, platform.system, self._python)
        # The packages that each fix is for.
        self._fixes: dict[str, dict[str, None]] = {}

    def diagnose(self, import_paths: Iterable[str]) -> Diagnosis:
        attempts = import_torch(self._process, self._torch_folder, self._build, import_paths, self._python)
        torch = self._torch_result(attempts)
        is_blocked = any(each.fails or self._replaced(each) for each in attempts.values())
        results = []
        for examination in self._examinations():
            if is_blocked:
                results.append(self._result(examination.package, self._untried._replace(is_blocked=True)))
            else:
                results.append(self._package_result(examination))
        suitable = {result.title: result.releases for result in results if result.releases is not None}
        fixes = tuple(fix.replace(PACKAGE, listing(names)) for fix, names in self._fixes.items())
        needs_advice = any(finding.fails_at == "load" for result in results for finding in result.findings)
        return Diagnosis(
            environment=self._path,
            python=self._python,
            torch=self._build,
            packages=(torch, *results) if torch.findings else tuple(results),
            releases=tuple(common_releases(suitable)) if suitable else None,
            conflict=conflicting_pair(suitable),
            fixes=fixes,
            release_advice=release_advice(suitable, len(results)) if needs_advice and suitable else None,
        )

    def _examinations(self) -> Iterator[Examination]:
        for package in sorted(dict.fromkeys(self._installation.packages.values()), key=lambda each: each.name.lower()):
            examination = Examination(package, self._installation, self._process, self._build, self._python)
            if package.name != "torch" and examination.torch_libraries:
                yield examination

    def _torch_result(self, attempts: Mapping[str, Attempt]) -> PackageResult:
        tried = self._untried._replace(
            failures={name: attempt for name, attempt in attempts.items() if attempt.fails},
            # On other machines, torch needs system libraries and drivers that cannot be seen from here.
            doubts=_doubts(attempts) if self._process.machine.is_known else {},
            replaced=[path for attempt in attempts.values() for path in self._replaced(attempt)],
            is_torch=True,
        )
        targets = read_torch_gpu_targets(self._torch_folder) if self._gpus else None
        gpu_findings = check_torch_gpus(self._build, targets, self._gpus)
        result = self._result(Package("torch", self._build.version), tried, gpu_findings)
        return result._replace(libraries=_library_results(attempts))

    def _replaced(self, attempt: Attempt) -> list[str]:
        return [path for path in attempt.overriding if self._untried.system.torch_library.match(os.path.basename(path))]

    def _package_result(self, examination: Examination) -> PackageResult:
        releases, metadata = suitable_releases(examination), examination.metadata
        absent = tuple(name for name in metadata.dependencies if name not in self._installation.packages)
        tried = self._untried._replace(
            failures=examination.failures,
            doubts=_doubts(examination.attempts),
            excused=examination.excused,
            metadata=metadata._replace(dependencies=absent),
            builds=examination.builds,
            built_for=describe_releases(releases) if releases and minor(self._build.version) not in releases else None,
        )
        gpu_findings = check_gpu_code(dict(_gpu_code(examination)), self._gpus) if self._gpus else ()
        result = self._result(examination.package, tried, gpu_findings)
        libraries = _library_results(examination.attempts)
        return result._replace(libraries=libraries, releases=tuple(releases) if releases else None)

    def _result(
        self, package: Package, tried: TriedPackage, gpu_findings: Iterable[ModelFinding] = ()
    ) -> PackageResult:
        """A report shows only the first finding of a package, so only its fix is remembered."""
        found = [*_findings(package.name, tried), *((finding, finding.fix) for finding in gpu_findings)]
        kept = [(configured, fix) for finding, fix in found for configured in self._configure([finding])]
        kept.sort(key=lambda pair: SEVERITIES.index(pair[0].severity))
        findings = tuple(finding for finding, _ in kept)
        verdict = verdict_of(findings)
        if verdict != "compatible" and not tried.is_blocked:
            self._fixes.setdefault(kept[0][1], {})[package.name] = None
        return PackageResult(package.name, package.version, verdict, findings)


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


def _doubts(attempts: Mapping[str, Attempt]) -> dict[str, list[str]]:
    return {name: attempt.doubts for name, attempt in attempts.items() if attempt.doubts}


def _library_results(attempts: Mapping[str, Attempt]) -> tuple[LibraryResult, ...]:
    return tuple(
        LibraryResult(path, None if attempt.doubts and not attempt.fails else not attempt.fails)
        for path, attempt in attempts.items()
    )


def _gpu_code(examination: Examination) -> Iterator[tuple[str, GpuCode]]:
    """Of the package's own libraries that are loaded, including those that do not use torch themselves."""
    from schemachk.containers.fatbin import read_gpu_code

    attempts = (attempt for attempt in examination.attempts.values() if not attempt.fails)
    loaded = {os.path.realpath(each.path) for attempt in attempts for each in attempt.loaded}
    for name, path in examination.package.libraries.items():
        is_vendored = name.partition("/")[0].endswith(".libs")  # such as NVIDIA's own, which it may never call
        if os.path.realpath(path) in loaded and not is_vendored:
            code = GpuCode(is_complete=False)
            with suppress(InputError), open_shared_library(path) as library:
                code = read_gpu_code(library)
            yield name, code
