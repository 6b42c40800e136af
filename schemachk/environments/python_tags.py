"""The version of Python in the name of an extension module, such as `_C.cpython-311-x86_64-linux-gnu.so`."""

from __future__ import annotations

import re
from collections.abc import Iterable

_TAG = re.compile(r"\.(?:cpython-|cp)3([0-9]+)[a-z]*-[^/\\]*\Z")


def python_of_module(path: str) -> str | None:
    found = _TAG.search(path)
    return f"3.{found[1]}" if found else None


def module_of(path: str) -> str:
    """The path without its tag and suffix."""
    return re.sub(r"\.[^/\\]*\Z", "", path)


def modules_for_other_pythons(paths: Iterable[str], python: str | None) -> dict[str, str]:
    """The version of each module that this Python does not import."""
    versions = {path: python_of_module(path) for path in paths}
    return {path: version for path, version in versions.items() if python and version and version != python}
