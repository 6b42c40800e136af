"""Reads which symbol versions the system libraries of a live runtime define."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from schemachk.containers.shared_library import open_shared_library
from schemachk.errors import InputError


def read_system_versions(paths: Iterable[str]) -> dict[str, tuple[str, ...]] | None:
    """For `Runtime.system_versions`. A library with no versions, such as musl's, satisfies any, so it is left out."""
    versions = {}
    for path in paths:
        with suppress(InputError), open_shared_library(path) as library:
            if library.name and library.defined_versions:
                versions[library.name] = tuple(sorted(library.defined_versions))
    return versions or None
