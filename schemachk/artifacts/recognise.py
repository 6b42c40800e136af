"""Tells a model's format from its content, and hands it to that format's reader."""

from __future__ import annotations

import io
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from schemachk.artifacts.containers import Damaged
from schemachk.errors import InputError
from schemachk.files import errors_naming
from schemachk.inventory.needs import Needs
from schemachk.location import Location

Model = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO

_READABLE = "schemachk reads lite interpreter models (.ptl)"
_FOREIGN_LIBRARIES = {
    **dict.fromkeys((b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe"), "macOS"),
    **dict.fromkeys((b"MZ\x90\0", b"MZx\0"), "Windows"),
}


def model_name(model: Model) -> str:
    if isinstance(model, str | os.PathLike):
        return os.fspath(model)
    name = getattr(model, "name", None)
    return name if isinstance(name, str) else "<model>"


def read_model(model: Model) -> Needs:
    """`model` is a path, bytes, or a binary file, which is read from its start."""
    name = model_name(model)
    with errors_naming(name), _opened(model) as file:
        try:
            return _read(file)
        except InputError as error:
            raise InputError("is damaged: " * isinstance(error, Damaged) + error.message, Location(name)) from error


def _read(file: BinaryIO) -> Needs:
    file.seek(0)
    head = file.read(16)
    if not head:
        raise InputError("is empty")
    if head[4:8] == b"PTMF":
        from schemachk.artifacts.containers.flatbuffer import Buffer
        from schemachk.artifacts.lite_flatbuffer import read_lite_flatbuffer

        with _mapped(file) as data:
            return read_lite_flatbuffer(Buffer(data))
    if head.startswith(b"PK"):
        return _read_zip(file)
    if head.startswith(b"\x7fELF"):
        from schemachk.artifacts.binaries import read_library

        return read_library(file)
    if head[:4] in _FOREIGN_LIBRARIES:
        raise InputError(f"is a binary for {_FOREIGN_LIBRARIES[head[:4]]}; schemachk reads Linux libraries")
    if head.startswith(b"version https://"):
        raise InputError("is a Git LFS pointer, not the model itself; run `git lfs pull`")
    raise InputError(f"is not a model of a known format; {_READABLE}")


def _read_zip(file: BinaryIO) -> Needs:
    from schemachk.artifacts.containers.archive import Archive
    from schemachk.artifacts.lite_zip import read_lite_zip

    archive = Archive(file)
    if archive.mentions(".dist-info/WHEEL", "data/aotinductor/"):
        from schemachk.artifacts.binaries import read_binary_archive

        return read_binary_archive(file)
    if "bytecode.pkl" in archive:
        if not archive.root:
            raise Damaged("its entries are not inside one folder, as torch requires")
        return read_lite_zip(archive)
    if "constants.pkl" in archive:
        raise InputError(f"is a TorchScript model with no bytecode; {_READABLE}")
    if "data.pkl" in archive:
        raise InputError("is a `torch.save` checkpoint, which holds data and no operators")
    raise InputError(f"is a zip archive, but not a model of a known format; {_READABLE}")


@contextmanager
def _opened(model: Model) -> Iterator[BinaryIO]:
    if isinstance(model, str | os.PathLike):
        with open(model, "rb") as file:
            yield _seekable(file)
    elif isinstance(model, bytes | bytearray | memoryview):
        yield io.BytesIO(model)
    elif isinstance(model, io.TextIOBase):
        raise InputError("is open as text; open it with mode 'rb'", Location(model_name(model)))
    else:
        yield _seekable(model)


def _seekable(file: BinaryIO) -> BinaryIO:
    return file if file.seekable() else io.BytesIO(file.read())


@contextmanager
def _mapped(file: BinaryIO) -> Iterator[bytes | mmap.mmap]:
    """The whole content. Of a file on disk, only the pages that are looked at are read."""
    if isinstance(getattr(file, "raw", file), io.FileIO):
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data
    else:
        file.seek(0)
        yield file.read()
