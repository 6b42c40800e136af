"""Reads each kind of SOURCE."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from schemachk.config.settings import Settings
from schemachk.domain.runtime import Runtime
from schemachk.errors import InputError
from schemachk.files import read_text, unpack_text
from schemachk.loading.source import (
    BundledRelease,
    CodeOnDisk,
    DocumentFile,
    LibraryFile,
    LiveRuntime,
    ScannedSource,
    Source,
    UnscannedSource,
)
from schemachk.location import Location
from schemachk.runtimes import releases
from schemachk.sources.trees import YAML

if TYPE_CHECKING:
    from schemachk.loading.workspace import Workspace
    from schemachk.sources.scan_result import ScanResult


class LoadedSource(NamedTuple):
    """What a SOURCE holds. `scan` is set if it was read from code."""

    runtime: Runtime
    scan: ScanResult | None = None


def load_together(sources: Sequence[Source], settings: Settings) -> list[LoadedSource]:
    """Reads several sources, and parses a file that they share only once. Any of them may have no operators."""
    unscanned = [source for source in sources if not isinstance(source, ScannedSource)]
    if len(unscanned) == len(sources):
        return [LoadedSource(load_unscanned(source)) for source in unscanned]
    from schemachk.loading.workspace import Workspace

    with Workspace(settings) as workspace:
        return [load_in(workspace, source) for source in sources]


def load_in(workspace: Workspace, source: Source) -> LoadedSource:
    if not isinstance(source, ScannedSource):
        return LoadedSource(load_unscanned(source))
    selection = workspace.on_disk([source]) if isinstance(source, CodeOnDisk) else workspace.in_git(source)
    if path := selection.document:
        return LoadedSource(read_document(unpack_text(selection.tree.read(path) or b"", path), path))
    scan = workspace.scan(selection)
    operators = scan.operator_set()
    # An `op:` entry of ExecuTorch is an operator if its file is the SOURCE. Within a project it is only a kernel.
    if source.label.endswith(YAML):
        from schemachk.loading.aten import with_aten_operators

        operators = with_aten_operators(operators, scan.bindings)
    return LoadedSource(Runtime.bare(operators), scan)


def load_unscanned(source: UnscannedSource) -> Runtime:
    match source:
        case BundledRelease():
            return releases.load_release(source.package, source.version)
        case LiveRuntime():
            return load_live(source, with_export=False)
        case LibraryFile():
            from schemachk.formats.extension.as_source import load_library

            return load_library(source.label)
        case DocumentFile():
            return read_document(read_text(source.label), source.label)


def load_live(
    source: LiveRuntime, imports: Sequence[str] = (), libraries: Sequence[str] = (), with_export: bool = True
) -> Runtime:
    """Without `with_export`, torch is not asked about `torch.export`, which saves seconds."""
    from schemachk.runtimes import live

    if source.package == "executorch":
        return live.probe_executorch(source.python, imports, libraries)
    return live.probe_torch(source.python, imports, libraries, with_export)


def read_document(text: str, path: str) -> Runtime:
    if is_snapshot(text, path):
        from schemachk.runtimes.snapshot import loads

        return loads(text, path)
    from schemachk.sources.schema_list import read_schema_list

    return Runtime.bare(read_schema_list(text, path, releases.bundled_schemas()))


def is_snapshot(text: str, path: str) -> bool:
    return path.endswith(".json") or text.lstrip().startswith("{")


def require_operators(runtime: Runtime, source: Source) -> Runtime:
    """A SOURCE with no operators is an error, since every check of it would pass."""
    if not runtime.operators:
        gaps = runtime.operators.gaps
        cause = f" that can be read; {gaps[0].location}: {gaps[0].reason}" if gaps else ""
        raise InputError(f"has no operators{cause}", Location(source.label))
    return runtime
