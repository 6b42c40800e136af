"""Rules about whether the symbols of compiled code can say anything about this runtime."""

from __future__ import annotations

import re
from collections.abc import Iterator

from schemachk.domain.platforms import Platform
from schemachk.formats.extension.requirements import CompiledRequirements
from schemachk.formats.extension.subjects import CompiledCode, code_from_other_releases, target_platforms
from schemachk.rules.models.findings import Problem
from schemachk.text import count

_NAME_A_BUILD = "give --runtime the wheel or the installed folder of the torch that it will run on"
_FOR_GPU = re.compile(r"_(cuda|hip|xpu)")


@target_platforms.rule("platform-differs", "warning")
def platform_differs(code: CompiledCode[CompiledRequirements]) -> Iterator[Problem]:
    """Compiled code is for another operating system or processor than the runtime was measured on.

    torch exports different symbols on each platform, so the verdict is unknown.

    Example:
        A library for an Intel Mac, against the bundled releases, which have only arm64 for macOS
    """
    platform, build = code.requirements.platform, code.runtime.build
    if platform is None or build is None:
        return
    if platform != Platform.parse(build.platform):
        yield Problem(f"it is for {platform}, and this runtime was measured on {build.platform}", _NAME_A_BUILD)
    elif code.runtime is not code.model.runtime and build.accelerator is None and _needs_gpu_build(code.requirements):
        # The user named a release and no build, and torch's own index has GPU builds that PyPI does not.
        message = f"it needs a GPU build of torch, and only the CPU build of this release is bundled for {platform}"
        yield Problem(message, _NAME_A_BUILD)


def _needs_gpu_build(requirements: CompiledRequirements) -> bool:
    needed = (name for library in requirements.libraries for name in library.needed)
    return any(requirements.system.torch_library.match(name) and _FOR_GPU.search(name) for name in needed)


@code_from_other_releases.rule("no-torch-imports", "warning")
def no_torch_imports(code: CompiledCode[CompiledRequirements]) -> Iterator[Problem]:
    """A library imports nothing from torch.

    It may use torch through Python or dlsym, or not at all. Its symbols do not say, so the verdict is unknown.

    Example:
        schemachk check libjpeg.so
    """
    if code.requirements.libraries and not code.requirements.torch_imports:
        message = "it imports nothing of torch, so its symbols say nothing of the releases that it works with"
        yield Problem(message, "try it on the runtime")


@code_from_other_releases.rule("unstable-abi", "warning")
def unstable_abi(code: CompiledCode[CompiledRequirements]) -> Iterator[Problem]:
    """A library links, and uses torch's C++ API.

    Enumerators and class layouts are compiled in, so on another release it can load and then misbehave. The verdict is
    unknown, shown as "links", unless --built-with or its wheel's pin names the runtime's own minor release.

    Example:
        A library built against torch 2.5, on 2.7, where its CPU kernel is registered under another dispatch key
    """
    requirements = code.requirements
    if unstable := requirements.unstable_imports:
        how_many = count(len(unstable), "import is", "imports are")
        names = requirements.system.symbols.listed(unstable)
        pinned = requirements.pinned_torch
        first_choice = f"use torch {pinned}, which its metadata pins" if pinned else "pass --built-with its release"
        fix = f"{first_choice}; or port it to the stable ABI, to run on later releases too"
        message = f"its symbols resolve, but {how_many} outside the stable C ABI: {names}"
        yield Problem(message, fix, unknown_as="links")
