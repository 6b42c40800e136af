"""Recognises libraries of which a package loads only one: the build for the installed torch, FFmpeg or CUDA."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from schemachk.domain.release_numbers import minor, numeric_order
from schemachk.formats.extension.package_code import PackageCode

# As in `torch-2.9/lib/libops.so` or `libops_pytorch_2.1.0.so`.
_TORCH_RELEASE = re.compile(r"torch[-_]?([12]\.[0-9]{1,3}(?:\.[0-9]{1,3})?)(?![0-9])")
_NUMBER = re.compile(r"[0-9]+")


class ReleaseBuilds(NamedTuple):
    """How a package that has a build for each of several releases of torch treats one release."""

    # The paths of the libraries that are for other releases.
    unused: frozenset[str] = frozenset()
    # The releases that it has builds for, oldest first. Empty for an ordinary package.
    releases: tuple[str, ...] = ()
    has_build: bool = False

    @property
    def span(self) -> str:
        """The first and the last minor release, for a message."""
        return " to ".join(dict.fromkeys(map(minor, (self.releases[0], self.releases[-1]))))

    @property
    def lacks_build(self) -> bool:
        return bool(self.releases) and not self.has_build


def release_builds(paths: Iterable[str], torch_version: str) -> ReleaseBuilds:
    """A build for the very patch is preferred to the others of its minor release."""
    release_of = {path: found[1] for path in paths if (found := _TORCH_RELEASE.search(path))}
    releases = set(release_of.values())
    if len(releases) < 2:
        return ReleaseBuilds()
    version = torch_version.partition("+")[0]
    chosen = releases & {version} or {release for release in releases if minor(release) == minor(version)}
    unused = frozenset(path for path, release in release_of.items() if release not in chosen)
    return ReleaseBuilds(unused, tuple(sorted(releases, key=numeric_order)), bool(chosen))


def alternative_groups(paths: Iterable[str], code: PackageCode) -> Mapping[str, str]:
    """A key for each library that is one of several alternatives. Those of one group have the same key.

    Alternatives differ only in a number, as `libcore6.so` and `libcore7.so` do. Libraries that the package asks for by
    their whole names are not alternatives.
    """
    groups = defaultdict(list)
    for path in paths:
        groups[_NUMBER.sub("#", _TORCH_RELEASE.sub("torch", path)), _release_in(path)].append(path)
    keys = {}
    for members in groups.values():
        if len(members) > 1 and not _are_all_spelled_out(members, code):
            keys.update(dict.fromkeys(members, members[0]))
    return keys


def _release_in(path: str) -> str:
    found = _TORCH_RELEASE.search(path)
    return found[1] if found else ""


def _are_all_spelled_out(paths: list[str], code: PackageCode) -> bool:
    """Looks for the parts in which the paths differ. An extension module's tag, such as `.cpython-311`, is no part."""
    parts = [[part.partition(".")[0] for part in path.split("/")] for path in paths]
    differing = {part for column in zip(*parts, strict=True) if len(set(column)) > 1 for part in column}
    return bool(differing) and all(map(code.spells_out, differing))
