"""Helpers for measurements that give a loader a tiny model and see whether it raises."""

from __future__ import annotations

import io
import logging
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Callable

_ALL_VERSIONS = range(32)


def succeeds(attempt: Callable[..., object], *arguments: object, **keywords: object) -> bool:
    try:
        attempt(*arguments, **keywords)
    except Exception:
        return False
    return True


def version_range(load: Callable[[int], object], tried: range = _ALL_VERSIONS) -> dict[str, int | None] | None:
    """The lowest and highest version that load, or None if none does. A bound that is not checked is None."""
    loaded = [version for version in tried if succeeds(load, version)]
    if not loaded:
        return None
    ends = {"lowest": loaded[0], "highest": loaded[-1]}
    return {end: None if version in (tried[0], tried[-1]) else version for end, version in ends.items()}


def version_ranges(load: Callable[..., object], usual: dict[str, int], near: bool = False) -> dict[str, Any] | None:
    """The range of each kind of version, tried while the other kinds keep their `usual` values.

    With `near`, only the usual version and its two neighbours are tried.
    """

    def measure(kind: str) -> dict[str, int | None] | None:
        tried = range(usual[kind] - 1, usual[kind] + 2) if near else _ALL_VERSIONS
        return version_range(lambda version: load(**{**usual, kind: version}), tried)

    ranges = {kind: measure(kind) for kind in usual}
    return ranges if all(ranges.values()) else None


def zipped(members: dict[str, Any], root: str = "m/") -> io.BytesIO:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(root + name, content)
    buffer.seek(0)
    return buffer


@contextmanager
def silenced() -> Iterator[None]:
    """Failures are expected here, and a client that describes itself should not see them logged."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)
