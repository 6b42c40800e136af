"""Reading and writing users' files, with errors that name the file."""

import errno
import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from schemachk.errors import InputError, os_reason
from schemachk.location import Location
from schemachk.overwrite_guard import note_read, refuse_overwriting_inputs

MAX_TEXT_BYTES = 64 << 20


@contextmanager
def errors_naming(path: str) -> Iterator[None]:
    """Wrap the reading of `path`. An `OSError` becomes an `InputError`, and the command will not overwrite the file."""
    note_read(path)
    try:
        yield
    except OSError as error:
        raise InputError(os_reason(error), Location(path)) from error


def read_text(path: str) -> str:
    """The content of a text file, unpacked if its name ends in `.gz`."""
    with errors_naming(path), open(path, "rb") as file:
        return unpack_text(file.read(MAX_TEXT_BYTES + 1), path)


def unpack_text(data: bytes, path: str) -> str:
    """Like `read_text`, for a file whose bytes were already read."""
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
    """Write a file so that it holds either all of `data` or what it held before.

    A stream, such as `/dev/stdout` or the log that it is redirected to, is appended to instead.
    """
    refuse_overwriting_inputs()
    try:
        if is_stream(path):
            _write_to_stream(path, data)
        else:
            _replace_file(os.path.realpath(path), data)
    except OSError as error:
        raise InputError(os_reason(error), Location(path)) from error


def is_stream(path: str) -> bool:
    """Whether `path` is a pipe, a device or a file that this process has open. These must never be replaced."""
    return _open_descriptor(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


def _open_descriptor(path: str) -> int | None:
    """The file descriptor that `path` names, or the standard stream that is redirected to it."""
    folder, name = os.path.split(path)
    if name.isdecimal() and len(name) < 10 and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
        return int(name)
    for descriptor in (1, 2):
        with suppress(OSError):
            status = os.stat(path)
            # On Windows, all pipes and devices have the file number 0.
            if status.st_ino and os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
    return None


def _write_to_stream(path: str, data: bytes) -> None:
    descriptor = _open_descriptor(path)
    # A reader that stops early, such as `head`, is not an error.
    with suppress(BrokenPipeError), open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
        stream.write(data)


def _replace_file(path: str, data: bytes) -> None:
    import shutil

    temporary = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(temporary, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)


def find_program(name: str) -> str:
    """The path of a program on PATH, never one in the current folder. A `name` with a folder is returned as it is.

    On Windows, both `subprocess` and `shutil.which` look in the current folder first, which may be untrusted.
    """
    if os.path.dirname(name):
        return name
    file = f"{name.removesuffix('.exe')}.exe" if sys.platform == "win32" else name
    for folder in os.get_exec_path():
        path = os.path.join(folder, file)
        if os.path.normpath(folder) != os.curdir and os.path.isfile(path) and os.access(path, os.X_OK):
            return os.path.abspath(path)
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
