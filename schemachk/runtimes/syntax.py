"""What each bundled release refuses to define. `scripts/measure_syntax.py` writes the table.

Each row is a feature of the schema language, a tab, and the minor releases that refuse it.
"""

from __future__ import annotations

import os

TABLE = os.path.join(os.path.dirname(__file__), "data", "torch", "syntax.tsv")


def refusals() -> dict[str, list[str]]:
    """The releases that refuse each feature."""
    with open(TABLE, encoding="utf-8") as file:
        return {feature: releases.split() for feature, _, releases in (row.partition("\t") for row in file)}
