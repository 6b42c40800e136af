"""Reads what a wheel or an installed package says about itself."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from schemachk.domain.platforms import Platform

if TYPE_CHECKING:
    from packaging.requirements import Requirement

MAX_REQUIREMENT_LENGTH = 1000

# A pin such as `==2.5.1` admits a minor release even if another patch of it is the bundled one.
_PATCHES = range(10)
_MACHINES = {"macos": {"aarch64": "arm64"}, "windows": {"x86_64": "AMD64", "aarch64": "ARM64", "arm64": "ARM64"}}
_SYSTEM_NAMES = {"linux": "Linux", "macos": "Darwin", "windows": "Windows"}
_SYS_PLATFORMS = {"macos": "darwin", "windows": "win32"}


class TorchRequirement(NamedTuple):
    """The `Requires-Dist` for torch. `specifier` is as in `>=2.4,<3`, and empty if any release will do."""

    specifier: str

    def __str__(self) -> str:
        return f"torch{self.specifier}"

    def admits(self, version: str) -> bool:
        """A nightly or vendor build counts as the release whose number it has."""
        from packaging.specifiers import SpecifierSet

        release = re.match(r"[0-9]{1,9}(\.[0-9]{1,9})*", version)
        # `==2.5.1+cu121` pins a build of the release.
        return release is None or SpecifierSet(re.sub(r"\+[\w.]+", "", self.specifier)).contains(release[0])

    def admits_minor(self, minor: str) -> bool:
        return any(self.admits(f"{minor}.{patch}") for patch in _PATCHES)

    @property
    def pinned_minor(self) -> str | None:
        """The one minor release that it admits, if it admits no other."""
        for major, number in re.findall(r"(?<![0-9.])([0-9]{1,3})\.([0-9]{1,3})", self.specifier)[:4]:
            others = [f"{major}.{other}" for other in (int(number) - 1, int(number) + 1, 0, 999) if other >= 0]
            own = f"{major}.{number}"
            if self.admits_minor(own) and not any(self.admits_minor(other) for other in others if other != own):
                return own
        return None


class Metadata(NamedTuple):
    """`dependencies` has the normalised names of the packages that are always installed with it."""

    torch: TorchRequirement | None = None
    dependencies: tuple[str, ...] = ()

    def dependency_providing(self, library_name: str) -> str | None:
        """The required package that is named like the library, as `tbb` is for `libtbb.so.12`."""
        stem = normalised(re.split(r"[-.]", library_name.removeprefix("lib"))[0])
        if stem in ("torch", "nvidia", "cuda"):  # many unrelated packages start with these
            return None
        return next((name for name in self.dependencies if f"{name}-".startswith((f"{stem}-", f"lib{stem}-"))), None)


def header_values(text: str, name: str) -> list[str]:
    """The values of one header of a METADATA, PKG-INFO or WHEEL file."""
    headers = re.split(r"\r?\n\r?\n", text.lstrip("\ufeff\r\n"), maxsplit=1)[0]
    return [value.strip() for value in re.findall(rf"(?mi)^{name}:(.*(?:\n[ \t].*)*)", headers)]


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def read_metadata(text: str, platform: Platform, python: str | None) -> Metadata:
    """Requirements that belong to an extra, or to another platform or Python, are left out."""
    requirements = list(_requirements(text, platform, python))
    specifiers = [str(each.specifier) for each in requirements if normalised(each.name) == "torch"]
    torch = TorchRequirement(",".join(sorted(filter(None, specifiers)))) if specifiers else None
    return Metadata(torch, tuple(sorted({normalised(each.name) for each in requirements})))


def _requirements(text: str, platform: Platform, python: str | None) -> Iterator[Requirement]:
    lines = [line for line in header_values(text, "Requires-Dist") if len(line) <= MAX_REQUIREMENT_LENGTH]
    if not lines:
        return
    from packaging.requirements import Requirement

    system = platform.system_name
    environment = {
        "extra": "",
        "os_name": "nt" if system == "windows" else "posix",
        "sys_platform": _SYS_PLATFORMS.get(system, system),
        "platform_system": _SYSTEM_NAMES.get(system, system),
        "platform_machine": _MACHINES.get(system, {}).get(platform.processor, platform.processor),
        **({"python_version": python, "python_full_version": f"{python}.0"} if python else {}),
    }
    for line in lines:
        try:
            requirement = Requirement(" ".join(line.split()))
            applies = requirement.marker is None or requirement.marker.evaluate(environment)
        except (ValueError, KeyError, RecursionError):  # pip ignores or refuses such a line
            continue
        if applies:
            yield requirement
