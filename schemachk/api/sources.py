"""Decides what a SOURCE means."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from schemachk.api.runtimes import is_runtime, load_runtime
from schemachk.config.settings import NO_SETTINGS, Settings
from schemachk.domain.operators import BlindSpot, Gap, Operator, OperatorSet, printed_operator
from schemachk.domain.runtime import Runtime
from schemachk.errors import InputError
from schemachk.files import errors_naming, read_text, unpack_text
from schemachk.location import Location
from schemachk.runtimes import releases, snapshot
from schemachk.sources.schema_list import read_schema_list
from schemachk.sources.trees import CODE, YAML

if TYPE_CHECKING:
    from schemachk.api.projects import Selection, Workspace
    from schemachk.sources.scan_result import ScanResult

Source = str | os.PathLike[str]


class Loaded(NamedTuple):
    """`found` is there for a SOURCE that was scanned."""

    runtime: Runtime
    found: ScanResult | None = None


def load_source(
    source: Source, imports: Sequence[str] = (), libraries: Sequence[str] = (), settings: Settings = NO_SETTINGS
) -> Runtime:
    """Read any SOURCE. One with no operators is an error, since every check of it would pass."""
    name = os.fspath(source)
    if is_runtime(name):
        return load_runtime(name, imports, libraries, with_export=False)
    if imports or libraries:
        raise InputError(f"--import and --library need a live torch, such as torch@installed, not {name}")
    return require_operators(load_sources([name], settings)[0].runtime, name)


def load_sources(names: Sequence[str], settings: Settings) -> list[Loaded]:
    """Read several at once, which parses each file that they share only once. Any of them may be empty."""
    if not any(map(is_scanned, names)):
        return [Loaded(load_unscanned(name)) for name in names]
    from schemachk.api.projects import Workspace

    with Workspace(settings) as workspace:
        return [load_in(workspace, name) for name in names]


def is_scanned(name: str) -> bool:
    return is_in_git(name) or os.path.isdir(name) or (name.endswith(CODE) and not is_runtime(name))


def is_in_git(name: str) -> bool:
    return name.startswith("git:") and not os.path.exists(name)


def load_in(workspace: Workspace, name: str, head: str = "HEAD") -> Loaded:
    if not is_scanned(name):
        return Loaded(load_unscanned(name))
    selection = workspace.in_git(name, head) if is_in_git(name) else workspace.on_disk([name])
    if path := selection.document:
        return Loaded(_read_document(unpack_text(selection.tree.read(path) or b"", path), path))
    return load_selection(workspace, selection, is_one_yaml=name.endswith(YAML))


def load_selection(workspace: Workspace, selection: Selection, is_one_yaml: bool = False) -> Loaded:
    """An `op:` entry of ExecuTorch is an operator of its own file, but only a kernel within a whole project."""
    found = workspace.scan(selection)
    operators = found.operator_set()
    return Loaded(Runtime.bare(with_aten_operators(operators, found.bindings) if is_one_yaml else operators), found)


def with_aten_operators(operators: OperatorSet, places: dict[str, Location]) -> OperatorSet:
    """Adds each of these names, with its schema in the newest release that has it."""
    if not places:
        return operators
    known = aten_operators()
    added = {name: (known[name]._replace(location=place),) for name, place in places.items() if name in known}
    unknown = {
        Gap(place, f"no bundled release of torch has `{name}`"): BlindSpot(name)
        for name, place in places.items()
        if name not in known and name not in operators
    }
    spots = {**operators.blind_spots, **unknown}
    return replace(
        operators, definitions=added | dict(operators.definitions), gaps=(*operators.gaps, *unknown), blind_spots=spots
    )


def aten_operators() -> dict[str, Operator]:
    tables = releases.tables("torch")
    age = {release: index for index, release in enumerate(tables.releases)}
    rows = sorted(tables.rows("schemas"), key=lambda row: age[row[0]])
    return {operator.name: operator for operator in (printed_operator(text) for _, _, text in rows)}


def require_operators(runtime: Runtime, name: str) -> Runtime:
    if not runtime.operators:
        gaps = runtime.operators.gaps
        cause = f" that can be read; {gaps[0].location}: {gaps[0].reason}" if gaps else ""
        raise InputError(f"has no operators{cause}", Location(name))
    return runtime


def load_unscanned(name: str) -> Runtime:
    return load_runtime(name, with_export=False) if is_runtime(name) else _load_file(name)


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
    return _read_document(read_text(path), path)


def _read_document(text: str, path: str) -> Runtime:
    if is_snapshot(text, path):
        return snapshot.loads(text, path)
    return Runtime.bare(read_schema_list(text, path, releases.bundled_schemas()))


def is_snapshot(text: str, path: str) -> bool:
    return path.endswith(".json") or text.lstrip().startswith("{")
