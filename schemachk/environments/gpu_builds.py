"""Tells from the libraries that were not found whether a package is for a kind of GPU that torch was not built for."""

from __future__ import annotations

from collections.abc import Iterable

from schemachk.domain.outside_libraries import outside_library
from schemachk.domain.platforms import OperatingSystem
from schemachk.domain.runtime import Build

# By the word that torch's own libraries have in their names.
_TOOLKITS = {"cuda": "CUDA", "hip": "ROCm", "xpu": "XPU"}


def lacking_toolkit(not_found: Iterable[str], system: OperatingSystem, build: Build) -> str | None:
    """`CUDA`, `ROCm` or `XPU`, if the libraries belong to it and torch is not a build for it."""
    for name in not_found:
        family = outside_library(name)
        for word, toolkit in _TOOLKITS.items():
            belongs = word in name if system.torch_library.match(name) else family and family.title == toolkit
            if belongs and not (build.accelerator or "").startswith(toolkit):
                return toolkit
    return None
