"""Finds the bundled releases of torch that suit a package, and those that suit several at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations

from schemachk.containers.shared_library import SharedLibrary
from schemachk.domain.release_numbers import minor
from schemachk.environments.examine import Examination
from schemachk.runtimes.platform_builds import releases_exporting
from schemachk.runtimes.releases import minors
from schemachk.text import listing, ranges


def suitable_releases(examination: Examination) -> list[str] | None:
    """Those on which its libraries link and that its requirements admit. None if neither says anything."""
    releases, requirement = minors("torch"), examination.metadata.torch
    declared = [release for release in releases if requirement.admits_minor(release)] if requirement else releases
    linking = _linking_releases(examination)
    if linking is None:
        return declared if declared and declared != releases else None
    # If the two disagree, the libraries are right.
    return [release for release in declared if release in linking] or [each for each in releases if each in linking]


def _linking_releases(examination: Examination) -> set[str] | None:
    """None if the bundled wheels cannot tell, as for a package that was built against conda's torch or a nightly."""
    if examination.builds.releases:
        return set(map(minor, examination.builds.releases))
    process, paths = examination.process, examination.package.libraries
    read = (process.read(paths[name]) for name in examination.attempts)
    libraries = [library for library in read if isinstance(library, SharedLibrary)]
    symbols = set().union(*(library.imports for library in libraries))
    symbols = set(filter(process.platform.system.symbols.is_in_torch_namespace, symbols))
    for library in libraries:
        symbols -= symbols & library.exports
    missing = set().union(*(attempt.missing_symbols for attempt in examination.failures.values()))
    exporting = {symbol: releases_exporting(symbol, str(process.platform)) for symbol in symbols}
    deciding = [releases for symbol, releases in exporting.items() if releases or symbol in missing]
    linking = set(deciding[0]).intersection(*deciding) if deciding else set()
    own = minor(examination.build.version)
    if not any(attempt.fails for attempt in examination.attempts.values()) and own in minors("torch"):
        return linking if own in linking else {own}
    return linking or None


def common_releases(suitable: Mapping[str, Sequence[str]]) -> list[str]:
    return [release for release in minors("torch") if all(release in releases for releases in suitable.values())]


def conflicting_pair(suitable: Mapping[str, Sequence[str]]) -> tuple[str, str] | None:
    """The first two packages that no release suits."""
    pairs = combinations(suitable, 2)
    return next(((one, other) for one, other in pairs if set(suitable[one]).isdisjoint(suitable[other])), None)


def release_advice(suitable: Mapping[str, Sequence[str]], package_count: int) -> str:
    """`suitable` leaves out the packages whose releases are not known."""
    if common := common_releases(suitable):
        subject = "every package" if len(suitable) == package_count > 1 else listing(suitable)
        return f"torch {describe_releases(common)} fits {subject}"
    if pair := conflicting_pair(suitable):
        one, other = (f"{title} ({describe_releases(suitable[title])})" for title in pair)
        return f"no release of torch fits both {one} and {other}"
    return "no release of torch fits all of these packages"


def describe_releases(releases: Sequence[str]) -> str:
    """`2.10 to 2.11`, or `2.14 or newer` for a range that ends with the newest bundled release."""
    bundled = minors("torch")
    if len(releases) > 1 and list(releases) == bundled[-len(releases) :]:
        return f"{releases[0]} or newer"
    return ranges(bundled, releases)
