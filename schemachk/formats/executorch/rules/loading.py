"""Rules about whether the runtime loads an ExecuTorch program and starts its backends."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.formats.executorch.requirements import XNNPACK, ExecuTorchRequirements
from schemachk.formats.executorch.subjects import EXPORT_AGAIN, RUN_ONCE, NeededDelegate, needed_delegates, programs
from schemachk.rules.models.findings import Problem
from schemachk.rules.models.loading import version_problems
from schemachk.rules.models.subjects import ModelOnRuntime
from schemachk.text import listing

_USE_REAL_RUNTIME = "check against the real runtime: `--runtime executorch@path/to/python`"
_NAME_THE_RELEASE = "name its release with --runtime, and its library, AAR or APK with --only"


@programs.rule("program-version", "error")
def program_version(model: ModelOnRuntime[ExecuTorchRequirements]) -> Iterator[Problem]:
    """The ExecuTorch program's version is not one that the runtime loads.

    The version is the two digits of the file's identifier. It is refused at load.

    Example:
        A file marked ET13, on a runtime that loads ET12
    """
    return version_problems(model, "program")


@needed_delegates.rule("missing-delegate", "error")
def missing_delegate(delegate: NeededDelegate) -> Iterator[Problem]:
    """The ExecuTorch program is delegated to a backend that the runtime lacks or cannot start.

    Each method that has the delegate fails to load, with error 0x20. So does one whose XNNPACK graph has a kind of
    node that the runtime's backend is too old to know, with 0x11.

    Example:
        A program lowered with CoreMLPartitioner, on a runtime that has only XnnpackBackend
    """
    name, method, registry = delegate
    if registry.backends is None:
        return
    if name not in registry.backends:
        available = listing(backend for backend, is_available in registry.backends.items() if is_available)
        message = f"the backend {name} is not registered; this runtime has {available or 'none'}"
        fix = "build the runtime with that backend, or export the model without its partitioner"
    elif not registry.backends[name]:
        message = f"the backend {name} is registered, but is not available"
        fix = "install what that backend needs, or export the model without its partitioner"
    elif name == XNNPACK and registry.xnnpack_nodes is not None and method.xnnpack_nodes > registry.xnnpack_nodes:
        known = f"this runtime's backend knows only 1 to {registry.xnnpack_nodes}"
        message = f"its XNNPACK graph has a node of kind {method.xnnpack_nodes}, and {known}"
        fix = f"{EXPORT_AGAIN}, or use a newer runtime"
    else:
        return
    yield Problem(message, fix, method=method.name, fails_at="load")


@needed_delegates.rule("delegate-unknown", "warning")
def delegate_unknown(delegate: NeededDelegate) -> Iterator[Problem]:
    """The ExecuTorch program has a delegate, and the runtime does not list its backends.

    Kernel YAML does not. A live runtime, or a snapshot of one, does.

    Example:
        A program lowered to XNNPACK, checked with --runtime functions.yaml
    """
    name, method, registry = delegate
    if registry.backends is None:
        message = f"this runtime does not say whether it has the backend {name}"
        yield Problem(message, _USE_REAL_RUNTIME, method=method.name)
    elif name == XNNPACK and registry.backends.get(name) and registry.xnnpack_nodes is None:
        yield Problem("this runtime does not say which XNNPACK nodes it knows", _NAME_THE_RELEASE, method=method.name)


@needed_delegates.rule("delegate-unchecked", "info")
def delegate_unchecked(delegate: NeededDelegate) -> Iterator[Problem]:
    """What a backend compiled into an ExecuTorch program was not checked.

    Its format is the backend's own. This is a note, and does not change the verdict.

    Example:
        A program lowered with QnnPartitioner, on a runtime that has QnnBackend
    """
    name, method, registry = delegate
    if not registry.backends or not registry.backends.get(name):
        return
    if name != XNNPACK:
        yield Problem(f"part of the model is compiled for {name}, and that was not checked", RUN_ONCE)
    elif registry.xnnpack_nodes is not None and method.xnnpack_nodes <= registry.xnnpack_nodes:
        message = f"part of the model is compiled for {name}, and only the kinds of its nodes were checked"
        yield Problem(message, RUN_ONCE)
