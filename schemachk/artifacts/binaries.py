"""Tells the kinds of compiled code apart."""

from __future__ import annotations

from typing import BinaryIO

from schemachk.artifacts.aoti import RUN, read_bare_model, read_package
from schemachk.artifacts.extension import link, read_wheel, together
from schemachk.containers.elf import SharedLibrary
from schemachk.containers.members import StreamingArchive
from schemachk.domain.binary import BinaryRequirements


def read_library(file: BinaryIO) -> BinaryRequirements:
    library = SharedLibrary(file)
    if RUN in library.exports:
        path = getattr(file, "name", None)
        return read_bare_model(library, path if isinstance(path, str) else None)
    return together([link(library)], "extension")


def read_binary_archive(file: BinaryIO) -> BinaryRequirements:
    """A wheel, or else an AOTInductor package."""
    archive = StreamingArchive(file)
    return read_wheel(archive) if archive.mentions(".dist-info/WHEEL") else read_package(archive)
