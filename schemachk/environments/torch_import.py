"""Opens the libraries that `import torch` opens, in its order."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from glob import escape, glob

from schemachk.domain.outside_libraries import cuda_major_of_build
from schemachk.domain.platforms import LINUX
from schemachk.domain.runtime import Build
from schemachk.environments.import_paths import names_in, text_of
from schemachk.environments.process import Attempt, Process
from schemachk.environments.python_tags import modules_for_other_pythons

_GLOBAL_DEPS = ("libtorch_global_deps.so", "libtorch_global_deps.dylib")
# How `torch/__init__.py` lists the libraries of NVIDIA's wheels: a folder, and a pattern such as `libcublas.so.*[0-9]`.
_CUDA_LIBRARY = re.compile(r"""["'](\w+)["'][:,]\s*["'](lib[\w-]+\.so\.\*\[0-9\])["']""")
# Newer releases look at this file, and load those libraries even if nothing was missing.
_ALWAYS_PRELOADS = "/proc/self/maps"


def import_torch(
    process: Process, folder: str, build: Build, import_paths: Iterable[str], python: str | None
) -> dict[str, Attempt]:
    """Returns the attempt to open each library, by its path. It stops at the first that fails."""
    attempts = {}
    for path in filter(os.path.isfile, (os.path.join(folder, "lib", name) for name in _GLOBAL_DEPS)):
        attempt = process.open(path)
        if not attempt.fails:
            process.keep(attempt, is_shared=True)
        source = text_of(os.path.join(folder, "__init__.py"))
        if cuda_major_of_build(build.accelerator) and (attempt.fails or _ALWAYS_PRELOADS in source):
            for library in _cuda_libraries(source, build, list(import_paths)):
                if not (preloaded := process.open(library)).fails:
                    process.keep(preloaded)
        attempts[_label(path, folder)] = attempt = process.open(path) if attempt.fails else attempt
        if attempt.fails:
            return attempts
        process.keep(attempt, is_shared=True)

    modules = [os.path.join(folder, name) for name in names_in(folder) if re.fullmatch(r"_C\..*(so|pyd)", name)]
    other_pythons = modules_for_other_pythons(modules, python)
    if modules and len(other_pythons) == len(modules):
        return {_label(modules[0], folder): Attempt(other_python=other_pythons[modules[0]])}
    for path in [module for module in modules if module not in other_pythons][:1] or _main_libraries(process, folder):
        attempts[_label(path, folder)] = attempt = process.open(path)
        process.keep(attempt, is_shared=bool(os.environ.get("TORCH_USE_RTLD_GLOBAL")))
    if process.platform.system is not LINUX:  # Windows loads them all, and `torch._C` is not linked to each
        for path in _main_libraries(process, folder):
            process.keep(process.open(path))
    return attempts


def _label(path: str, folder: str) -> str:
    return f"torch/{os.path.relpath(path, folder)}".replace(os.sep, "/")


def _main_libraries(process: Process, folder: str) -> list[str]:
    names = names_in(os.path.join(folder, "lib"))
    return [os.path.join(folder, "lib", name) for name in filter(process.platform.system.torch_library.match, names)]


def _cuda_libraries(source: str, build: Build, import_paths: list[str]) -> Iterator[str]:
    """The first file for each pattern. It can be of another CUDA version, and torch then loads that."""
    for name, pattern in _CUDA_LIBRARY.findall(source):
        folders = (f"nvidia/{name}", f"nvidia/cu{cuda_major_of_build(build.accelerator)}", name)
        patterns = (os.path.join(escape(path), folder, "lib", pattern) for path in import_paths for folder in folders)
        if found := next(filter(None, map(glob, patterns)), None):
            yield found[0]
