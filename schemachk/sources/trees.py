"""A tree of files, on disk or in git, and the kinds of file that are scanned."""

from __future__ import annotations

import os
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import IO, NamedTuple


def _suffixes(names: str) -> tuple[str, ...]:
    return tuple(f".{name}" for name in f"{names} {names.upper()}".split())


HEADERS = _suffixes("h hh hpp hxx cuh inc inl ipp tpp tcc def")
CPP = (*_suffixes("cpp cc cxx c++ cu hip mm sycl"), *HEADERS)
PYTHON = _suffixes("py")
YAML = _suffixes("yaml yml")
# Templates that a build turns into source files. A bare `.in` is too common to count.
TEMPLATES = (
    *(".jinja", ".jinja2", ".j2", ".template", ".tmpl"),
    *(f".{name}.in" for name in ("cpp", "cc", "cxx", "cu", "hip", "h", "hpp", "cuh", "py", "yaml")),
)
CODE = (*CPP, *PYTHON, *YAML, *TEMPLATES)
# `#include` takes a file of any name. Files with these endings are known to be something else.
NOT_CPP = (
    *PYTHON,
    *YAML,
    *_suffixes("md rst adoc html css js ts ipynb json jsonl toml cfg ini lock xml csv sh bat cmake bzl bazel pyi"),
    *_suffixes("png jpg jpeg gif svg ico pdf wav mp3 mp4 gz zip whl so bin pt pth ptl pte pt2 onnx npy safetensors"),
    "CMakeLists.txt",
)

MAX_SOURCE_BYTES = 8 << 20

_INSTALLED = {"__pycache__", "node_modules", "site-packages"}


class Tree(ABC):
    """Files that can be read by path. Paths are as reports show them: from the current folder, with forward slashes.

    `paths` are the files that can be listed. A header or a module that is not among them may still be readable.
    """

    paths: Collection[str]

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """None if there is no such file. A file over `MAX_SOURCE_BYTES` is shortened, as in `read_source`."""

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        return {path: data for path in paths if (data := self.read(path)) is not None}

    def blob_id(self, path: str) -> str | None:
        """git's hash of the file, if it is in git."""
        return None

    def is_checkout_top(self, folder: str) -> bool:
        return os.path.exists(os.path.join(folder, ".git"))

    def version(self, counts: Callable[[str], bool]) -> object:
        """The ids of all files for which `counts` is true. None if they are not known without reading the files."""
        return None


class UnreadPath(NamedTuple):
    """A link, submodule or folder whose files cannot be read. `identity` changes when they are known to change."""

    path: str
    reason: str
    identity: str | None


class ProjectTree(Tree):
    """A tree that has symbolic links and submodules. The files behind one are listed only after `follow`."""

    links: list[str]

    @abstractmethod
    def real_path(self, path: str) -> str | None:
        """`path` with its links resolved, or None if it leads out of the project."""

    @abstractmethod
    def is_in_submodule(self, path: str) -> bool:
        """Whether this real path belongs to another repository."""

    @abstractmethod
    def follow(self, path: str) -> UnreadPath | None:
        """List the files behind the link or submodule at `path`, under that path, or say why they cannot be read."""


def read_source(file: IO[bytes], size: int) -> bytes:
    """Reads `size` bytes. The part past `MAX_SOURCE_BYTES` is replaced by its hash, so an edit there is still seen."""
    content = file.read(min(size, MAX_SOURCE_BYTES))
    if size <= MAX_SOURCE_BYTES:
        return content
    from hashlib import sha256

    digest, rest = sha256(), size - len(content)
    while rest and (chunk := file.read(min(rest, MAX_SOURCE_BYTES))):
        digest.update(chunk)
        rest -= len(chunk)
    return content + digest.hexdigest().encode()


def outside_link(path: str, target: str) -> UnreadPath:
    return UnreadPath(path, f"this link is not followed, because `{target}` is outside the project", target)


def unread_submodule(path: str, commit: str) -> UnreadPath:
    advice = "run `git submodule update --init`, with its full history"
    return UnreadPath(path, f"commit {commit[:7]} of this submodule is not available; {advice}", commit)


def tidy(path: str) -> str:
    return os.path.normpath(path).replace(os.sep, "/")


def beside(file: str, name: str) -> str:
    return posixpath.normpath(name if name.startswith("/") else file[: file.rfind("/") + 1] + name)


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or is below it. Both are tidy, and start from the same folder."""
    return folder in (path, ".") or path.startswith(f"{folder}/")


@lru_cache(maxsize=4096)
def is_searched(folders: str) -> bool:
    """Whether a scan enters these nested folders. It skips hidden folders and installed packages."""
    return not any(name.startswith(".") or name in _INSTALLED for name in folders.split("/"))
