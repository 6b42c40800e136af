"""Tries each library of one package that uses torch, and decides which of the failures matter."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cached_property

from schemachk.containers import Damaged, OverLimit
from schemachk.containers.shared_library import SharedLibrary
from schemachk.domain.outside_libraries import Supplier, outside_library
from schemachk.domain.runtime import Build
from schemachk.environments.gpu_builds import lacking_toolkit
from schemachk.environments.installed import Installation, Package
from schemachk.environments.process import Attempt, Process
from schemachk.environments.python_tags import module_of, modules_for_other_pythons
from schemachk.errors import InputError
from schemachk.formats.extension.alternatives import ReleaseBuilds, alternative_groups, release_builds
from schemachk.formats.extension.torch_use import read_if_it_uses_torch
from schemachk.formats.extension.wheel_metadata import Metadata, normalised

# These packages only log that their GPU kernels did not load, and work on the CPU.
_GPU_KERNELS_ARE_OPTIONAL = {"torchao"}
_GPU_IN_NAME = re.compile(r"(?i)(?<![a-z])(cuda|gpu)(?![a-z])")
# The extensions of PyTorch Geometric have a CPU library too, and load the CUDA one whenever it is there.
_PREFERS_CUDA = "cuda_spec or cpu_spec"


class Examination:
    """One package beside one torch. Libraries are named by their paths in the package."""

    def __init__(
        self, package: Package, installation: Installation, process: Process, build: Build, python: str | None
    ) -> None:
        self.package = package
        self.build = build
        self.python = python
        self.process = process
        self._installation = installation

    @cached_property
    def metadata(self) -> Metadata:
        return self.package.metadata(self.process.platform, self.python)

    @cached_property
    def torch_libraries(self) -> list[str]:
        """Those that use torch. A damaged library may, if the package does."""
        using, unreadable = [], []
        for name, path in self.package.libraries.items():
            try:
                with open(path, "rb") as file:
                    if not file.read(8).strip(b"\0"):  # what a full disk leaves
                        unreadable.append(name)
                    elif read_if_it_uses_torch(file):
                        using.append(name)
            except (OSError, Damaged, OverLimit):
                unreadable.append(name)
            except InputError:  # an object file, or a library for a 32-bit processor
                continue
        return using + unreadable if unreadable and (using or self.metadata.torch) else using

    @cached_property
    def builds(self) -> ReleaseBuilds:
        return release_builds(self.torch_libraries, self.build.version)

    @cached_property
    def attempts(self) -> dict[str, Attempt]:
        """The result of opening each library that the package would use."""
        names = [name for name in self.torch_libraries if name not in self.builds.unused]
        other_pythons = modules_for_other_pythons(names, self.python)
        importable = {module_of(name) for name in names if name not in other_pythons}
        attempts = {}
        for name in names:
            if name not in other_pythons:
                attempts[name] = self._open(name)
            elif module_of(name) not in importable:
                is_imported = not self.package.code.loads_by_pattern
                attempts[name] = Attempt(other_python=other_pythons[name]) if is_imported else self._open(name)
        # A library can rely on the symbols and search paths of the one that loads it.
        loaded = {
            each.library: attempt for attempt in attempts.values() if not attempt.fails for each in attempt.loaded
        }
        for name, attempt in attempts.items():
            if attempt.fails and attempt.loaded:
                attempts[name] = loaded.get(attempt.loaded[0].library, attempt)
        return attempts

    @cached_property
    def excused(self) -> dict[str, str]:
        """The libraries that fail and that the package works without, each with what it needs."""
        failing = {name: attempt for name, attempt in self.attempts.items() if attempt.fails}
        if not failing:
            return {}
        excused = {}
        for name, attempt in failing.items():
            if need := self._optional_need(name, attempt):
                excused[name] = need
        groups = alternative_groups(self.attempts, self.package.code)
        served = {group for name, group in groups.items() if name not in failing}
        return excused | {name: "" for name in failing if groups.get(name) in served}

    @property
    def failures(self) -> dict[str, Attempt]:
        return {name: each for name, each in self.attempts.items() if each.fails and name not in self.excused}

    def _optional_need(self, name: str, attempt: Attempt) -> str | None:
        toolkit = lacking_toolkit(attempt.not_found, self.process.platform.system, self.build)
        if toolkit and self._is_gpu_part(name):
            return f"a {toolkit} build of torch"
        families = [outside_library(absent) for absent in attempt.not_found]
        is_only_cause = not (attempt.damaged or attempt.missing_symbols or attempt.missing_versions)
        titles = sorted({family.title for family in families if family})
        if titles and is_only_cause and all(family and family.supplier is Supplier.OPTIONAL for family in families):
            return " and ".join(titles)
        return None

    def _is_gpu_part(self, name: str) -> bool:
        """Whether the package has this library for GPUs only, and the rest of it works."""
        if normalised(self.package.name) in _GPU_KERNELS_ARE_OPTIONAL:
            return True
        file_name = name.rpartition("/")[2]
        others = [each for other, each in self.attempts.items() if not _GPU_IN_NAME.search(other.rpartition("/")[2])]
        if not _GPU_IN_NAME.search(file_name) or not others or any(other.fails for other in others):
            return False
        return not self.package.code.spells_out(_PREFERS_CUDA)

    def _open(self, name: str) -> Attempt:
        path = self.package.libraries[name]
        attempt = self.process.open(path, self._preloaded)
        if attempt.not_found and os.path.islink(path):  # `torch.ops.load_library` follows links, which moves $ORIGIN
            attempt = self.process.open(os.path.realpath(path), self._preloaded)
        if attempt.missing_symbols:
            for library in self._shared_libraries:
                attempt.missing_symbols -= attempt.missing_symbols & library.exports
        return attempt

    def _preloaded(self, name: str) -> str | None:
        for owner, path in self._libraries_by_name.get(name, ()):
            if self.package.code.preloads(name) or owner.code.preloads(name):
                return path
        return None

    @cached_property
    def _shared_libraries(self) -> list[SharedLibrary]:
        """Those that the package seems to load with RTLD_GLOBAL."""
        paths = {name: found[0][1] for name, found in self._libraries_by_name.items()}
        paths |= {name: library.path for name, library in self.process.loaded.items()}
        shared = (self.process.read(path) for name, path in paths.items() if self.package.code.shares_symbols_of(name))
        return [library for library in shared if isinstance(library, SharedLibrary)]

    @cached_property
    def _libraries_by_name(self) -> dict[str, list[tuple[Package, str]]]:
        """The libraries of the package, and of the packages that it requires."""
        found: dict[str, list[tuple[Package, str]]] = {}
        for owner in (self.package, *self._dependencies()):
            unused = release_builds(owner.libraries, self.build.version).unused
            used = (path for name, path in owner.libraries.items() if name not in unused)
            for path in (*used, *owner.outside_libraries):
                name = self.process.platform.system.library_name(os.path.basename(path))
                found.setdefault(name, []).append((owner, path))
        return found

    def _dependencies(self) -> Iterator[Package]:
        """What torch requires is left out, since what it loads is already in the process."""
        seen, pending = {"torch", normalised(self.package.name)}, list(self.metadata.dependencies)
        while pending:
            name = pending.pop()
            if name not in seen and (package := self._installation.packages.get(name)):
                seen.add(name)
                yield package
                pending += package.metadata(self.process.platform, self.python).dependencies
