"""Reads the index of each `.ptd` file in a folder. The weights themselves are not read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import BinaryIO

from schemachk.containers import Damaged
from schemachk.containers.flatbuffer import Buffer, Table, Tables
from schemachk.domain.executorch import Tensor
from schemachk.errors import InputError, os_reason
from schemachk.formats.executorch import fields
from schemachk.formats.executorch.reader_values import read_tensor
from schemachk.formats.executorch.requirements import DataFile
from schemachk.overwrite_guard import note_read

MAX_DATA_FILES = 256

# Positions in the header.
_IDENTIFIER_AT, _SEGMENTS_START_AT = 4, 32
# Before 0.7, the same identifier had another schema. These are its field numbers.
_OLD_TENSORS, _OLD_SEGMENTS, _OLD_NAMED_DATA = 2, 3, 4


class _OldTensor(fields.TensorLayout):
    scalar_type = 1
    sizes = 2
    dim_order = 3


def read_data_files(folder: str) -> tuple[DataFile, ...]:
    try:
        names = sorted(name for name in os.listdir(folder or ".") if name.lower().endswith(".ptd"))
    except OSError:
        return ()
    # macOS puts a file of metadata, called `._NAME`, beside each file that it copies.
    paths = [os.path.join(folder, name) for name in names if not name.startswith("._")]
    return tuple(map(_read_path, filter(os.path.isfile, paths[:MAX_DATA_FILES])))


def _read_path(path: str) -> DataFile:
    name = os.path.basename(path)
    note_read(path)
    try:
        with open(path, "rb") as file:
            return _read_file(file, name)
    except OSError as error:
        return DataFile(name, damage=os_reason(error))
    except InputError as error:
        return DataFile(name, damage=error.message)


def _read_file(file: BinaryIO, name: str) -> DataFile:
    buffer = Buffer(file)
    if buffer.bytes_at(_IDENTIFIER_AT, 8) != b"FT01FH01":
        raise Damaged("it does not start like a .ptd file")
    root = buffer.root()
    is_old = bool(root.tables(_OLD_SEGMENTS))
    start = buffer.scalar("Q", _SEGMENTS_START_AT)
    for segment in root.tables(_OLD_SEGMENTS if is_old else fields.FlatTensor.segments):
        size = segment.scalar(fields.DataSegment.size, "Q")
        if size and start + segment.scalar(fields.DataSegment.offset, "Q") + size > buffer.size:
            raise Damaged("it is cut short within its weights")
    if is_old:
        return DataFile(name, 1, tuple(_old_entries(root)))
    return DataFile(name, 2, tuple(_entries(root.tables(fields.FlatTensor.named_data))))


def _entries(tables: Tables) -> Iterator[tuple[str, Tensor | None]]:
    for entry in tables:
        layout = entry.table(fields.NamedData.tensor_layout)
        yield entry.text(fields.NamedData.key), None if layout is None else read_tensor(layout, fields.TensorLayout)


def _old_entries(root: Table) -> Iterator[tuple[str, Tensor | None]]:
    for entry in root.tables(_OLD_TENSORS):
        yield entry.text(fields.NamedData.key), read_tensor(entry, _OldTensor)
    yield from _entries(root.tables(_OLD_NAMED_DATA))
