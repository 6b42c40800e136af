"""Finds the format of a file from its content and reads it, or says why the file is not a model."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from schemachk.containers import Damaged, require_within
from schemachk.domain.requirements import MAX_NAME_LENGTH, Requirements
from schemachk.errors import InputError
from schemachk.files import errors_naming
from schemachk.formats.base import DO_NOT_ZIP_AGAIN, ModelFile, all_formats, has_model_suffix
from schemachk.location import Location

Model = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO

MAX_NAMES = 10_000

_READABLE = "schemachk reads .pt, .ptl, .pt2 and .pte models, shared libraries and wheels"
_CHECKPOINT = "a `torch.save` checkpoint"
# How files that hold only weights begin.
_WEIGHTS_ONLY = {
    rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0al\xfc\x9c": _CHECKPOINT,  # from before torch 1.6
    rb".{4}\0{4}\{[\"} ]": "a safetensors file",
    rb".{4}FT\d\d": "ExecuTorch's external data (.ptd)",
    rb"GGUF": "a GGUF file",
}


class NotAModel(InputError):
    """The file is not of a format that schemachk reads."""


class NoOperators(NotAModel):
    """The file is of a known format that holds only weights."""


class ModelElsewhere(NotAModel):
    """The file is not a model itself, but points to one or contains one."""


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
            return _within_limits(_read(ModelFile(file)))
        except InputError as error:
            kind = type(error) if isinstance(error, NotAModel) else InputError
            message = f"is damaged: {error.message}" if isinstance(error, Damaged) else error.message
            raise kind(message, Location(name)) from error


def _within_limits(requirements: Requirements) -> Requirements:
    names = [*(use.name for use in requirements.operators), *requirements.classes, *requirements.delegates]
    require_within(len(names), MAX_NAMES, "different operators, classes and delegates")
    require_within(max(map(len, names), default=0), MAX_NAME_LENGTH, "characters in a name")
    return requirements


def _read(file: ModelFile) -> Requirements:
    for format in all_formats():
        if format.recognises(file):
            return format.read(file)
    raise _why_zip_is_no_model(file) if file.is_zip else _why_no_model(file.head)


def _why_no_model(head: bytes) -> InputError:
    if not head:
        return NotAModel("is empty")
    if head.startswith(b"version https://"):
        return ModelElsewhere("is a Git LFS pointer, not the model itself; run `git lfs pull`")
    for pattern, kind in _WEIGHTS_ONLY.items():
        if re.match(pattern, head, re.DOTALL):
            return _no_operators(kind)
    return NotAModel(f"is not a model of a known format; {_READABLE}")


def _why_zip_is_no_model(file: ModelFile) -> InputError:
    if file.has_member("data.pkl"):
        return _no_operators(_CHECKPOINT)
    markers = {member for format in all_formats() for member in format.marker_members}
    for name in file.archive.full_names():
        if name.rpartition("/")[2] in markers:
            return Damaged(f"`{name}` is not where torch looks for it; {DO_NOT_ZIP_AGAIN}")
    contains_model = any(map(has_model_suffix, file.archive.full_names()))
    kind = ModelElsewhere if contains_model else NotAModel
    return kind(f"is a zip archive, but not a model of a known format; {_READABLE}")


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
    elif not hasattr(model, "seekable"):
        raise TypeError(f"a model is a path, bytes or a binary file, not {type(model).__name__}")
    else:
        yield _seekable(model)


def _seekable(file: BinaryIO) -> BinaryIO:
    return file if file.seekable() else io.BytesIO(file.read())
