"""Finds the user's own classes in the example inputs of an exported program, which its loader unpickles."""

from __future__ import annotations

from contextlib import suppress

from schemachk.containers import Damaged
from schemachk.containers.archive import Archive
from schemachk.containers.pickle_opcodes import opcodes

# The inputs are a zip of their own. It starts with their pickle, which is not compressed, and the tensors follow.
_HEAD_BYTES = 16 << 10
_PICKLE_START = b"\x80\x02"
_LIBRARIES = ("torch", "collections", "builtins", "__builtin__", "_codecs", "copy_reg", "copyreg", "numpy")


def classes_in_sample_inputs(archive: Archive, member: str) -> set[str]:
    head = archive.head(member, _HEAD_BYTES) if member in archive else b""
    names = set()
    with suppress(ValueError, Damaged):  # a long pickle is cut off
        for code, argument in opcodes(head.partition(b"data.pkl")[2].partition(_PICKLE_START)[2], member):
            if code == "GLOBAL":
                names.add(argument)
    return {name for name in names if name.partition(".")[0] not in _LIBRARIES}
