"""The exported symbols of every bundled build of torch, for all platforms, in one zip file.

A row is a row of `Exports`, a tab, and a hexadecimal number with one bit for each build that has the row. So a symbol
is stored once for all the releases and processors that export it from the same library. The sorted rows are cut into
blocks, and a lookup unpacks only the block that it needs. `index.json` lists the builds and each block's first row.
"""

from __future__ import annotations

import io
import json
import os
import zipfile
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any

from schemachk.domain.exported_symbols import starting_with
from schemachk.domain.release_numbers import minor
from schemachk.domain.runtime import Build
from schemachk.files import write_atomically

PATH = os.path.join(os.path.dirname(__file__), "data", "torch", "symbols.zip")

_INDEX = "index.json"
_ROWS_IN_BLOCK = 512


class SymbolStore:
    def __init__(self, path: str) -> None:
        self._path = path
        self._blocks: dict[int, list[str]] = {}

    @cached_property
    def builds(self) -> list[Build]:
        """The position of a build is its bit in each row."""
        return [Build("torch", *fields) for fields in self._index["builds"]]

    def find(self, version: str, platform: str) -> Build | None:
        """The build for this platform of the minor release that `version` belongs to."""
        return self._by_release.get((minor(version), platform))

    def bit(self, build: Build) -> int:
        return 1 << self.builds.index(build)

    def search(self, prefix: str = "") -> Iterator[tuple[str, int]]:
        """Each row that starts with `prefix`, in sorted order, with the bits of the builds that have it."""
        first_rows = self._index["first_rows"]
        start = max(bisect_right(first_rows, prefix) - 1, 0)
        for number in range(start, len(first_rows)):
            if number > start and not first_rows[number].startswith(prefix):
                return
            for line in starting_with(self._block(number), prefix):
                row, _, bits = line.rpartition("\t")
                yield row, int(bits, 16)

    @cached_property
    def _by_release(self) -> dict[tuple[str, str], Build]:
        return {(minor(build.version), build.platform): build for build in self.builds}

    @cached_property
    def _archive(self) -> zipfile.ZipFile:
        """Held in memory, so that no file stays open and forked processes share no position in it."""
        with open(self._path, "rb") as file:
            return zipfile.ZipFile(io.BytesIO(file.read()))

    @cached_property
    def _index(self) -> dict[str, Any]:
        if not os.path.exists(self._path):
            return {"builds": [], "first_rows": []}
        return dict(json.loads(self._archive.read(_INDEX)))

    def _block(self, number: int) -> list[str]:
        if number not in self._blocks:
            self._blocks[number] = self._archive.read(f"{number}.tsv").decode().split("\n")
        return self._blocks[number]


@cache
def bundled_symbols() -> SymbolStore:
    return SymbolStore(PATH)


def store_symbols(added: Mapping[Build, Iterable[str]], path: str = PATH) -> None:
    """Adds the rows of these builds to the file. Each replaces the build of its minor release and platform."""
    store = SymbolStore(path)
    builds, rows = list(store.builds), dict(store.search())
    for build, own_rows in added.items():
        if replaced := store.find(build.version, build.platform):
            position = builds.index(replaced)
            builds[position] = build
            rows = {row: bits & ~(1 << position) for row, bits in rows.items()}
        else:
            position = len(builds)
            builds.append(build)
        for row in own_rows:
            rows[row] = rows.get(row, 0) | (1 << position)
    write_atomically(path, _packed(builds, sorted(f"{row}\t{bits:x}" for row, bits in rows.items() if bits)))


def _packed(builds: list[Build], lines: list[str]) -> bytes:
    blocks = [lines[start : start + _ROWS_IN_BLOCK] for start in range(0, len(lines), _ROWS_IN_BLOCK)]
    index = {
        "builds": [[build.version, build.platform, build.accelerator, build.cxx11_abi] for build in builds],
        "first_rows": [block[0] for block in blocks],
    }
    members = {_INDEX: json.dumps(index), **{f"{number}.tsv": "\n".join(block) for number, block in enumerate(blocks)}}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            # A `ZipInfo` has a fixed date, so the same rows give the same file.
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED, compresslevel=9)
    return buffer.getvalue()
