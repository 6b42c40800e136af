"""What each bundled release refuses to define.

Each row of a table is a feature, a tab, and the minor releases that refuse it. `scripts/measure_syntax.py` writes the
table for the schema language, and `scripts/measure_custom_op.py` the one for `custom_op`.
"""

from __future__ import annotations

import os
from functools import cache

SCHEMA_TABLE = os.path.join(os.path.dirname(__file__), "data", "torch", "syntax.tsv")
CUSTOM_OP_TABLE = os.path.join(os.path.dirname(__file__), "data", "torch", "custom_op.tsv")


@cache
def refusals(table: str = SCHEMA_TABLE) -> dict[str, list[str]]:
    """The releases that refuse each feature."""
    with open(table, encoding="utf-8") as file:
        return {feature: releases.split() for feature, _, releases in (row.partition("\t") for row in file)}


def always_refused() -> set[str]:
    """The features of `custom_op` that every release with that function refuses."""
    table = refusals(CUSTOM_OP_TABLE)
    measured = set().union(*table.values()) - set(table["function custom_op"])
    return {feature for feature, releases in table.items() if measured.issubset(releases)}
