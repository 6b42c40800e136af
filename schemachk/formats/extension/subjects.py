"""What the rules for compiled code look at. Each kind of subject is followed by its rule set."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from schemachk.domain.release_history import ReleaseHistory
from schemachk.domain.release_numbers import minor
from schemachk.domain.runtime import Runtime
from schemachk.formats.extension.alternatives import ReleaseBuilds, release_builds
from schemachk.formats.extension.linker import Linker, Resolution
from schemachk.formats.extension.requirements import CompiledRequirements, LibraryImports
from schemachk.formats.extension.wheel_metadata import TorchRequirement
from schemachk.results.check import ModelFinding
from schemachk.rule import RuleSet, Subject
from schemachk.rules.models.findings import CheckRules
from schemachk.rules.models.subjects import ModelOnRuntime

_RULES = "schemachk.formats.extension.rules"

AnyCompiled = TypeVar("AnyCompiled", bound=CompiledRequirements, covariant=True)


class CompiledCode(Generic[AnyCompiled]):
    """An extension, wheel or AOTInductor model, and the runtime that must load it."""

    def __init__(self, model: ModelOnRuntime[AnyCompiled], runtime: Runtime, history: ReleaseHistory) -> None:
        self.model = model
        self.requirements = model.requirements
        self.runtime = runtime
        self.history = history

    @property
    def is_on_own_release(self) -> bool:
        """Whether it was built with the runtime's own minor release. `--built-with` says so, or else its wheel does."""
        running = self.runtime.build
        building = self.model.built_with.build if self.model.built_with else None
        if running is None:
            return False
        if building is not None:
            return running.package == building.package and minor(running.version) == minor(building.version)
        is_pinned = self.requirements.pinned_torch == minor(running.version)
        return running.package == "torch" and (is_pinned or self.release_builds.has_build)

    @cached_property
    def release_builds(self) -> ReleaseBuilds:
        """Which libraries are used, if it has a build for each of several releases."""
        members = (library.member for library in self.requirements.libraries)
        return release_builds(members, self.runtime.build.version) if self.runtime.build else ReleaseBuilds()


# Applied first. After a finding, nothing else is checked.
target_platforms = CheckRules[CompiledCode[CompiledRequirements]](_RULES)
# Applied to code that links, and that was not built with the runtime's own release.
code_from_other_releases = CheckRules[CompiledCode[CompiledRequirements]](_RULES)


class LinkedLibrary(NamedTuple):
    """One library, and what the linker could not resolve for it."""

    imports: LibraryImports
    resolution: Resolution
    code: CompiledCode[CompiledRequirements]
    linker: Linker

    @property
    def name(self) -> str:
        """How a message refers to the library."""
        return self.imports.file_name or "it"

    def listed(self, symbols: Sequence[str]) -> str:
        return self.code.requirements.system.symbols.listed(symbols)


class LinkFailure(NamedTuple):
    """What a rule yields when it proves that a library cannot load."""

    message: str
    fix: str
    symbols: Sequence[str] = ()
    operator: str | None = None
    depends_on_build: bool = False


@dataclass(frozen=True, kw_only=True)
class SymbolFinding(ModelFinding):
    """A finding that lists the mangled names of the symbols that it is about."""

    symbols: tuple[str, ...]


class LinkRules(RuleSet[Subject, LinkFailure]):
    """The rules that prove a library unable to load."""

    def check(self, subject: Subject, file_name: str = "") -> Iterator[SymbolFinding]:
        for rule, failure in self.apply(subject):
            yield SymbolFinding(
                rule=rule.id,
                depends_on_build=failure.depends_on_build,
                severity=rule.level,
                operator=failure.operator,
                message=failure.message,
                fix=failure.fix,
                detail=file_name or None,
                fails_at="load",
                symbols=tuple(failure.symbols),
            )


link_failures = LinkRules[LinkedLibrary]("check", _RULES)
link_doubts = CheckRules[LinkedLibrary](_RULES)


class LinkedCode(NamedTuple):
    """All the libraries that ship together and that the runtime would load."""

    code: CompiledCode[CompiledRequirements]
    libraries: Sequence[LinkedLibrary]


group_failures = LinkRules[LinkedCode]("check", _RULES)
library_groups = CheckRules[LinkedCode](_RULES)


class FailingReleases(NamedTuple):
    """A wheel on all the bundled `releases`. It fails on those in `admitted`, which its `requirement` admits."""

    requirement: TorchRequirement
    releases: Sequence[str]
    admitted: Sequence[str]
    linking: Sequence[str]


wheel_requirements = CheckRules[FailingReleases](_RULES)
