"""Finds the user's own classes in the example inputs of an exported program, which its loader unpickles."""

from __future__ import annotations

from contextlib import suppress
from pickletools import genops

from schemachk.containers.archive import Archive

# The inputs are a zip of their own. It starts with their pickle, which is not compressed, and the tensors follow.
_HEAD_BYTES = 16 << 10
_PICKLE_START = b"\x80\x02"
_LIBRARIES = ("torch", "collections", "builtins", "__builtin__", "_codecs", "copy_reg", "copyreg", "numpy")


def classes_in_sample_inputs(archive: Archive, member: str) -> set[str]:
    head = archive.head(member, _HEAD_BYTES) if member in archive else b""
    names = set()
    with suppress(ValueError, OverflowError):  # a long pickle is cut off
        for opcode, argument, _ in genops(head.partition(b"data.pkl")[2].partition(_PICKLE_START)[2]):
            if opcode.name == "GLOBAL":
                names.add(str(argument).replace(" ", "."))
    return {name for name in names if name.partition(".")[0] not in _LIBRARIES}
