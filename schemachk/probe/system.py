"""Finds the system libraries that this process has loaded."""

from __future__ import annotations

import os
import re

_SYSTEM_LIBRARY = re.compile(r"(ld|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|gomp))[-.]")


def loaded_libraries() -> list[str]:
    """A later library gets these same copies, wherever it looks for them. Only Linux lists them."""
    try:
        with open("/proc/self/maps", errors="surrogateescape") as maps:
            paths = {line[line.index("/") :].rstrip("\n") for line in maps if "/" in line}
    except OSError:
        return []
    return sorted(path for path in paths if _SYSTEM_LIBRARY.match(os.path.basename(path)) and os.path.isfile(path))
