"""Rules that check what a wheel says about itself against its libraries."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.release_numbers import minor, numeric_order
from schemachk.domain.symbol_versions import glibc_of_tag, is_newer_than_system
from schemachk.formats.extension.subjects import FailingReleases, LinkedCode, library_groups, wheel_requirements
from schemachk.rules.models.findings import Problem
from schemachk.text import listing, ranges

# The wheels of torch need glibc 2.17 up to this release, and 2.28 after it.
_LAST_TORCH_FOR_OLD_GLIBC = (2, 6)


@library_groups.rule("no-build-for-release", "error")
def no_build_for_release(group: LinkedCode) -> Iterator[Problem]:
    """A package has a build of its library for each of several releases of torch, and none for this one.

    It chooses the build when it is imported, and fails if there is none.

    Example:
        A wheel with the folders torch-2.8 and torch-2.9, on torch 2.10
    """
    builds = group.code.release_builds
    if builds.lacks_build:
        message = f"it has builds for torch {builds.span}, and none for this release"
        yield Problem(message, "use a release that it has a build for", fails_at="load")


@library_groups.rule("wheel-tag-too-old", "warning")
def wheel_tag_too_old(group: LinkedCode) -> Iterator[Problem]:
    """A wheel needs a newer glibc or libstdc++ than its manylinux tag promises.

    pip installs it on systems where it cannot load, so the verdict is unknown. Nothing is said if torch itself needs
    such a system, or if the runtime is live and its own libraries were checked.

    Example:
        A wheel tagged manylinux_2_28 whose library needs GLIBC_2.34
    """
    requirements, runtime = group.code.requirements, group.code.runtime
    tags = {glibc: tag for tag in requirements.platform_tags if (glibc := glibc_of_tag(tag))}
    if not tags or runtime.build is None or runtime.system_versions:
        return
    is_old_torch = _release_number(runtime.build.version) <= _LAST_TORCH_FOR_OLD_GLIBC
    oldest_system = max(min(tags), (2, 17) if is_old_torch else (2, 28))
    if too_new := [each for each in requirements.system_versions if is_newer_than_system(each, oldest_system)]:
        message = f"it needs {listing(too_new)}, and its tag {tags[min(tags)]} admits systems that are older"
        yield Problem(message, "build it in the manylinux image of that tag, or let auditwheel correct the tag")


def _release_number(version: str) -> tuple[int, ...]:
    release = minor(version)
    return numeric_order(release) if release.replace(".", "", 1).isdecimal() else ()


@wheel_requirements.rule("requirement-too-wide", "error")
def requirement_too_wide(wheel: FailingReleases) -> Iterator[Problem]:
    """A wheel's Requires-Dist admits releases of torch on which it cannot load.

    pip installs the two together, and the import fails. This is checked when `check` tries every bundled release.

    Example:
        A wheel that declares torch>=2.6, and links only on 2.10 and 2.11
    """
    if wheel.admitted:
        message = f"it declares `{wheel.requirement}`, and cannot load on {ranges(wheel.releases, wheel.admitted)}"
        linking = ranges(wheel.releases, wheel.linking)
        yield Problem(message, f"require only the releases on which it links: {linking}" if linking else "rebuild it")
