"""A build of torch as its files show it: a wheel, or an installed `torch` folder. Nothing in it is run or loaded."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from schemachk.containers import require_within
from schemachk.containers.shared_library import SharedLibrary, naming_library, open_shared_library, read_shared_library
from schemachk.domain.exported_symbols import ListedExports
from schemachk.domain.platforms import LINUX
from schemachk.domain.release_numbers import minor, numeric_order
from schemachk.domain.runtime import Build, Runtime
from schemachk.errors import InputError
from schemachk.files import errors_naming, read_text
from schemachk.location import Location
from schemachk.runtimes.exports import Entry, gpu_targets_in, lists_gpu_targets, table_of, torch_entries
from schemachk.runtimes.platform_builds import assumed_runtime

if TYPE_CHECKING:
    from schemachk.containers.members import StreamingArchive

MAX_TORCH_LIBRARIES = 100

_C10 = ("libc10.so", "libc10.dylib", "c10.dll")
# The libraries whose symbols are recorded. On macOS, an extension often takes OpenMP from torch and names no library.
_OWN_LIBRARY = re.compile(r"(lib)?(c10\w*|torch\w*|caffe2\w*|shm)\.(so|dylib|dll)\Z|lib(omp|iomp5)\.dylib\Z")
_ASSIGNMENT = re.compile(r"""(?m)^(\w+)(?: *:[^=\n]*)? *= *["']([^"'\n]{1,200})["']""")
_VERSION = re.compile(r"[0-9]{1,4}\.[0-9]{1,4}(\.[\w.+!-]*)?")
_TOOLKITS = {"cuda": "CUDA", "hip": "ROCm", "xpu": "XPU"}
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")


class _TorchFiles(ABC):
    """The `torch` package, in a wheel or on disk."""

    def __init__(self, path: str) -> None:
        self.path = path

    @abstractmethod
    def version_file(self) -> str:
        """The text of `version.py`."""

    @abstractmethod
    def library_names(self) -> list[str]:
        """The names of the files in `lib`."""

    @abstractmethod
    def open_library(self, name: str) -> AbstractContextManager[SharedLibrary]: ...

    def build(self) -> Build:
        c10 = next((name for name in self.library_names() if name in _C10), None)
        if c10 is None:
            raise InputError("is not a build of torch: it has no c10 library in `torch/lib`", Location(self.path))
        values = dict(_ASSIGNMENT.findall(self.version_file()))
        if not _VERSION.fullmatch(values.get("__version__", "")):
            raise InputError("is damaged: `torch/version.py` gives no version", Location(self.path))
        accelerator = next((f"{name} {values[key]}" for key, name in _TOOLKITS.items() if key in values), None)
        with self.open_library(c10) as library:
            return Build("torch", values["__version__"], str(library.platform), accelerator, _has_new_abi(library))


def _has_new_abi(c10: SharedLibrary) -> bool | None:
    if c10.platform.system is not LINUX:
        return None
    own_symbols = filter(LINUX.symbols.is_in_torch_namespace, c10.exports)
    return "new" in map(LINUX.symbols.string_abi, own_symbols)


class _Folder(_TorchFiles):
    def version_file(self) -> str:
        return read_text(os.path.join(self.path, "version.py"))

    def library_names(self) -> list[str]:
        folder = os.path.join(self.path, "lib")
        with errors_naming(folder):
            return sorted(name for name in os.listdir(folder) if os.path.isfile(os.path.join(folder, name)))

    def open_library(self, name: str) -> AbstractContextManager[SharedLibrary]:
        return open_shared_library(os.path.join(self.path, "lib", name))


class _Wheel(_TorchFiles):
    def version_file(self) -> str:
        with self._archive() as archive:
            return archive.read("torch/version.py").decode(errors="replace")

    def library_names(self) -> list[str]:
        with self._archive() as archive:
            return sorted(name.rpartition("/")[2] for name in archive if name.rpartition("/")[0] == "torch/lib")

    @contextmanager
    def open_library(self, name: str) -> Iterator[SharedLibrary]:
        with self._archive() as archive, archive.stream(f"torch/lib/{name}") as file:
            try:
                yield read_shared_library(file)
            except InputError as error:
                raise type(error)(f"`torch/lib/{name}`: {error.message}") from error

    @contextmanager
    def _archive(self) -> Iterator[StreamingArchive]:
        from schemachk.containers.members import StreamingArchive

        with naming_library(self.path), open(self.path, "rb") as file:
            yield StreamingArchive(file)


class _FileExports(ListedExports):
    """Read on first use, since unpacking the libraries of a wheel takes seconds."""

    def __init__(self, files: _TorchFiles) -> None:
        self._files = files

    @cached_property
    def table(self) -> list[str]:
        return table_of(self._entries())

    def _entries(self) -> Iterator[Entry]:
        names = self._files.library_names()
        own = list(filter(_OWN_LIBRARY.match, names))
        with naming_library(self._files.path):
            require_within(len(own), MAX_TORCH_LIBRARIES, "libraries of torch")
        for name in own:
            with self._files.open_library(name) as library:
                yield from torch_entries(library, name, names)


def is_torch_folder(path: str) -> bool:
    """Whether it is an installed `torch` package."""
    has_c10 = any(os.path.isfile(os.path.join(path, "lib", name)) for name in _C10)
    return has_c10 and os.path.isfile(os.path.join(path, "version.py"))


def read_torch_build(folder: str) -> Build:
    """Reads only `version.py` and the smallest library."""
    return _Folder(folder).build()


def read_torch_gpu_targets(folder: str) -> str | None:
    """`Exports.gpu_targets`, without reading the large libraries."""
    files = _Folder(folder)
    names = files.library_names()
    for name in filter(_OWN_LIBRARY.match, names):
        if lists_gpu_targets(name, names):
            with files.open_library(name) as library:
                return gpu_targets_in(library)
    return None


def load_torch_folder(folder: str) -> Runtime:
    return _runtime(_Folder(folder))


def load_torch_wheel(path: str) -> Runtime:
    return _runtime(_Wheel(path))


def load_torch_files(path: str) -> Runtime | None:
    """The torch at this path, if that is a torch wheel, an installed `torch`, or the `site-packages` that has it."""
    name = os.path.basename(os.path.abspath(path))
    if os.path.isfile(path):
        return load_torch_wheel(path) if name.lower().endswith(".whl") and is_torch_wheel(path) else None
    folder = os.path.join(path, "torch") if name in _PACKAGE_FOLDERS else path
    return load_torch_folder(folder) if is_torch_folder(folder) else None


def is_torch_wheel(path: str) -> bool:
    return any(name in _C10 for name in _Wheel(path).library_names())


def _runtime(files: _TorchFiles) -> Runtime:
    from schemachk.runtimes import releases  # `doctor` reads only the build

    build, bundled = files.build(), releases.minors("torch")
    not_newer = [release for release in bundled if numeric_order(release) <= numeric_order(minor(build.version))]
    nearest = not_newer[-1] if not_newer else bundled[0]
    return assumed_runtime(build, _FileExports(files), releases.load_release("torch", nearest), nearest)
