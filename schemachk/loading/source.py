"""The kinds of SOURCE. Each keeps in `label` the spelling that reports show."""

from typing import NamedTuple

PACKAGES = ("torch", "executorch")
GIT_PREFIX = "git:"


class BundledRelease(NamedTuple):
    """`torch@2.5`: a release whose description ships with schemachk."""

    label: str
    package: str
    version: str


class LiveRuntime(NamedTuple):
    """`torch@installed`, where `python` is None, or `torch@path/to/python`. Loading it runs that interpreter."""

    label: str
    package: str
    python: str | None


class GitSource(NamedTuple):
    """`git:REV` or `git:REV:PATH`. As in git, an empty revision means the index. An empty path means the project."""

    label: str
    revision: str
    path: str


class CodeOnDisk(NamedTuple):
    """A folder, or one C++, Python or YAML file."""

    label: str


class LibraryFile(NamedTuple):
    """A compiled shared library."""

    label: str


class DocumentFile(NamedTuple):
    """A list of schemas or a snapshot. It may be a pipe, so it must be read only once."""

    label: str


# The sources whose operators are found by reading code.
ScannedSource = GitSource | CodeOnDisk
UnscannedSource = BundledRelease | LiveRuntime | LibraryFile | DocumentFile
Source = ScannedSource | UnscannedSource
