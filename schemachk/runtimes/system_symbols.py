"""What Python and the system's own libraries export, for a machine whose files cannot be read."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cache

from schemachk.domain.outside_libraries import outside_library
from schemachk.domain.platforms import OperatingSystem

_PYTHON_PREFIXES = ("Py", "_Py")


def is_python_symbol(symbol: str) -> bool:
    return symbol.startswith(_PYTHON_PREFIXES)


class KnownExports:
    """The symbols that can be expected of Python, of the C and C++ libraries, and of the libraries with these names."""

    def __init__(self, system: OperatingSystem, library_names: Iterable[str]) -> None:
        names = set(library_names)
        self._scheme = system.symbols
        self._families = set(filter(None, map(outside_library, names)))
        self._groups = ["libc", "libz"] if any(name.startswith("libz.") for name in names) else ["libc"]

    def __contains__(self, symbol: str) -> bool:
        if is_python_symbol(symbol) or self._scheme.is_from_standard_library(symbol):
            return True
        if any(family.may_export(symbol) for family in self._families):
            return True
        return any(symbol in _listed()[group] for group in self._groups)


@cache
def _listed() -> dict[str, frozenset[str]]:
    """`scripts/list_system_symbols.py` writes the file."""
    with open(os.path.join(os.path.dirname(__file__), "data", "linux", "symbols.tsv"), encoding="ascii") as file:
        return {group: frozenset(names) for group, *names in map(str.split, file)}
