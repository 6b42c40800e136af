"""Reading and writing users' files, with errors that name the file."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from schemachk.errors import InputError
from schemachk.location import Location

MAX_TEXT_BYTES = 64 << 20


@contextmanager
def errors_naming(path: str) -> Iterator[None]:
    """Turn what the operating system says of `path` into an `InputError`."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        raise InputError(cause[:1].lower() + cause[1:], Location(path)) from error


def read_text(path: str) -> str:
    """The content of a text file, unpacked if its name ends in `.gz`."""
    with errors_naming(path), open(path, "rb") as file:
        return unpack_text(file.read(MAX_TEXT_BYTES + 1), path)


def unpack_text(data: bytes, path: str) -> str:
    """The same, from the file's bytes."""
    if path.endswith(".gz"):
        data = _gunzip(data, path)
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"is over the limit of {MAX_TEXT_BYTES >> 20} MB for a text file", Location(path))
    return decode(data, path)


def decode(data: bytes, path: str) -> str:
    """The text in `data`, without a byte-order mark. It is UTF-8, or the UTF-16 that PowerShell's `>` writes."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise InputError("is not UTF-8 or UTF-16 text", Location(path, line)) from error


def _gunzip(data: bytes, path: str) -> bytes:
    import gzip
    import zlib

    try:
        with gzip.open(io.BytesIO(data)) as file:
            return file.read(MAX_TEXT_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"is not an intact gzip file ({error})", Location(path)) from error


def write_atomically(path: str, data: bytes) -> None:
    """Afterwards `path` holds all of `data`, or what it held before."""
    import shutil

    with errors_naming(path):
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must not be replaced
            with open(path, "wb") as file:
                file.write(data)
            return
        target = os.path.realpath(path)
        draft = f"{target}.{os.urandom(4).hex()}.tmp"
        try:
            with open(draft, "xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)
