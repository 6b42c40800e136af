"""The measured kernels of the bundled ExecuTorch releases. `scripts/measure_kernels.py` writes them.

They have a list of releases of their own, so a release that was added and not measured is never taken for another.
"""

from __future__ import annotations

import os
from collections import defaultdict
from functools import cache, lru_cache

from schemachk.domain.kernel_table import KernelTable, by_layout
from schemachk.domain.release_numbers import minor
from schemachk.runtimes.releases import DATA
from schemachk.runtimes.tables import Tables

FOLDER = os.path.join(DATA, "executorch", "measured")
# Each fact of this table is `operator TAB row`.
TRIALS = "trials"

# The first and the last release that have a row.
_Span = tuple[str, str]


@cache
def _tables() -> Tables:
    return Tables(FOLDER)


def measured_releases() -> list[str]:
    return _tables().releases


@lru_cache(maxsize=64)
def measured_release_like(version: str) -> str | None:
    """The measured release with the same minor number."""
    return next((release for release in measured_releases() if minor(release) == minor(version)), None)


@lru_cache(maxsize=4096)
def bundled_table(release: str, operator: str) -> KernelTable | None:
    started, not_ended = _bounds(release)
    return _table(operator, tuple(span for span in _rows(operator) if span[0] in started and span[1] in not_ended))


@lru_cache(maxsize=1024)
def table_of(rows: tuple[str, ...]) -> KernelTable:
    return KernelTable(by_layout(rows))


@cache
def _bounds(release: str) -> tuple[set[str], set[str]]:
    return _tables().bounds(release)


@lru_cache(maxsize=4096)
def _table(operator: str, spans: tuple[_Span, ...]) -> KernelTable | None:
    """Releases in which a kernel behaves alike share one table, and so share its answers."""
    rows: dict[str, str] = {}
    for span in spans:
        rows |= _parsed(operator, span)
    return KernelTable(rows) if rows else None


@lru_cache(maxsize=4096)
def _parsed(operator: str, span: _Span) -> dict[str, str]:
    return by_layout(_rows(operator)[span])


@lru_cache(maxsize=1024)
def _rows(operator: str) -> dict[_Span, list[str]]:
    rows = defaultdict(list)
    for first, last, fact in _tables().search(TRIALS, f"{operator}\t"):
        rows[first, last].append(fact.partition("\t")[2])
    return rows
