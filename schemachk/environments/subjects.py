"""What the rules of `doctor` look at, and what they yield."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from schemachk.domain.platforms import OperatingSystem
from schemachk.domain.runtime import Build
from schemachk.environments.process import Attempt
from schemachk.formats.extension.alternatives import ReleaseBuilds
from schemachk.formats.extension.wheel_metadata import Metadata
from schemachk.rule import RuleSet

Cause = TypeVar("Cause")

_NOTHING: Mapping[str, Any] = MappingProxyType({})


class TriedPackage(NamedTuple):
    """A package, or torch itself, after each of its libraries was tried. They are named by their paths in it."""

    build: Build
    system: OperatingSystem
    python: str | None
    # The libraries that fail and that the package needs.
    failures: Mapping[str, Attempt] = _NOTHING
    # What could not be checked for each library.
    doubts: Mapping[str, Sequence[str]] = _NOTHING
    # The libraries that fail and that it works without, each with what it needs. That is empty for an alternative.
    excused: Mapping[str, str] = _NOTHING
    # Of the packages that it requires, this lists only those that are not installed.
    metadata: Metadata = Metadata()
    builds: ReleaseBuilds = ReleaseBuilds()
    # Words for the releases that suit it, if they are known and the installed one is not among them.
    built_for: str | None = None
    is_torch: bool = False
    # For torch: its own libraries of which LD_LIBRARY_PATH supplies another copy.
    replaced: Sequence[str] = ()
    # True if torch itself fails, so that nothing could be tried.
    is_blocked: bool = False

    @property
    def other_build(self) -> str:
        """The fix for a package that was built for another torch."""
        return f"replace {PACKAGE} with a build for torch {self.build.version}"

    def by_cause(self, causes: Callable[[Attempt], Iterable[Cause]]) -> tuple[list[Cause], list[str]]:
        """The distinct causes among the failures, and the libraries that have one."""
        found = {name: list(causes(attempt)) for name, attempt in self.failures.items()}
        distinct = dict.fromkeys(cause for each in found.values() for cause in each)
        return list(distinct), [name for name, each in found.items() if each]

    def fix_or_override(self, fix: str) -> str:
        """A library that LD_LIBRARY_PATH substitutes is the likelier cause of a missing symbol or version."""
        paths, _ = self.by_cause(lambda attempt: attempt.overriding)
        return f"unset LD_LIBRARY_PATH, which makes {PACKAGE} load {paths[0]}" if paths else fix


class Trouble(NamedTuple):
    """`message` follows the name of the package. In `fix`, `PACKAGE` represents it, so that equal fixes are merged."""

    message: str
    fix: str
    libraries: Sequence[str] = ()
    symbols: Sequence[str] = ()


PACKAGE = "\0"

tried_packages = RuleSet[TriedPackage, Trouble]("doctor", "schemachk.environments.rules")
