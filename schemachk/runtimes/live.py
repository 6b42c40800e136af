"""Runtimes that are asked directly."""

from __future__ import annotations

from collections.abc import Sequence

from schemachk.errors import ProbeError
from schemachk.inventory.runtime import Runtime
from schemachk.probe import describe_failure
from schemachk.runtimes.snapshot import from_document
from schemachk.worker import start_worker


def probe_interpreter(python: str | None, imports: Sequence[str] = (), libraries: Sequence[str] = ()) -> Runtime:
    """The torch of `python`, by default this interpreter, in a fresh process."""
    with start_worker(python) as worker:
        return from_document(worker.call("describe.torch_runtime", imports=imports, libraries=libraries))


def probe_this_process() -> Runtime:
    """The torch of the calling process, with whatever operators it has loaded."""
    try:
        from schemachk.probe.describe import torch_runtime
    except (ImportError, OSError) as error:
        raise ProbeError(describe_failure(error)) from error
    return from_document(torch_runtime())
