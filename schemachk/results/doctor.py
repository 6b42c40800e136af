"""The result of `doctor` for one environment."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from schemachk.domain.runtime import Build
from schemachk.results.check import ModelFinding, Verdict


@dataclass(frozen=True, kw_only=True)
class PackageFinding(ModelFinding):
    """A finding about an installed package. `libraries` are paths in it, and `symbols` are mangled names."""

    libraries: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()


class LibraryResult(NamedTuple):
    """Whether one library of a package loads after `import torch`. None means that it could not be checked."""

    path: str
    loads: bool | None


class PackageResult(NamedTuple):
    """One installed package. It is `compatible` if the libraries that it needs load.

    `version` is None for files that have no metadata. `releases` are the bundled releases that fit it, if known.
    """

    name: str
    version: str | None
    verdict: Verdict
    findings: tuple[ModelFinding, ...]
    libraries: tuple[LibraryResult, ...] = ()
    releases: tuple[str, ...] | None = None

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}" if self.version else self.name


@dataclass(frozen=True)
class Diagnosis:
    """An environment's torch, and its packages that use torch. As a boolean, it is true only if all are compatible.

    torch is among the `packages` only if there is a finding about it.
    """

    environment: str
    python: str | None
    torch: Build
    packages: tuple[PackageResult, ...]
    # The bundled releases that fit every package, if that is known; and two packages that no release fits.
    releases: tuple[str, ...] | None
    conflict: tuple[str, str] | None
    # What to do about the failures, and a sentence on which releases to choose from.
    fixes: tuple[str, ...]
    release_advice: str | None

    def __bool__(self) -> bool:
        return all(package.verdict == "compatible" for package in self.packages)
