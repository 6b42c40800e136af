"""Loads SOURCEs as declarations. `lint` needs each schema as it was written, even an invalid or repeated one."""

from __future__ import annotations

from collections.abc import Sequence

from schemachk.config.settings import Settings
from schemachk.domain.operators import OperatorSet
from schemachk.files import read_text
from schemachk.loading.aten import aten_operators
from schemachk.loading.load import is_snapshot, load_unscanned, read_document
from schemachk.loading.source import CodeOnDisk, DocumentFile, GitSource, Source
from schemachk.loading.workspace import Workspace
from schemachk.location import Location
from schemachk.sources.scan_result import ScanResult
from schemachk.sources.schema_list import listed_schemas


def load_declarations(sources: Sequence[Source], settings: Settings) -> ScanResult:
    """The sources are read as one project, so a kernel in one of them can belong to a definition in another."""
    scan = ScanResult()
    with Workspace(settings, is_for_lint=True) as workspace:
        if on_disk := [source for source in sources if isinstance(source, CodeOnDisk)]:
            scan.add(workspace.scan(workspace.on_disk(on_disk)))
        for source in sources:
            if isinstance(source, GitSource):
                scan.add(workspace.scan(workspace.in_git(source)))
            elif isinstance(source, DocumentFile):
                _add_document(scan, source.label)
            elif not isinstance(source, CodeOnDisk):
                _add_operators(scan, load_unscanned(source).operators, source.label)
    if scan.bindings:
        known = aten_operators().keys() | {declaration.name for declaration in scan.declarations}
        for name, location in scan.bindings.items():
            if name not in known:
                scan.unresolved(location, f"no bundled release of torch has `{name}`", name)
    return scan


def _add_document(scan: ScanResult, path: str) -> None:
    text = read_text(path)
    if is_snapshot(text, path):
        _add_operators(scan, read_document(text, path).operators, path)
        return
    for written, location in listed_schemas(text, path):
        scan.define(None, written, location, "list")


def _add_operators(scan: ScanResult, operators: OperatorSet, label: str) -> None:
    for gap in operators.gaps:
        scan.unresolved(gap.location or Location(label), gap.reason)
    for operator in operators:
        scan.define(None, str(operator.schema), operator.location or Location(label), "list")
