"""A zip file, read one member at a time and never unpacked to disk."""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from schemachk.artifacts.containers import Damaged, OverLimit

MAX_MEMBER_BYTES = 64 << 20


@contextmanager
def zip_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise Damaged(f"{subject} is cut short or corrupt") from error


class Archive:
    """Members are named from inside `root`: the folder of the first entry, whatever it is called, if it is in one."""

    def __init__(self, file: BinaryIO, is_rooted: bool = True) -> None:
        with zip_errors("the zip archive"):
            self._zip = zipfile.ZipFile(file)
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

    def mentions(self, *parts: str) -> bool:
        """Whether one of them is in the name of any entry, inside `root` or not."""
        return any(part in name for name in self._zip.namelist() for part in parts)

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
        # The other methods have no bound on what one step unpacks.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Damaged(f"`{name}` is compressed with a method other than deflate")
        with zip_errors(f"`{name}`"), self._zip.open(entry) as member:
            return member.read(entry.file_size + 1)
