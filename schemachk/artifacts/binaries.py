"""Tells the kinds of compiled code apart."""

from __future__ import annotations

from typing import BinaryIO

from schemachk.artifacts.aoti import FOLDER, RUN, read_bare_model, read_package
from schemachk.artifacts.containers.elf import SharedLibrary
from schemachk.artifacts.containers.members import StreamingArchive
from schemachk.artifacts.extension import link, read_wheel, together
from schemachk.inventory.binary import BinaryNeeds


def read_library(file: BinaryIO) -> BinaryNeeds:
    library = SharedLibrary(file)
    if RUN in library.exports:
        path = getattr(file, "name", None)
        return read_bare_model(library, path if isinstance(path, str) else None)
    return together([link(library)], "extension")


def read_binary_archive(file: BinaryIO) -> BinaryNeeds | None:
    """An AOTInductor package or a wheel, or None for any other zip file."""
    archive = StreamingArchive(file)
    if any(name.endswith(".dist-info/WHEEL") for name in archive):
        return read_wheel(archive)
    return read_package(archive) if any(FOLDER in name for name in archive) else None
