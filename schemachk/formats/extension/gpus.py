"""Checks that libraries, and torch itself, have code for the GPUs that the user names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from schemachk.domain.gpus import GpuCode, Target, parse_targets
from schemachk.domain.runtime import Build
from schemachk.results.check import ModelFinding
from schemachk.rules.models.findings import CheckRules

_RULES = "schemachk.formats.extension.rules"


class LibrariesOnGpu(NamedTuple):
    """The GPU code of libraries that ship together, by the name that messages use, and one GPU."""

    libraries: Mapping[str, GpuCode]
    gpu: int


libraries_on_gpus = CheckRules[LibrariesOnGpu](_RULES)


class TorchOnGpu(NamedTuple):
    """A build of torch and one GPU. `targets` is empty if the build does not say what it was compiled for."""

    build: Build | None
    targets: Sequence[Target]
    gpu: int


torch_on_gpus = CheckRules[TorchOnGpu](_RULES)


def check_gpu_code(libraries: Mapping[str, GpuCode], gpus: Sequence[int]) -> Iterator[ModelFinding]:
    with_gpu_code = {name: code for name, code in libraries.items() if code}
    for gpu in dict.fromkeys(gpus):
        yield from libraries_on_gpus.check(LibrariesOnGpu(with_gpu_code, gpu))


def check_torch_gpus(build: Build | None, targets: str | None, gpus: Sequence[int]) -> Iterator[ModelFinding]:
    """`targets` is `Exports.gpu_targets`."""
    for gpu in dict.fromkeys(gpus):
        yield from torch_on_gpus.check(TorchOnGpu(build, parse_targets(targets or ""), gpu))
