"""The versions that Linux system libraries give their symbols, such as `GLIBC_2.28`."""

from __future__ import annotations

import re
from collections.abc import Iterable

Number = tuple[int, ...]

_VERSION = re.compile(r"([A-Z]+)_([0-9]{1,4}(?:\.[0-9]{1,4}){0,3})")
_OLD_TAGS = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}
# For a manylinux tag with this glibc or a newer one, the newest GLIBCXX that auditwheel allows.
_GLIBCXX_OF_GLIBC: dict[Number, Number] = {
    (2, 5): (3, 4, 8),
    (2, 12): (3, 4, 13),
    (2, 17): (3, 4, 19),
    (2, 24): (3, 4, 22),
    (2, 27): (3, 4, 24),
    (2, 31): (3, 4, 28),
    (2, 34): (3, 4, 29),
    (2, 35): (3, 4, 30),
    (2, 39): (3, 4, 33),
}


def parse_version(version: str) -> tuple[str, Number]:
    """`GLIBC` and `(2, 28)`. A version of another form is all family, with no number."""
    found = _VERSION.fullmatch(version)
    return (found[1], tuple(map(int, found[2].split(".")))) if found else (version, ())


def newest_versions(versions: Iterable[str]) -> list[str]:
    """The newest of each family."""
    return list({parse_version(version)[0]: version for version in sorted(versions, key=parse_version)}.values())


def glibc_of_tag(platform_tag: str) -> Number | None:
    """The oldest glibc on which pip installs a wheel with this tag."""
    found = re.match(r"manylinux_([0-9]{1,2})_([0-9]{1,3})_", platform_tag)
    return (int(found[1]), int(found[2])) if found else _OLD_TAGS.get(platform_tag.partition("_")[0])


def is_newer_than_system(version: str, glibc: Number) -> bool:
    """Whether a system that just meets the manylinux tag of this glibc may lack the version."""
    family, number = parse_version(version)
    if family == "GLIBCXX" and min(_GLIBCXX_OF_GLIBC) <= glibc <= max(_GLIBCXX_OF_GLIBC):
        return number > max(allowed for oldest, allowed in _GLIBCXX_OF_GLIBC.items() if oldest <= glibc)
    return family == "GLIBC" and number > glibc
