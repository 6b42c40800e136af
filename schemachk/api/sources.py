"""Decides what a SOURCE means."""

from __future__ import annotations

import os
from collections.abc import Sequence

from schemachk.api.runtimes import is_runtime, load_runtime
from schemachk.config.settings import NO_SETTINGS, Settings
from schemachk.errors import InputError
from schemachk.files import errors_naming, read_text
from schemachk.inventory.runtime import Runtime
from schemachk.location import Location
from schemachk.runtimes import releases, snapshot
from schemachk.sources.text import read_schema_list

Source = str | os.PathLike[str]


def load_source(
    source: Source, imports: Sequence[str] = (), libraries: Sequence[str] = (), settings: Settings = NO_SETTINGS
) -> Runtime:
    """Read any SOURCE. One with no operators is an error, since every check of it would pass."""
    name = os.fspath(source)
    if is_runtime(name):
        return load_runtime(name, imports, libraries, with_export=False)
    if imports or libraries:
        raise InputError(f"--import and --library need a live torch, such as torch@installed, not {name}")
    runtime = _load_file(name)
    if not runtime.operators:
        raise InputError("has no operators", Location(name))
    return runtime


def load_addition(source: Source, settings: Settings = NO_SETTINGS) -> Runtime:
    """A SOURCE that adds to a runtime. A library may add nothing but symbols."""
    name = os.fspath(source)
    return _load_file(name) if is_library(name) else load_source(source, settings=settings)


def is_library(path: str) -> bool:
    if not os.path.isfile(path):  # a pipe can be read only once
        return False
    with errors_naming(path), open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def _load_file(path: str) -> Runtime:
    if is_library(path):
        from schemachk.api.binaries import load_library

        return load_library(path)
    text = read_text(path)
    if path.endswith(".json") or text.lstrip().startswith("{"):
        return snapshot.loads(text, path)
    return Runtime.bare(read_schema_list(text, path, releases.bundled_schemas()))
