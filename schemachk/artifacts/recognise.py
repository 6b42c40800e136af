"""Tells a model's format from its content, and hands it to that format's reader."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO

from schemachk.artifacts.containers import Damaged, require_within
from schemachk.domain.requirements import MAX_NAME_LENGTH, Requirements
from schemachk.errors import InputError
from schemachk.files import errors_naming
from schemachk.location import Location

if TYPE_CHECKING:
    from schemachk.artifacts.containers.archive import Archive

Model = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO

MAX_NAMES = 10_000

_READABLE = "schemachk reads .pt, .ptl, .pt2 and .pte models, Linux libraries and wheels"
_TORCH_MARKS = ("bytecode.pkl", "constants.pkl", "archive_format")
_CHECKPOINT = "a `torch.save` checkpoint"
_REZIPPED = "use the file as it was saved, without zipping it again"
_WEIGHTS_ONLY = {
    rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0al\xfc\x9c": _CHECKPOINT,  # from before torch 1.6
    rb".{4}\0{4}\{[\"} ]": "a safetensors file",
    rb".{4}FT\d\d": "ExecuTorch's external data (.ptd)",
    rb"GGUF": "a GGUF file",
}
_FOREIGN_LIBRARIES = {
    **dict.fromkeys((b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe"), "macOS"),
    **dict.fromkeys((b"MZ\x90\0", b"MZx\0"), "Windows"),
}


class NotAModel(InputError):
    """The file is of no format that schemachk reads."""


class NoOperators(NotAModel):
    """The file is of a known format that holds only weights."""


def model_name(model: Model) -> str:
    if isinstance(model, str | os.PathLike):
        return os.fspath(model)
    name = getattr(model, "name", None)
    return name if isinstance(name, str) else "<model>"


def read_model(model: Model) -> Requirements:
    """`model` is a path, bytes, or a binary file, which is read from its start."""
    name = model_name(model)
    with errors_naming(name), _opened(model) as file:
        try:
            return _within_limits(_read(file))
        except InputError as error:
            kind = type(error) if isinstance(error, NotAModel) else InputError
            raise kind("is damaged: " * isinstance(error, Damaged) + error.message, Location(name)) from error


def _within_limits(needs: Requirements) -> Requirements:
    names = [*(use.name for use in needs.operators), *needs.classes, *needs.delegates]
    require_within(len(names), MAX_NAMES, "different operators, classes and delegates")
    require_within(max(map(len, names), default=0), MAX_NAME_LENGTH, "characters in a name")
    return needs


def _read(file: BinaryIO) -> Requirements:
    file.seek(0)
    head = file.read(32)
    if not head:
        raise NotAModel("is empty")
    if head[4:8] == b"PTMF":
        from schemachk.artifacts.containers.flatbuffer import Buffer
        from schemachk.artifacts.lite_flatbuffer import read_lite_flatbuffer

        return read_lite_flatbuffer(Buffer(file))
    if head[4:6] == b"ET" and len(head) >= 8 and head[6:8].isdigit():
        from schemachk.artifacts.containers.flatbuffer import Buffer
        from schemachk.artifacts.executorch import read_executorch

        return read_executorch(Buffer(file), int(head[6:8]))
    if head.startswith(b"PK"):
        return _read_zip(file)
    if head.startswith(b"\x7fELF"):
        from schemachk.artifacts.binaries import read_library

        return read_library(file)
    if head[:4] in _FOREIGN_LIBRARIES:
        raise NotAModel(f"is a binary for {_FOREIGN_LIBRARIES[head[:4]]}; schemachk reads Linux libraries")
    if head.startswith(b"version https://"):
        raise NotAModel("is a Git LFS pointer, not the model itself; run `git lfs pull`")
    for pattern, kind in _WEIGHTS_ONLY.items():
        if re.match(pattern, head, re.DOTALL):
            raise _no_operators(kind)
    raise NotAModel(f"is not a model of a known format; {_READABLE}")


def _read_zip(file: BinaryIO) -> Requirements:
    from schemachk.artifacts.containers.archive import Archive

    archive = Archive(file)
    is_torch = any(mark in archive for mark in _TORCH_MARKS)
    if archive.mentions("data/aotinductor/") or (not is_torch and archive.mentions(".dist-info/WHEEL")):
        from schemachk.artifacts.binaries import read_binary_archive

        return read_binary_archive(file)
    if is_torch:
        return _read_torch_zip(archive)
    if "data.pkl" in archive:
        raise _no_operators(_CHECKPOINT)
    from schemachk.artifacts.exported import FLAT_PROGRAM, read_flat_export

    if FLAT_PROGRAM in (whole := Archive(file, is_rooted=False)):
        return read_flat_export(whole)
    if misplaced := next((name for name in whole if name.rpartition("/")[2] in (*_TORCH_MARKS, FLAT_PROGRAM)), None):
        raise Damaged(f"`{misplaced}` is not where torch looks for it; {_REZIPPED}")
    raise NotAModel(f"is a zip archive, but not a model of a known format; {_READABLE}")


def _read_torch_zip(archive: Archive) -> Requirements:
    if not archive.root:
        raise Damaged("its entries are not inside one folder, as torch requires")
    archive.require_readable()
    # Only `torch.jit.load` never lists the entries.
    if ("bytecode.pkl" in archive or "constants.pkl" not in archive) and (strays := archive.strays()):
        raise Damaged(f"`{strays[0]}` is outside the model's folder, which torch refuses; {_REZIPPED}")
    if "bytecode.pkl" in archive:
        from schemachk.artifacts.lite_zip import read_lite_zip

        return read_lite_zip(archive)
    if "constants.pkl" in archive:
        from schemachk.artifacts.torchscript import read_torchscript

        return read_torchscript(archive)
    from schemachk.artifacts.exported import read_export

    return read_export(archive)


def _no_operators(kind: str) -> NoOperators:
    return NoOperators(f"is {kind}, which holds weights and no operators; check the model that is saved from it")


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
