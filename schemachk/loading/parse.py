"""Decides what the text of a SOURCE means. A spelling with one clear meaning is accepted, and others get advice."""

from __future__ import annotations

import os
import re

from schemachk.errors import InputError
from schemachk.loading.source import (
    GIT_PREFIX,
    PACKAGES,
    BundledRelease,
    CodeOnDisk,
    DocumentFile,
    GitSource,
    LibraryFile,
    LiveRuntime,
    Source,
)
from schemachk.location import Location
from schemachk.runtimes import releases
from schemachk.sources.trees import CODE

_VERSION = r"\d+(?:\.\d+)+"
_MODEL_SUFFIXES = (".pt", ".pth", ".ptl", ".pt2", ".pte")
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_PROJECT_MARKERS = (".git", "pyproject.toml", "setup.py", "schemachk.toml")
_INTERPRETERS_OF_AN_ENVIRONMENT = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")


def parse_source(source: str | os.PathLike[str]) -> Source:
    """A file or folder that exists comes before any other meaning of its name."""
    text = os.fsdecode(source)
    if os.path.exists(text):
        return _existing_path(text)
    if text.startswith(GIT_PREFIX):
        return _git_source(text)
    package, separator, which = text.partition("@" if "@" in text else "==")
    if separator and package.strip() in PACKAGES:
        return _runtime(text, package.strip(), which.strip())
    return _without_prefix(text)


def parse_baseline(text: str, path: str | None = None) -> Source:
    """The old side of a comparison. Its name must not be both a path and a revision.

    Otherwise `release` would mean a folder where a branch was meant, and every operator would look new.
    `path` is what `text` means as a path, if it does not start at the current folder.
    """
    source = parse_source(path or text)
    if os.path.exists(path or text) and _is_revision(text):
        raise InputError(f"`{text}` is both a git revision and a path; write `git:{text}` or `./{text}`")
    return source


def parse_pair(old: str, new: str) -> tuple[Source, Source]:
    """The two sides of `diff`. If NEW is a whole project that has OLD in it, OLD may have been meant as a revision."""
    after = parse_source(new)
    if isinstance(after, GitSource):
        has_old_in_it = not after.path
    else:
        has_old_in_it = os.path.abspath(old).startswith(os.path.abspath(new) + os.sep)
    return (parse_baseline(old) if has_old_in_it else parse_source(old)), after


def parse_target(text: str) -> Source:
    """A target is always a torch, so here a bare version has one meaning."""
    if re.fullmatch(_VERSION, text) and not os.path.exists(text):
        return BundledRelease(text, "torch", text)
    return parse_source(text)


def split_range(text: str) -> tuple[str, str] | None:
    """The old and new SOURCE of `A..B` or `A...B`, which mean what they do in `git diff`."""
    ends = re.fullmatch(r"([^:]*?)(\.\.\.?)([^:]*)", text.removeprefix(GIT_PREFIX))
    if ends is None or os.path.exists(text):
        return None
    old, dots, new = ends[1] or "HEAD", ends[2], ends[3] or "HEAD"
    if old.endswith("/") or new.startswith("/"):  # a path such as ../ops.cpp
        return None
    return (f"git:{old}...{new}" if dots == "..." else f"git:{old}"), f"git:{new}"


def is_interpreter_name(path: str) -> bool:
    return re.fullmatch(r"(python|pypy)[\d.]*[dtw]?(\.exe)?", os.path.basename(path), re.IGNORECASE) is not None


def is_environment(folder: str) -> bool:
    """Whether `folder` is a virtual environment or a conda environment."""
    return _has_any(folder, _ENVIRONMENT_MARKERS)


def _existing_path(path: str) -> Source:
    if os.path.isdir(path):
        if is_environment(path) and not _has_any(path, _PROJECT_MARKERS):
            raise InputError(f"is a Python environment; for the torch in it, write `torch@{path}`", Location(path))
        return CodeOnDisk(path)
    if path.endswith(CODE):
        return CodeOnDisk(path)
    if is_interpreter_name(path):
        raise InputError(f"is a Python interpreter; for its torch, write `torch@{path}`", Location(path))
    if path.lower().endswith(_MODEL_SUFFIXES):
        advice = f"`schemachk check {path}` says where it runs, and `schemachk inspect {path}` lists its operators"
        raise InputError(f"is a saved model, not a SOURCE of operator schemas; {advice}", Location(path))
    from schemachk.containers.shared_library import is_shared_library

    return LibraryFile(path) if path.endswith(".whl") or is_shared_library(path) else DocumentFile(path)


