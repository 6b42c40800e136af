"""A zip file, read one member at a time and never unpacked to disk."""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from schemachk.containers import Damaged, OverLimit

MAX_INDEX_BYTES = 48 << 20
MAX_MEMBER_BYTES = 64 << 20
MAX_READ_BYTES = 512 << 20

# What `zipfile` raises for a damaged archive. A huge offset in a zip64 record gives an OverflowError.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)


@contextmanager
def zip_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS as error:
        raise Damaged(f"{subject} is cut short or corrupt") from error


class _IndexGuard:
    """A file that refuses a huge read. `ZipFile` reads the whole index at once, and makes an object of each entry."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.seek, self.tell = file.seek, file.tell
        self.is_on = True

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if self.is_on and size > MAX_INDEX_BYTES:
            raise OverLimit(f"its list of zip entries is over the limit of {MAX_INDEX_BYTES >> 20} MB")
        return self._file.read(size)


class Archive:
    """A zip file. Member names are relative to `root`: the folder of the first entry, if that is in a folder."""

    def __init__(self, file: BinaryIO, is_rooted: bool = True) -> None:
        guard: Any = _IndexGuard(file)
        with zip_errors("the zip archive"):
            self._zip = zipfile.ZipFile(guard)
        guard.is_on = False
        self._bytes_left = MAX_READ_BYTES
        entries = self._zip.infolist()
        folder, slash, _ = entries[0].filename.partition("/") if entries else ("", "", "")
        self.root = folder + slash if slash and is_rooted else ""
        self._members = {
            entry.filename.removeprefix(self.root): entry for entry in entries if entry.filename.startswith(self.root)
        }

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def full_names(self) -> list[str]:
        """The name of every entry, inside `root` or not, as it is stored."""
        return self._zip.namelist()

    def mentions(self, *parts: str) -> bool:
        """Whether one of `parts` is in the name of any entry, inside `root` or not."""
        return any(part in name for name in self._zip.namelist() for part in parts)

    def require_readable(self) -> None:
        """Checks that torch's own zip library could unpack every member, including those that are not read here."""
        for entry in self._zip.infolist():
            name = entry.filename.removeprefix(self.root)
            if entry.filename.startswith(self.root):
                require_plain(entry, name)
                if entry.CRC != self._members[name].CRC:  # zip libraries differ in which one they read
                    raise Damaged(f"it has two different entries named `{name}`")

    def strays(self) -> list[str]:
        """The entries that are not inside `root`."""
        return [name for name in self._zip.namelist() if not name.startswith(self.root)]

    def require(self, name: str) -> zipfile.ZipInfo:
        if name not in self._members:
            raise Damaged(f"it has no `{name}`")
        return self._members[name]

    def size(self, name: str) -> int:
        return self.require(name).file_size

    def read(self, name: str, limit: int = MAX_MEMBER_BYTES) -> bytes:
        entry = self.require(name)
        if entry.file_size > limit:
            raise OverLimit(f"`{name}` is over the limit of {limit >> 20} MB for one member")
        self._bytes_left -= entry.file_size
        if self._bytes_left < 0:
            raise OverLimit(f"its members other than weights are over the limit of {MAX_READ_BYTES >> 20} MB")
        require_plain(entry, name)
        with zip_errors(f"`{name}`"), self._zip.open(entry) as member:
            return member.read(entry.file_size + 1)

    def head(self, name: str, size: int) -> bytes:
        """The first bytes of a member of any size."""
        entry = self.require(name)
        require_plain(entry, name)
        with zip_errors(f"`{name}`"), self._zip.open(entry) as member:
            return member.read(size)


def require_plain(entry: zipfile.ZipInfo, name: str) -> None:
    # With other compression methods, one read can unpack to any size.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Damaged(f"`{name}` is compressed with a method other than deflate")
    if entry.flag_bits & 1:
        raise Damaged(f"`{name}` is encrypted")
