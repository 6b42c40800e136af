"""NVIDIA's GPU architectures, and which GPUs run the code that is compiled for each."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from schemachk.errors import InputError

Support = Literal["yes", "unsure", "no"]

_TARGET = re.compile(r"(sm|compute)_([0-9]{2,3})([af]?)")
_GPU = re.compile(r"(?:sm_?)?([1-9][0-9]?)\.?([0-9])[af]?")
# NVIDIA does not promise that machine code runs across its embedded (Jetson) GPUs, or between them and the others.
_EMBEDDED = {32, 53, 62, 72, 87, 101, 110}
_RENUMBERED = {101: 110}  # CUDA 13 gave Thor a new number


class Target(NamedTuple):
    """What nvcc compiled code for: machine code such as `sm_86`, or PTX such as `compute_86`.

    `suffix` is `a` for code that is specific to one architecture, or `f` for code that is specific to its family.
    """

    number: int
    suffix: str = ""
    is_ptx: bool = False

    def __str__(self) -> str:
        return f"{'compute' if self.is_ptx else 'sm'}_{self.number}{self.suffix}"

    def runs_on(self, gpu: int) -> Support:
        """`gpu` is a compute capability, such as 120 for 12.0."""
        if self.number == gpu or (self.is_ptx and not self.suffix and self.number < gpu):
            return "yes"
        if _RENUMBERED.get(self.number, self.number) == _RENUMBERED.get(gpu, gpu):
            return "unsure"
        if self.suffix == "a" or self.number > gpu or self.number // 10 != gpu // 10:
            return "no"
        return "unsure" if {self.number, gpu} & _EMBEDDED else "yes"


class GpuCode(NamedTuple):
    """The GPU code of one library. nvcc compiles each source file for a set of targets, and the sets can differ.

    `groups` holds each distinct set, with the number of source files that have it. `is_complete` is false if some GPU
    code could not be read.
    """

    groups: tuple[tuple[frozenset[Target], int], ...] = ()
    is_complete: bool = True

    def __bool__(self) -> bool:
        return bool(self.groups) or not self.is_complete

    @property
    def targets(self) -> list[Target]:
        return in_order({target for targets, _ in self.groups for target in targets})

    def files(self, gpu: int, support: Support) -> int:
        """How many source files have that support for the GPU."""
        return sum(files for targets, files in self.groups if support_for(gpu, targets) == support)


NO_GPU_CODE = GpuCode()


def support_for(gpu: int, targets: Iterable[Target]) -> Support:
    """The driver takes the best of the targets."""
    answers = {target.runs_on(gpu) for target in targets}
    if "yes" in answers:
        return "yes"
    return "unsure" if "unsure" in answers else "no"


def in_order(targets: Iterable[Target]) -> list[Target]:
    """Machine code first, as `torch.cuda.get_arch_list()` has it."""
    return sorted(targets, key=lambda target: (target.is_ptx, target))


def parse_targets(text: str) -> list[Target]:
    """Reads a list such as `sm_80 sm_90a compute_90`."""
    return [Target(int(number), suffix, kind == "compute") for kind, number, suffix in _TARGET.findall(text)]


def parse_gpu(text: str) -> int:
    """The compute capability of a GPU that the user names as `sm_120`, or as `12.0`, which `nvidia-smi` prints."""
    found = _GPU.fullmatch(text.strip().lower())
    if found is None or int(found[1]) < 2:
        advice = "write it as sm_120 or 12.0; `nvidia-smi --query-gpu=compute_cap --format=csv` prints yours"
        raise InputError(f"`{text}` is not a GPU architecture; {advice}")
    return int(found[1] + found[2])


def capability(gpu: int) -> str:
    """`12.0` for 120, as `TORCH_CUDA_ARCH_LIST` takes it."""
    return f"{gpu // 10}.{gpu % 10}"
