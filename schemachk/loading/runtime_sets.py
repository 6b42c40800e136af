"""Expands a `--runtime` that names several: a range of bundled releases, or a folder of snapshots."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from schemachk.domain.release_numbers import minor, numeric_order
from schemachk.errors import InputError
from schemachk.files import read_text
from schemachk.loading.source import PACKAGES
from schemachk.runtimes import releases
from schemachk.sources.trees import CPP, PYTHON

_RANGE = re.compile(rf"({'|'.join(PACKAGES)})@(\d+\.\d+(?:\.\d+)?)?\.\.(\d+\.\d+(?:\.\d+)?)?(\+[\w-]+)?")
_SNAPSHOT_SUFFIXES = (".json", ".json.gz")


class RuntimeSet(NamedTuple):
    """One SOURCE for each runtime. `skipped` gives the reason for each entry of a folder that is not among them."""

    sources: list[str]
    skipped: dict[str, str]


def runtime_set(text: str) -> RuntimeSet | None:
    """None for a SOURCE of one runtime."""
    if os.path.isdir(text):
        return _snapshots_in(text)
    ends = None if os.path.exists(text) else _RANGE.fullmatch(text)
    if ends is None or not (ends[2] or ends[3]):  # `torch@..` is a folder
        return None
    package, first, last, platform = ends.groups(default="")
    bundled = releases.minors(package)
    for end in filter(None, (first, last)):
        if minor(end) not in bundled:
            raise InputError(f"`{text}`: {end} is not a bundled release; those are {bundled[0]} to {bundled[-1]}")
    low, high = numeric_order(minor(first or bundled[0])), numeric_order(minor(last or bundled[-1]))
    if low > high:
        raise InputError(f"`{text}` is empty; write the older release first: `{package}@{last}..{first}{platform}`")
    return RuntimeSet([f"{package}@{each}{platform}" for each in bundled if low <= numeric_order(each) <= high], {})


def _snapshots_in(folder: str) -> RuntimeSet | None:
    """A folder with source code in it is one runtime, with the operators that the code declares."""
    if any(name.endswith((*CPP, *PYTHON)) for _, _, names in os.walk(folder) for name in names):
        return None
    try:
        names = sorted((name for name in os.listdir(folder) if not name.startswith(".")), key=_natural_order)
    except OSError:
        return None
    paths = [os.path.join(folder, name) for name in names]
    snapshots = [path for path in paths if path.lower().endswith(_SNAPSHOT_SUFFIXES) and not _is_special(path)]
    if not any(re.search(r'"kind"\s*:\s*"snapshot"', read_text(path)) for path in snapshots):
        return None
    reason = "is not a .json snapshot; name it with --runtime to check against it"
    return RuntimeSet(snapshots, {path: reason for path in paths if path not in snapshots})


def _is_special(path: str) -> bool:
    """A folder, or a pipe, which could wait for ever when it is opened. A broken link is a missing snapshot."""
    return os.path.exists(path) and not os.path.isfile(path)


def _natural_order(name: str) -> list[str]:
    """Puts `app-9` before `app-10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
