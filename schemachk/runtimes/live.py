"""Describes an installed torch or ExecuTorch by running the probe beside it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from schemachk.domain.runtime import Runtime
from schemachk.errors import ProbeError
from schemachk.probe import describe_failure
from schemachk.probe.system import loaded_libraries
from schemachk.runtimes import releases
from schemachk.runtimes.exports import InstalledExports
from schemachk.runtimes.snapshot import Document, from_document
from schemachk.runtimes.system_versions import read_system_versions
from schemachk.worker import start_worker


def probe_torch(
    python: str | None, imports: Sequence[str] = (), libraries: Sequence[str] = (), with_export: bool = True
) -> Runtime:
    """The torch of `python` (None means this interpreter), in a fresh process. `with_export` adds some seconds."""
    with start_worker(python) as worker:
        document = worker.call("describe.torch_runtime", imports=imports, libraries=libraries)
        if with_export:
            document = _with_export_loader(document, worker.call("exported.export_loader"))
        return _runtime_with_symbols(document, worker.call("system.loaded_libraries"))


def probe_executorch(python: str | None, imports: Sequence[str] = (), libraries: Sequence[str] = ()) -> Runtime:
    """The ExecuTorch runtime behind the Python bindings that `python` has."""
    with start_worker(python) as worker:
        document = worker.call("edge.executorch_runtime", imports=imports, libraries=libraries)
        installed = releases.minor(worker.call("edge.installed_torch"))
    # The kernels were generated from the pinned release's schemas, and a newer torch may be installed beside them.
    pinned = document["executorch"]["torch"]
    if pinned != installed and f"torch@{pinned}" in releases.bundled_sources("torch"):
        known = releases.load_release("torch", pinned).operators.definitions
        names = (text.partition("(")[0] for text in document["schemas"])
        document["schemas"] = [
            known[name][0].text if name in known else text
            for name, text in zip(names, document["schemas"], strict=True)
        ]
    return from_document(document)


def probe_this_process() -> Runtime:
    """The torch of the calling process, with whatever operators it has loaded."""
    try:
        from schemachk.probe.describe import higher_order_operators, torch_runtime
    except (ImportError, OSError) as error:
        raise ProbeError(describe_failure(error)) from error
    document = torch_runtime()
    document = _with_export_loader(document, _export_loader_of(document["build"]["version"]))
    if export := document["export"]:
        document["export"] = {**export, "higher_order": sorted({*export["higher_order"], *higher_order_operators()})}
    return _runtime_with_symbols(document, loaded_libraries())


def _runtime_with_symbols(document: Document, system_libraries: Sequence[str]) -> Runtime:
    paths = document["library_paths"]
    exports = paths and InstalledExports(**paths)
    return replace(from_document(document), exports=exports, system_versions=read_system_versions(system_libraries))


def _export_loader_of(version: str) -> Document:
    """Trying the loader here would register operators in the caller, so use the bundled release or a child process.

    The loader is Python code, so every build of a release has the same one.
    """
    tables, release = releases.tables("torch"), version.partition("+")[0]
    if release in tables.releases and "export" in (bundled := tables.fields(release)):
        layouts = {format: versions for format, versions in bundled["loaders"].items() if format.startswith("export")}
        return {"loaders": layouts, "export": bundled["export"]}
    with start_worker() as worker:
        return dict(worker.call("exported.export_loader"))


def _with_export_loader(document: Document, export: Document) -> Document:
    return {**document, **export, "loaders": {**document["loaders"], **export["loaders"]}}
