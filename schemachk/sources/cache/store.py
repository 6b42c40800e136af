"""The entries of the cache, one in each file. No failure to read or write one is an error."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from functools import cache
from hashlib import sha256

from schemachk.sources.cache.folder import open_folder
from schemachk.sources.cache.switch import is_cache_on

MAX_CACHE_BYTES = 256 << 20
MAX_ENTRY_BYTES = 32 << 20
# The parts of schemachk whose code can affect what is read from source, besides the modules at its top.
READING_PACKAGES = ("sources", "domain", "schema")

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_BLOCK = 4096  # a file takes a whole number of these
_CHECKSUM_BYTES = sha256().digest_size
_OWN_FILE = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]+)?")
# A file with one byte for each block of the entries. It gives their size without a look at each.
_TALLY = "tally"


class Store:
    """A folder of entries. `version` identifies the code that reads and writes them."""

    def __init__(self, folder: str, version: str) -> None:
        self._folder = folder
        self._version = version

    def key(self, *inputs: object) -> str:
        """The `repr` of each input must say all about it, and be the same in every process."""
        return sha256(ascii((self._version, inputs)).encode()).hexdigest()

    def read(self, key: str) -> bytes | None:
        path = os.path.join(self._folder, key)
        try:
            if not os.path.isfile(path):
                return None
            with open(path, "rb") as file:
                checksum = file.read(_CHECKSUM_BYTES)
                content = file.read(min(os.fstat(file.fileno()).st_size, MAX_ENTRY_BYTES))
        except OSError:
            return None
        if checksum != _checksum(key, content):
            return None
        with suppress(OSError):
            os.utime(path)  # the entries that were used last are kept longest
        return content

    def write(self, key: str, content: bytes | None) -> None:
        """Another run sees all of the entry or none. One that a power cut damages fails its checksum."""
        if content is None or len(content) > MAX_ENTRY_BYTES:
            return
        path = os.path.join(self._folder, key)
        temporary = f"{path}.{os.urandom(4).hex()}"
        with suppress(OSError):
            if self._count(_CHECKSUM_BYTES + len(content)) > MAX_CACHE_BYTES:
                self._remove_oldest()
                self._count(_CHECKSUM_BYTES + len(content))
            try:
                with open(temporary, "xb") as file:
                    file.write(_checksum(key, content) + content)
                os.replace(temporary, path)
            except BaseException:
                with suppress(OSError):
                    os.unlink(temporary)
                raise

    def _count(self, size: int) -> int:
        """Adds an entry of this size to the tally, and returns the size of them all."""
        with open(os.path.join(self._folder, _TALLY), "ab", buffering=0) as tally:
            tally.write(b"." * _blocks(size))
            return tally.tell() * _BLOCK

    def _remove_oldest(self) -> None:
        """Leaves the cache half full. The user may have named a folder that has other files, and those stay."""
        entries = []
        for entry in list(os.scandir(self._folder)):
            if _OWN_FILE.fullmatch(entry.name):
                with suppress(FileNotFoundError):  # another run removed it
                    entries.append((entry.stat().st_mtime, _blocks(entry.stat().st_size), entry.path))
        total = sum(blocks for _, blocks, _ in entries)
        for _, blocks, path in sorted(entries):
            if total * _BLOCK <= MAX_CACHE_BYTES // 2:
                break
            with suppress(OSError):
                os.unlink(path)
            total -= blocks
        os.truncate(os.path.join(self._folder, _TALLY), total)


def open_store() -> Store | None:
    """None if the cache is off, or has no folder."""
    folder = open_folder() if is_cache_on() else None
    try:
        return None if folder is None else Store(folder, code_version(_PACKAGE))
    except OSError:  # schemachk's own code cannot be read, as in a zip file
        return None


@cache
def code_version(package: str) -> str:
    """Changes with Python's parser, with the version in `__init__.py`, and with any edit to the readers."""
    os.stat(os.path.join(package, "__init__.py"))  # an installation with only `.pyc` files gets no cache
    digest = sha256(f"{sys.version} {sys.platform}".encode())
    folders = [package]
    for folder in folders:
        for name in sorted(os.listdir(folder)):
            path = os.path.join(folder, name)
            if name.endswith(".py"):
                with open(path, "rb", buffering=0) as file:
                    digest.update(b"\0%b\0%b" % (os.fsencode(name), file.read()))
            elif name in READING_PACKAGES or (folder != package and name != "__pycache__" and os.path.isdir(path)):
                folders.append(path)
    return digest.hexdigest()


def _checksum(key: str, content: bytes) -> bytes:
    return sha256(key.encode() + content).digest()


def _blocks(size: int) -> int:
    return size // _BLOCK + 1
