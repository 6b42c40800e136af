"""Rules about the libraries and symbols that compiled code needs from somewhere other than torch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from schemachk.domain.outside_libraries import Supplier, cuda_major_of_library, outside_library
from schemachk.domain.symbol_versions import newest_versions
from schemachk.formats.extension.rules.linking import GIVE_LIBRARY
from schemachk.formats.extension.subjects import (
    LinkedCode,
    LinkedLibrary,
    LinkFailure,
    library_groups,
    link_doubts,
    link_failures,
)
from schemachk.rules.models.findings import Problem
from schemachk.text import listing, some

_INSTALL_OR_GIVE = "make sure that the machine has it, and name it with --with"


@link_doubts.rule("import-unchecked", "warning")
def import_unchecked(library: LinkedLibrary) -> Iterator[Problem]:
    """Compiled code needs a library or a symbol that neither the runtime nor any given file provides.

    The machine that runs the code may have it, so the verdict is unknown.

    Example:
        One library of a wheel, checked without the others that it is linked to
    """
    unlinked, unknown = library.resolution.unlinked_symbols, library.resolution.unknown_symbols
    if unlinked and not library.resolution.unknown_libraries:  # an unknown library may itself be linked to torch
        exporter = library.linker.exports.exporters(unlinked[0])[0]
        message = f"{library.name} imports {library.listed(unlinked)} from {exporter}, and is not linked to it"
        yield Problem(message, library.code.requirements.system.unlinked_advice)
    if unknown:
        message = f"{library.name} imports {library.listed(unknown)}, which this runtime is not known to export"
        yield Problem(message, "link it to the library that has the definition, and name that library with --with")
    if names := library.imports.out_of_reach:
        message = f"{library.name} needs {some(names)}, which ships with it but is not on its search path"
        yield Problem(message, "add that folder to its RUNPATH, relative to $ORIGIN, or load the library first")


@library_groups.also(import_unchecked)
def _needs_unknown_libraries(group: LinkedCode) -> Iterator[Problem]:
    if names := sorted({name for library in group.libraries for name in library.resolution.unknown_libraries}):
        is_whole_wheel = all(library.imports.member for library in group.libraries)
        fix = _INSTALL_OR_GIVE if is_whole_wheel or all(map(outside_library, names)) else GIVE_LIBRARY
        yield Problem(f"it needs {some(names)}, which neither it nor this runtime provides", fix)


@library_groups.rule("cuda-major-differs", "error")
def cuda_major_differs(group: LinkedCode) -> Iterator[Problem]:
    """Compiled code was built with another major version of CUDA than the runtime.

    torch installs the CUDA libraries of its own version only. The code fails to load, unless the machine has the other
    version too. So `check` says unknown, and `doctor`, which sees the machine, says that it fails.

    Example:
        A library that needs libcudart.so.12, on the wheel of torch 2.14, which has CUDA 13
    """
    if names := sorted({name for library in group.libraries for name in library.resolution.other_cuda_libraries}):
        build, major = group.code.runtime.build, cuda_major_of_library(names[0])
        own = (build and build.accelerator) or "another version"
        message = f"it was built with CUDA {major} and needs {some(names)}, but this torch has {own}"
        yield Problem(message, f"use a build of torch for CUDA {major}, or rebuild it with {own}", is_certain=False)


@library_groups.rule("outside-library", "info")
def outside_library_needed(group: LinkedCode) -> Iterator[Problem]:
    """Compiled code needs a well-known library that does not come with torch.

    `check` cannot see the machine that will run the code, so the verdict is for a machine that has the library.

    Example:
        The video decoder of torchcodec, which needs FFmpeg
    """
    users: dict[tuple[str, bool], dict[str, None]] = defaultdict(dict)
    for library in group.libraries:
        for name in library.resolution.expected_libraries:
            family, package = outside_library(name), group.code.requirements.metadata.dependency_providing(name)
            title = f"`{name}` of the package {package}" if package or not family else family.title
            users[title, bool(family and family.supplier is Supplier.OPTIONAL)][library.name] = None
    for (title, is_optional), (first, *others) in users.items():
        subject = f"{len(others) + 1:,} of its libraries need" if others else f"{first} needs"
        fix = "install it if you use that part of the package" if is_optional else "make sure that the machine has it"
        yield Problem(f"{subject} {title}, which was not checked", fix)


@link_failures.rule("system-library-too-old", "error")
def system_library_too_old(library: LinkedLibrary) -> Iterator[LinkFailure]:
    """Compiled code needs a newer glibc or libstdc++ than the runtime has.

    It fails to load with "version `GLIBC_2.38' not found". Only a live runtime or its snapshot knows these versions.

    Example:
        A library built on Ubuntu 24.04, for an interpreter on Ubuntu 20.04
    """
    for name, versions in library.resolution.missing_versions.items():
        message = f"{library.name} needs {listing(newest_versions(versions))}, which the runtime's {name} lacks"
        yield LinkFailure(message, "build it on an older system, or update this one", depends_on_build=True)
