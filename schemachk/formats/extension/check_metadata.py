"""Checks what a wheel requires of torch against the releases on which it links."""

from __future__ import annotations

from collections.abc import Container, Sequence

from schemachk.domain.release_numbers import numeric_order
from schemachk.domain.requirements import Requirements
from schemachk.formats.extension.requirements import CompiledRequirements
from schemachk.formats.extension.subjects import FailingReleases

# The first release of torch that has wheels for each Python. pip cannot install an older one beside the wheel.
_FIRST_TORCH_FOR_PYTHON = {"3.12": "2.2", "3.13": "2.5", "3.14": "2.9"}


def failing_releases(wheel: Requirements, releases: Sequence[str], failing: Container[str]) -> FailingReleases | None:
    """Finds the `failing` releases that pip could install beside the wheel. None if it does not require torch."""
    if not isinstance(wheel, CompiledRequirements) or (requirement := wheel.metadata.torch) is None:
        return None
    first = numeric_order(_FIRST_TORCH_FOR_PYTHON.get(wheel.python or "", "0"))
    installable = (release for release in releases if numeric_order(release) >= first)
    admitted = [release for release in installable if release in failing and requirement.admits_minor(release)]
    linking = [release for release in releases if release not in failing]
    return FailingReleases(requirement, releases, admitted, linking)
