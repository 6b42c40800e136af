"""Rules about whether there is code for the GPU that `--gpu` names."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from schemachk.domain.gpus import GpuCode, Target, capability, in_order, support_for
from schemachk.domain.outside_libraries import CUDA_TOOLKIT, outside_library
from schemachk.formats.extension.gpus import LibrariesOnGpu, TorchOnGpu, libraries_on_gpus, torch_on_gpus
from schemachk.rules.models.findings import TAKE_SNAPSHOT, Problem, shortened
from schemachk.text import listing

_TRY_IT = "try it on that GPU"
_NOT_PROMISED = "NVIDIA does not promise that it runs on"


@libraries_on_gpus.rule("gpu-unsupported", "error")
def gpu_unsupported(subject: LibrariesOnGpu) -> Iterator[Problem]:
    """A library, or torch itself, has no code for the GPU that --gpu names.

    It loads, and a kernel then fails with "no kernel image is available for execution on the device". Machine code
    (sm_80) runs on later GPUs of the same major version. PTX (compute_80) is compiled by the driver for any later GPU.

    If only some kernels lack the code, the library may avoid them on that GPU, so the verdict is unknown.

    Example:
        A library built with TORCH_CUDA_ARCH_LIST="8.0 9.0", checked with --gpu sm_120
    """
    gpu = subject.gpu
    fix = f"use a build for it, or rebuild with {capability(gpu)} in TORCH_CUDA_ARCH_LIST"
    # A copy of one of NVIDIA's libraries chooses its own kernels for each GPU, and cannot stand in for the package's.
    libraries = {
        name: code for name, code in subject.libraries.items() if not _is_nvidias(name) or _certainly_fails(code, gpu)
    }
    # The libraries of one package are often alternatives, each for other GPUs.
    nothing_runs = all(_certainly_fails(code, gpu) for code in libraries.values())
    for name, code in libraries.items():
        failing, total = code.files(gpu, "no"), sum(files for _, files in code.groups)
        if _certainly_fails(code, gpu):
            message = f"{name} has no code for sm_{gpu}: it was compiled for {_listed(code.targets)}"
            if nothing_runs:
                yield Problem(message, fix, fails_at="call")
            else:
                yield Problem(f"{message}; the package may use another of its libraries", _TRY_IT, is_certain=False)
        elif failing:
            lacking = {each for group, _ in code.groups if support_for(gpu, group) == "no" for each in group}
            part = f"{failing:,} of its {total:,} CUDA source files"
            message = f"{name} has no code for sm_{gpu} in {part}, which were compiled for {_listed(lacking)}"
            yield Problem(message, _TRY_IT, is_certain=False)
        elif code.files(gpu, "unsure"):
            message = f"{name} was compiled for {_listed(code.targets)}, and {_NOT_PROMISED} sm_{gpu}"
            yield Problem(message, fix, is_certain=False)


@torch_on_gpus.also(gpu_unsupported)
def _torch_has_no_code(subject: TorchOnGpu) -> Iterator[Problem]:
    if not subject.targets:
        return
    gpu, targets = subject.gpu, _listed(subject.targets)
    support = support_for(gpu, subject.targets)
    age = "a newer" if gpu > max(target.number for target in subject.targets) else "another"
    fix = f"use a build of torch for {age} version of CUDA"
    if support == "no":
        yield Problem(f"this torch has no code for sm_{gpu}: it was compiled for {targets}", fix, fails_at="call")
    elif support == "unsure":
        yield Problem(f"this torch was compiled for {targets}, and {_NOT_PROMISED} sm_{gpu}", fix, is_certain=False)


@libraries_on_gpus.rule("gpu-unchecked", "warning")
def gpu_unchecked(subject: LibrariesOnGpu) -> Iterator[Problem]:
    """--gpu names a GPU, and the architectures of some GPU code could not be read.

    The verdict is unknown.

    Example:
        A CUDA model compiled by AOTInductor, whose kernels are separate files
    """
    for name, code in subject.libraries.items():
        if not code.is_complete:
            yield Problem(f"{name} has GPU code whose architectures could not be read", _TRY_IT)


@torch_on_gpus.also(gpu_unchecked)
def _torch_does_not_say(subject: TorchOnGpu) -> Iterator[Problem]:
    if not subject.targets and (subject.build is None or _is_for_cuda(subject.build.accelerator)):
        yield Problem("this runtime does not say which GPUs its torch was compiled for", TAKE_SNAPSHOT)


@torch_on_gpus.rule("gpu-unused", "info")
def gpu_unused(subject: TorchOnGpu) -> Iterator[Problem]:
    """--gpu names a GPU, and this build of torch does not use CUDA.

    What works on the CPU still works. This is a note, and does not change the verdict.

    Example:
        --gpu sm_120, with a CPU build of torch
    """
    if subject.build and not _is_for_cuda(subject.build.accelerator):
        message = f"this build of torch ({subject.build.accelerator or 'CPU only'}) cannot use an NVIDIA GPU"
        yield Problem(message, "to use the GPU, install a CUDA build of torch")


def _certainly_fails(code: GpuCode, gpu: int) -> bool:
    return code.is_complete and support_for(gpu, code.targets) == "no"


def _is_nvidias(name: str) -> bool:
    return outside_library(name.rpartition("/")[2]) is CUDA_TOOLKIT


def _is_for_cuda(accelerator: str | None) -> bool:
    return accelerator is not None and accelerator.startswith("CUDA")


def _listed(targets: Iterable[Target]) -> str:
    return shortened(listing(map(str, in_order(targets))))
