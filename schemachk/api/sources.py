"""Loads one SOURCE for each of its uses: as a set of operators, as a runtime, or as an addition to a runtime."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from schemachk.config.settings import NO_SETTINGS, Settings
from schemachk.domain.runtime import Runtime
from schemachk.errors import InputError
from schemachk.loading.builds import load_build
from schemachk.loading.load import load_live, load_together, load_unscanned, require_operators
from schemachk.loading.parse import parse_source
from schemachk.loading.source import BundledRelease, LibraryFile, LiveRuntime, Source

SourceText = str | os.PathLike[str]


def load_source(text: SourceText, settings: Settings = NO_SETTINGS) -> Runtime:
    """The operators of any SOURCE."""
    source = parse_source(text)
    return _load_torch_files(source) or _load_operators(source, settings)


def load_runtime(
    text: SourceText,
    imports: Sequence[str] = (),
    libraries: Sequence[str] = (),
    settings: Settings = NO_SETTINGS,
    with_export: bool = True,
) -> Runtime:
    """A SOURCE as something that models run on, which is more than its operators."""
    source = parse_source(text)
    if isinstance(source, LiveRuntime):
        return load_live(source, imports, libraries, with_export)
    if imports or libraries:
        package = source.package if isinstance(source, BundledRelease) else "torch"
        example = f"such as {package}@installed, not {source.label}"
        raise InputError(f"--import and --library need a live {package}, {example}")
    return _load_torch_files(source) or _load_build_or_operators(source, settings)


def with_measured_kernels(
    runtime: Runtime, text: SourceText, on_progress: Callable[[int, int], None] | None = None
) -> Runtime:
    """`runtime`, which was loaded from `text`, with what each of its kernels does in the trial calls."""
    source, build = parse_source(text), runtime.build
    if not isinstance(source, LiveRuntime) or source.package != "executorch" or build is None:
        raise InputError(f"--measure-kernels needs a live ExecuTorch, such as executorch@installed, not {source.label}")
    from schemachk.runtimes.kernel_trials import measure_kernels

    tables = measure_kernels(source.python, runtime.operators, build.imports, build.libraries, on_progress)
    return replace(runtime, measured_kernels=tables)


def load_addition(text: SourceText, settings: Settings = NO_SETTINGS) -> Runtime:
    """A SOURCE that `--with` adds to a runtime. A library may add only symbols, and no operator."""
    source = parse_source(text)
    if isinstance(source, LibraryFile):
        return load_unscanned(source)
    return _load_build_or_operators(source, settings)


def _load_build_or_operators(source: Source, settings: Settings) -> Runtime:
    build = load_build(source)
    if build is None:
        return _load_operators(source, settings)
    # A build that delegates everything has no kernels.
    return build if build.executorch else require_operators(build, source)


def _load_torch_files(source: Source) -> Runtime | None:
    """A torch wheel or an installed torch folder. As a runtime it is that build, which is read and not run."""
    if not (os.path.isdir(source.label) or (source.label.lower().endswith(".whl") and os.path.isfile(source.label))):
        return None
    from schemachk.runtimes.torch_files import load_torch_files

    return load_torch_files(source.label)


def _load_operators(source: Source, settings: Settings) -> Runtime:
    (loaded,) = load_together([source], settings)
    return require_operators(loaded.runtime, source)
