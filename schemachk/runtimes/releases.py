"""The releases that are bundled with schemachk. `scripts/add_release.py` measures them."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from schemachk.errors import InputError
from schemachk.inventory.runtime import Runtime
from schemachk.runtimes.snapshot import from_document
from schemachk.runtimes.tables import Tables
from schemachk.wording import listing

DATA = Path(__file__).parent / "data"


@cache
def tables(package: str) -> Tables:
    return Tables(DATA / package)


def minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def bundled_sources(package: str) -> list[str]:
    """Each release as a SOURCE, oldest first."""
    return [f"{package}@{minor(release)}" for release in tables(package).releases]


def load_release(package: str, version: str) -> Runtime:
    """`version` is a minor release, or the patch of it that was measured."""
    by_minor = {minor(release): release for release in tables(package).releases}
    measured = by_minor.get(minor(version))
    if measured is not None and version in (measured, minor(measured)):
        return _release(package, measured)
    advice = f"use {package}@path/to/python, or a file from `schemachk snapshot {package}@path/to/python`"
    if measured is not None:
        cause = f"{measured} is the patch that was measured; write {package}@{minor(measured)}, or {advice}"
    else:
        cause = f"those are {listing(by_minor)}; for another, {advice}"
    raise InputError(f"{package}@{version} is not a bundled release: {cause}")


@cache
def _release(package: str, release: str) -> Runtime:
    return from_document(tables(package).document(release))


def bundled_schemas() -> set[str]:
    """The text of every schema of every bundled torch. The tests parse them all, so they are known to be valid."""
    return {schema for _, _, schema in tables("torch").rows("schemas")}
