"""The releases that are bundled with schemachk. `scripts/add_release.py` measures them."""

from __future__ import annotations

import os
from functools import cache

from schemachk.domain.release_numbers import minor as minor
from schemachk.domain.runtime import Runtime
from schemachk.errors import InputError
from schemachk.runtimes.tables import Tables
from schemachk.text import listing

DATA = os.path.join(os.path.dirname(__file__), "data")


@cache
def tables(package: str) -> Tables:
    return Tables(os.path.join(DATA, package))


def minors(package: str) -> list[str]:
    """The bundled minor releases, oldest first."""
    return [minor(release) for release in tables(package).releases]


def bundled_sources(package: str) -> list[str]:
    """Each release as a SOURCE, oldest first."""
    return [f"{package}@{version}" for version in minors(package)]


def measured_patch(package: str, version: str) -> str | None:
    """The bundled release that has the same minor number as `version`, if there is one."""
    return next((release for release in tables(package).releases if minor(release) == minor(version)), None)


def load_release(package: str, version: str) -> Runtime:
    """`version` is a minor release, or the patch of it that was measured. For torch, `+macos-arm64` may follow."""
    number, plus, platform = version.partition("+") if package == "torch" else (version, "", "")
    measured = measured_patch(package, number)
    if measured is not None and number in (measured, minor(measured)):
        from schemachk.runtimes.release_runtime import release_runtime

        return release_runtime(tables(package), package, measured, platform if plus else None)
    advice = f"use {package}@path/to/python, or a file from `schemachk snapshot {package}@path/to/python`"
    if measured is not None:
        cause = f"{measured} is the patch that was measured; write {package}@{minor(measured)}, or {advice}"
    else:
        cause = f"those are {listing(minors(package))}; for another, {advice}"
    raise InputError(f"{package}@{version} is not a bundled release: {cause}")


@cache
def bundled_schemas() -> set[str]:
    """The text of every schema of every bundled torch. The tests parse them all, so they are known to be valid."""
    return tables("torch").all_facts("schemas")
