"""The measured kernels of the bundled ExecuTorch releases. `scripts/measure_kernels.py` writes them.

They have a list of releases of their own, so a release that was added and not measured is never taken for another.
"""

from __future__ import annotations

import os
from functools import cache, lru_cache

from schemachk.domain.kernel_table import KernelTable
from schemachk.domain.release_numbers import minor
from schemachk.runtimes.releases import DATA
from schemachk.runtimes.tables import Row, Tables

FOLDER = os.path.join(DATA, "executorch", "measured")
# Each fact of this table is `operator TAB row`.
TRIALS = "trials"


@cache
def _tables() -> Tables:
    return Tables(FOLDER)


def measured_releases() -> list[str]:
    return _tables().releases


def measured_release_like(version: str) -> str | None:
    """The measured release with the same minor number."""
    return next((release for release in measured_releases() if minor(release) == minor(version)), None)


@lru_cache(maxsize=4096)
def bundled_table(release: str, operator: str) -> KernelTable | None:
    started, not_ended = _tables().bounds(release)
    facts = (fact for first, last, fact in _rows(operator) if first in started and last in not_ended)
    return table_of(tuple(fact.partition("\t")[2] for fact in facts))


@lru_cache(maxsize=4096)
def table_of(rows: tuple[str, ...]) -> KernelTable | None:
    """Releases in which a kernel behaves alike share one table, and so share its answers."""
    return KernelTable(rows) if rows else None


@lru_cache(maxsize=1024)
def _rows(operator: str) -> list[Row]:
    return list(_tables().search(TRIALS, f"{operator}\t"))
