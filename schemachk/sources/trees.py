"""A tree of files, on disk or in git, and the choice of those to scan."""

from __future__ import annotations

import os
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from schemachk.files import errors_naming


def _suffixes(names: str) -> tuple[str, ...]:
    return tuple(f".{name}" for name in f"{names} {names.upper()}".split())


HEADERS = _suffixes("h hh hpp hxx cuh inc inl ipp tpp tcc def")
CPP = (*_suffixes("cpp cc cxx c++ cu hip mm sycl"), *HEADERS)
PYTHON = _suffixes("py")
YAML = _suffixes("yaml yml")
CODE = (*CPP, *PYTHON, *YAML)
# `#include` takes a file of any name. These are known to be something else.
NOT_CPP = (
    *PYTHON,
    *YAML,
    *_suffixes("md rst adoc html css js ts ipynb json jsonl toml cfg ini lock xml csv sh bat cmake bzl bazel pyi"),
    *_suffixes("png jpg jpeg gif svg ico pdf wav mp3 mp4 gz zip whl so bin pt pth ptl pte pt2 onnx npy safetensors"),
    "CMakeLists.txt",
)

MAX_SOURCE_BYTES = 8 << 20

_INSTALLED = {"__pycache__", "node_modules", "site-packages"}
_NOT_OURS = {".git", "pyvenv.cfg", "conda-meta"}  # what marks another repository, or an environment


class Tree(ABC):
    """Paths are as reports show them: from the current folder, with forward slashes.

    `paths` are the files that can be listed. A header or a module outside them may still be read.
    """

    paths: Collection[str]

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """None where there is no such file. One that is over `MAX_SOURCE_BYTES` is cut a byte after that."""

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        return {path: data for path in paths if (data := self.read(path)) is not None}

    def version(self, counts: Callable[[str], bool]) -> object:
        """Equal for two trees only if all their files that count are."""
        return object()


class DiskTree(Tree):
    def __init__(self, paths: Collection[str]) -> None:
        self.paths = paths

    def read(self, path: str) -> bytes | None:
        if not os.path.isfile(path):
            return None
        with errors_naming(path), open(path, "rb") as file:
            return file.read(min(os.fstat(file.fileno()).st_size, MAX_SOURCE_BYTES) + 1)


def tidy(path: str) -> str:
    return os.path.normpath(path).replace(os.sep, "/")


def beside(file: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), name))


def code_files(root: str, ignored: Collection[str] = ()) -> Iterator[str]:
    """Those under the folder `root` that git could hold: no links, nested repositories or environments."""
    pending = [root]
    while pending:
        folder = pending.pop()
        with errors_naming(folder):
            entries = list(os.scandir(folder))
        if folder != root and not _NOT_OURS.isdisjoint(entry.name for entry in entries):
            continue
        for entry in entries:
            path = entry.name if folder == os.curdir else posixpath.join(folder, entry.name)
            if entry.is_symlink() or path in ignored:
                continue
            if entry.is_dir():
                pending += [path] * _is_searched(entry.name)
            elif entry.name.endswith(CODE):
                yield path


@lru_cache(maxsize=4096)
def _is_searched(folders: str) -> bool:
    return not any(name.startswith(".") or name in _INSTALLED for name in folders.split("/"))


def choose(paths: Iterable[str], roots: Sequence[str], exclude: Sequence[str], project: str) -> list[str]:
    """The roots that are files, and the code under those that are folders.

    `exclude` is tried from the `project` folder and from each root, so that it serves two copies of a project alike.
    """
    here = os.getcwd()
    bases = [_prefix(here, root) for root in roots]
    home = _prefix(here, project)
    inside = _prefix(here, os.curdir)
    chosen = []
    for path in paths:
        whole = _prefix(here, path)[:-1] if path.startswith("..") or os.path.isabs(path) else inside + path
        below = [whole.removeprefix(base) for base in bases if whole.startswith(base)]
        is_found = path.endswith(CODE) and any(_is_searched(rest.rpartition("/")[0]) for rest in below)
        if is_found or f"{whole}/" in bases:
            views = [*below, *[whole.removeprefix(home)] * whole.startswith(home)]
            if not any(_is_excluded(view, pattern) for pattern in exclude for view in views):
                chosen.append(path)
    return sorted(chosen)


def _prefix(here: str, path: str) -> str:
    return tidy(os.path.join(here, path)).rstrip("/") + "/"


def _is_excluded(path: str, pattern: str) -> bool:
    """A pattern takes a folder with all in it, and one without a slash matches at any depth."""
    pattern = pattern.removeprefix("./").rstrip("/")
    forms = {pattern, pattern.replace("**/", ""), *[f"*/{pattern}"] * ("/" not in pattern)}
    return any(fnmatchcase(path, form) or fnmatchcase(path, f"{form}/*") for form in forms)