def _git_source(text: str) -> GitSource:
    revision, colon, path = text.removeprefix(GIT_PREFIX).partition(":")
    if not revision and not colon:
        raise InputError(f"`{text}` names no revision; write git:REV, git:REV:PATH, or git:: for the index")
    if "..." not in revision and (ends := split_range(revision)):
        raise _range_error(text, ends)
    return GitSource(text, revision, path)


def _runtime(text: str, package: str, which: str) -> BundledRelease | LiveRuntime:
    if which == "installed":
        return LiveRuntime(text, package, None)
    # A version is never a program, even if the current folder has a file of that name.
    if re.fullmatch(_VERSION, which):
        return BundledRelease(text, package, which)
    path = os.path.expanduser(which)
    if path.lower().endswith(".whl"):
        raise InputError(f"`{text}` is not a SOURCE; name a wheel without `{package}@`")
    if os.path.isdir(path):
        return LiveRuntime(text, package, _interpreter_in(path))
    if re.search(r"[/\\]|^python", which) or os.path.isfile(which):
        return LiveRuntime(text, package, path)
    return BundledRelease(text, package, which)


def _interpreter_in(folder: str) -> str:
    for name in _INTERPRETERS_OF_AN_ENVIRONMENT:
        if os.path.isfile(path := os.path.join(folder, name)):
            return path
    raise InputError("is a folder with no bin/python or Scripts/python.exe in it", Location(folder))


def _without_prefix(text: str) -> Source:
    """Text that is no path and has no known prefix: a revision, a misspelt SOURCE, or a missing file."""
    if re.fullmatch(_VERSION, text):
        # Never taken for a release: in a clone with no tags, that would compare the wrong things and pass.
        packages = [package for package in PACKAGES if releases.measured_patch(package, text)]
        if packages or not _is_revision(text):
            release = f"{packages[0] if packages else 'torch'}@{text}"
            raise InputError(f"`{text}` is not a SOURCE; write `{release}` for that release, or `git:{text}` for a tag")
    if _is_revision(text.partition(":")[0]):
        return _git_source(GIT_PREFIX + text)
    if ends := split_range(text):
        raise _range_error(text, ends)
    if bound := re.fullmatch(rf"(torch|executorch) *([<>])= *({_VERSION})", text):
        span = f"{bound[3]}.." if bound[2] == ">" else f"..{bound[3]}"
        raise InputError(f"`{text}` is not a SOURCE; `check --runtime` takes it as the range `{bound[1]}@{span}`")
    if release_like := re.fullmatch(rf"(?:py)?(torch|executorch)\W*v?({_VERSION})?", text, re.IGNORECASE):
        spelling = f"{release_like[1].lower()}@{release_like[2] or 'installed'}"
        raise InputError(f"`{text}` is not a SOURCE; did you mean `{spelling}`?")
    if is_interpreter_name(text) and not os.path.dirname(text):
        raise InputError(f"`{text}` is not a SOURCE; for the torch of that interpreter, write `torch@{text}`")
    if re.fullmatch(r"HEAD\W.*|HEAD|main|master|(origin|upstream)/.*|v\d[\w.-]*\d", text):
        raise InputError(f"no such file or directory, and no such revision; `git:{text}` says why", Location(text))
    return CodeOnDisk(text) if text.endswith(CODE) else DocumentFile(text)


def _range_error(text: str, ends: tuple[str, str]) -> InputError:
    return InputError(
        f"`{text}` is a range, not a revision; to compare its ends, run `schemachk diff {' '.join(ends)}`"
    )


def _is_revision(text: str) -> bool:
    if text.startswith((".", "/")) and not text.startswith("..."):
        return False
    from schemachk.sources.git.repository import is_revision

    return is_revision(text)


def _has_any(folder: str, names: tuple[str, ...]) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in names)
