"""Rules about whether a runtime, and the machine that it runs on, can load an AOTInductor model."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.formats.aoti.subjects import COMPILE_AGAIN, AotiModel, aoti_models
from schemachk.rules.models.findings import Problem
from schemachk.rules.models.loading import TOOLKITS
from schemachk.text import ranges


@aoti_models.rule("package-layout", "error")
def package_layout(model: AotiModel) -> Iterator[Problem]:
    """The runtime cannot load an AOTInductor package with this layout.

    Its loader does not find the compiled library, or it has no package loader at all.

    Example:
        A package from torch 2.13, whose members are inside one folder, on torch 2.7
    """
    # If part of the package could not be read, its layout proves nothing.
    if model.loads_on(model.build.version) is False and not model.requirements.gaps:
        message = "this runtime cannot load a package of this layout"
        if working := {minor for minor in model.history.minors if model.loads_on(minor)}:
            message += f"; {ranges(model.history.minors, working)} can"
        yield Problem(message, COMPILE_AGAIN, fails_at="load")


@aoti_models.rule("hardware-unchecked", "info")
def hardware_unchecked(model: AotiModel) -> Iterator[Problem]:
    """An AOTInductor model was compiled for one instruction set or one kind of GPU.

    A runtime's description says nothing about the machine. This is a note, and does not change the verdict.

    Example:
        A package compiled for AVX512, which stops with "illegal instruction" on a processor that has only AVX2
    """
    device, instruction_set = model.requirements.device, model.requirements.instruction_set
    fix = "run it on hardware of that kind"
    if device == "cpu" and instruction_set:
        yield Problem(f"it was compiled for a processor with {instruction_set}", fix)
    elif (model.build.accelerator or "").startswith(TOOLKITS.get(device, ())):
        yield Problem(f"it was compiled for one kind of {device} GPU", fix)
