"""A zip file whose members may be too large to hold in memory."""

from __future__ import annotations

import io
import shutil
import struct
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, BinaryIO

from schemachk.containers import Damaged, OverLimit
from schemachk.containers.archive import Archive, require_plain, zip_errors

MAX_INFLATED_BYTES = 8 << 30
MAX_INFLATION = 200
_SMALL = 16 << 20
_LOCAL_HEADER = struct.Struct("<26xHH")  # the lengths of the name and of the extra field


class StreamingArchive(Archive):
    """Members have their whole names."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._file = file
        self._members = {entry.filename: entry for entry in self._zip.infolist()}
        size = file.seek(0, io.SEEK_END)
        self._budget = size + min(MAX_INFLATED_BYTES, _SMALL + MAX_INFLATION * size)

    @contextmanager
    def stream(self, name: str) -> Iterator[IO[bytes]]:
        """A stored member is read in place. A deflated one cannot seek, so it goes to a temporary file."""
        entry = self._members[name]
        require_plain(entry, name)
        self._budget -= entry.file_size
        if self._budget < 0:
            limit = f"{MAX_INFLATED_BYTES >> 30} GB, or {MAX_INFLATION} times the archive"
            raise OverLimit(f"its libraries unpack to more than the limit of {limit}")
        if entry.compress_type == zipfile.ZIP_STORED:
            with zip_errors(f"`{name}`"):
                self._file.seek(entry.header_offset)
                lengths = _LOCAL_HEADER.unpack(self._file.read(_LOCAL_HEADER.size))
            start = entry.header_offset + _LOCAL_HEADER.size + sum(lengths)
            if start + entry.file_size > self._file.seek(0, io.SEEK_END):
                raise Damaged(f"`{name}` is cut short")
            yield io.BufferedReader(_Window(self._file, start, entry.file_size))
            return
        with tempfile.SpooledTemporaryFile(_SMALL) as copy:
            with zip_errors(f"`{name}`"), self._zip.open(entry) as member:
                shutil.copyfileobj(member, copy, 1 << 20)
            yield copy


class _Window(io.RawIOBase):
    def __init__(self, file: BinaryIO, start: int, size: int) -> None:
        self._file, self._start, self._size, self._position = file, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._start + min(self._position, self._size))
        data = self._file.read(max(0, min(len(buffer), self._size - self._position)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
