"""Writes the names that this machine's C library and zlib export to `schemachk/runtimes/data/linux/symbols.tsv`."""

import subprocess
from pathlib import Path

from schemachk.containers.shared_library import open_shared_library

OUTPUT = Path(__file__).parent.parent / "schemachk/runtimes/data/linux/symbols.tsv"
GROUPS = {"libc": ("libc.so.6", "libm.so.6", "libgcc_s.so.1"), "libz": ("libz.so.1",)}


def exports(name: str) -> set[str]:
    path = subprocess.run(["gcc", f"-print-file-name={name}"], capture_output=True, text=True, check=True).stdout
    with open_shared_library(path.strip()) as library:
        return library.exports - library.defined_versions


def main() -> None:
    rows = [f"{group}\t{' '.join(sorted(set().union(*map(exports, names))))}\n" for group, names in GROUPS.items()]
    OUTPUT.write_text("".join(rows), encoding="ascii")


if __name__ == "__main__":
    main()
