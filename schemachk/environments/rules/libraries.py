"""Rules about needed libraries that the linker does not find, or cannot use."""

from __future__ import annotations

import os
from collections.abc import Iterator

from schemachk.domain.outside_libraries import (
    CUDA_TOOLKIT,
    NVIDIA_DRIVER,
    Supplier,
    cuda_major_of_build,
    cuda_major_of_library,
    outside_library,
)
from schemachk.domain.symbol_versions import newest_versions
from schemachk.environments.gpu_builds import lacking_toolkit
from schemachk.environments.process import Attempt
from schemachk.environments.subjects import PACKAGE, TriedPackage, Trouble, tried_packages
from schemachk.formats.extension.rules import linking, other_libraries
from schemachk.text import listing, some


@tried_packages.also(linking.missing_library)
def _needs_gpu_build(package: TriedPackage) -> Iterator[Trouble]:
    toolkits, libraries = package.by_cause(lambda attempt: filter(None, [_lacking_toolkit(package, attempt)]))
    if toolkits:
        toolkit, own = toolkits[0], package.build.accelerator
        message = f"is a {toolkit} build, and this torch is {f'for {own}' if own else 'CPU-only'}"
        fix = f"install a {toolkit} build of torch, or the {own.split()[0] if own else 'CPU'} build of {PACKAGE}"
        yield Trouble(message + _other_release(package), fix, libraries)


def _other_release(package: TriedPackage) -> str:
    """Without this, the user would install another build of the same release, and it would still fail."""
    return f"; also needs torch {package.built_for}" if package.built_for else ""


def _lacking_toolkit(package: TriedPackage, attempt: Attempt) -> str | None:
    return lacking_toolkit(attempt.not_found, package.system, package.build)


@tried_packages.also(other_libraries.cuda_major_differs)
def _needs_other_cuda(package: TriedPackage) -> Iterator[Trouble]:
    majors, libraries = package.by_cause(lambda attempt: _other_cuda_majors(package, attempt))
    if majors:
        own = cuda_major_of_build(package.build.accelerator)
        fix = f"install a CUDA {majors[0]} build of torch, or a CUDA {own} build of {PACKAGE}"
        message = f"is built for CUDA {majors[0]}, and this torch for CUDA {own}{_other_release(package)}"
        yield Trouble(message, package.other_build if package.built_for else fix, libraries)


def _other_cuda_majors(package: TriedPackage, attempt: Attempt) -> list[str]:
    own = cuda_major_of_build(package.build.accelerator)
    return [major for major in map(cuda_major_of_library, attempt.not_found) if own and major and major != own]


@tried_packages.rule("library-not-found", "error")
def library_not_found(package: TriedPackage) -> Iterator[Trouble]:
    """A library needs another that the dynamic linker does not find.

    It fails with "cannot open shared object file". The search covers what torch has loaded, the library's RPATH and
    RUNPATH, LD_LIBRARY_PATH, the system's folders, and what the package's Python code loads first.

    Example:
        fairseq2n, on a machine without libsndfile
    """
    names, libraries = package.by_cause(lambda attempt: _unexplained_absences(package, attempt))
    if not names:
        return
    family = outside_library(names[0])
    if package.built_for:
        fix = package.other_build
    elif required := package.metadata.dependency_providing(names[0]):
        fix = f"install {required}, which {PACKAGE} requires"
    elif family is NVIDIA_DRIVER:
        fix = "install the NVIDIA driver, or run it on a machine that has a GPU"
    elif family and family.supplier is not Supplier.TORCH_BUILD:
        fix = f"install {family.title}"
    else:
        fix = f"reinstall {PACKAGE} with its requirements, or add the library's folder to LD_LIBRARY_PATH"
    yield Trouble(f"needs {some(names, limit=2)}, which cannot be found{_other_release(package)}", fix, libraries)


def _unexplained_absences(package: TriedPackage, attempt: Attempt) -> Iterator[str]:
    if _lacking_toolkit(package, attempt):
        return
    is_for_other_cuda = bool(_other_cuda_majors(package, attempt))
    for name in attempt.not_found:
        family = outside_library(name)
        if not (family and family.supplier is Supplier.OPTIONAL) and not (is_for_other_cuda and family is CUDA_TOOLKIT):
            yield name


@tried_packages.also(other_libraries.system_library_too_old)
def _needs_newer_versions(package: TriedPackage) -> Iterator[Trouble]:
    paths, libraries = package.by_cause(lambda attempt: attempt.missing_versions)
    for path in paths:
        versions = (version for each in package.failures.values() for version in each.missing_versions.get(path, ()))
        fix = f"update {os.path.basename(path)}, or build {PACKAGE} on this system"
        yield Trouble(
            f"needs {listing(newest_versions(versions))}, which {path} lacks", package.fix_or_override(fix), libraries
        )


@tried_packages.rule("torch-library-replaced", "warning")
def torch_library_replaced(package: TriedPackage) -> Iterator[Trouble]:
    """LD_LIBRARY_PATH makes torch load another copy of one of its own libraries.

    Unless that copy is from the same build, `import torch` fails or misbehaves. So the verdict is unknown.

    Example:
        LD_LIBRARY_PATH=/opt/libtorch/lib, left over from a C++ project
    """
    for path in package.replaced[:1]:
        yield Trouble(f"LD_LIBRARY_PATH makes it load {path} in place of its own", "unset LD_LIBRARY_PATH")


@tried_packages.rule("library-damaged", "error")
def library_damaged(package: TriedPackage) -> Iterator[Trouble]:
    """A library is cut short, corrupt, unreadable, or for another platform than torch.

    It cannot be loaded. An installation that was interrupted, or that ran out of disk space, leaves such files.

    Example:
        A _C.so of which only the first megabyte was written
    """
    damaged, libraries = package.by_cause(lambda attempt: attempt.damaged.items())
    for path, reason in damaged[:1]:
        yield Trouble(f"cannot load {os.path.basename(path)}: {reason}", f"reinstall {PACKAGE}", libraries)


@tried_packages.also(other_libraries.import_unchecked)
def _not_checked(package: TriedPackage) -> Iterator[Trouble]:
    if package.is_blocked:
        yield Trouble("not checked, since torch itself has a problem", "repair torch first")
    elif doubts := [doubt for each in package.doubts.values() for doubt in each]:
        yield Trouble(doubts[0], f"try to import {PACKAGE} on the machine that runs it", list(package.doubts))


@tried_packages.rule("optional-library", "info")
def optional_library(package: TriedPackage) -> Iterator[Trouble]:
    """A library does not load, and the package works without it.

    It is one of several alternatives, of which another loads. Or it serves one feature, and needs FFmpeg, SoX or a GPU
    build of torch.

    Example:
        torchaudio 2.5, on a machine without FFmpeg
    """
    if needs := sorted(set(filter(None, package.excused.values()))):
        libraries = [name for name, need in package.excused.items() if need]
        yield Trouble(f"some features need {listing(needs)}", f"to use that part, install {listing(needs)}", libraries)
