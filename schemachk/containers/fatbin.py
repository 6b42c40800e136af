"""Lists the GPU code in a library. Only headers are read, never the code, which can be gigabytes.

nvcc writes one "fat binary" for each source file, with one entry for each target. NVIDIA documents only the outer
header. The tests check the layout of an entry against what `cuobjdump` says of files that nvcc built.
"""

from __future__ import annotations

import struct
from collections import Counter

from schemachk.containers import Damaged, require_within
from schemachk.containers.library_tables import TableReader
from schemachk.containers.shared_library import FileRange, SharedLibrary
from schemachk.domain.gpus import NO_GPU_CODE, GpuCode, Target

MAX_GPU_ENTRIES = 500_000

_MAGIC = 0xBA55ED50
_HEADER = struct.Struct("<I2xHQ")  # magic, size of the header, size of the entries
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # kind, size of the header, size of the code, architecture, flags
_PTX, _MACHINE_CODE = 1, 2  # the other kinds are for linkers, and the driver does not run them
_SUFFIXES = {0x100000: "a", 0x200000: "f"}
_HIGHEST_ARCHITECTURE = 999
_PADDING = 4096


def read_gpu_code(library: SharedLibrary) -> GpuCode:
    section = library.cuda_section()
    return NO_GPU_CODE if section is None else _FatBinaries(section).read()


class _FatBinaries:
    """The section that holds them. The library loads even if it is of an unknown layout, so that is not an error."""

    def __init__(self, section: FileRange) -> None:
        self._reader = TableReader(section)
        self._size = section.size
        self._headers_read = 0

    def read(self) -> GpuCode:
        groups: Counter[frozenset[Target]] = Counter()
        position = 0
        try:
            while (position := self._after_padding(position)) < self._size:
                magic, header_size, size = self._unpack(_HEADER, position)
                if magic != _MAGIC or header_size < _HEADER.size:
                    raise Damaged("this is not a fat binary")
                start, position = position + header_size, position + header_size + size
                if targets := self._targets(start, position):
                    groups[targets] += 1
        except Damaged:
            return GpuCode(tuple(groups.items()), is_complete=False)
        return GpuCode(tuple(groups.items()))

    def _targets(self, position: int, end: int) -> frozenset[Target]:
        self._reader.range(position, end - position)
        targets = set()
        while position < end:
            kind, header_size, size, architecture, flags = self._unpack(_ENTRY, position)
            position += header_size + size
            if header_size < _ENTRY.size or position > end or architecture > _HIGHEST_ARCHITECTURE:
                raise Damaged("an entry of a fat binary is corrupt")
            if kind in (_PTX, _MACHINE_CODE):
                suffix = next((suffix for flag, suffix in _SUFFIXES.items() if flags & flag), "")
                targets.add(Target(architecture, suffix, is_ptx=kind == _PTX))
        return frozenset(targets)

    def _unpack(self, layout: struct.Struct, position: int) -> tuple[int, ...]:
        self._headers_read += 1
        require_within(self._headers_read, MAX_GPU_ENTRIES, "pieces of GPU code")
        return self._reader.unpack(layout, position)

    def _after_padding(self, position: int) -> int:
        """Linkers put zeros between fat binaries, to align them."""
        while position < self._size:
            block = self._reader.read(position, min(_PADDING, self._size - position))
            rest = block.lstrip(b"\0")
            position += len(block) - len(rest)
            if rest:
                break
        return position
