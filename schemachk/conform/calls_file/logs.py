"""Merges what the processes of one recording wrote."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

from schemachk.conform.calls_file.document import Entry
from schemachk.probe.recording import LOG_SUFFIX, MOST_CALLS, USUAL_CALLS


class Recording(NamedTuple):
    """The calls to keep. `skipped` has each operator of which none could be kept, with the reason."""

    entries: list[Entry]
    skipped: dict[str, str]
    torch: str


def merge_logs(folder: str) -> Recording:
    rows = [row for log in Path(folder).glob(f"*{LOG_SUFFIX}") for row in log.read_text("ascii").splitlines(True)]
    # A process that was killed may have left half a line. The order must not depend on which process was first.
    logged = [json.loads(row) for row in sorted(set(rows), key=lambda row: (len(row), row)) if row.endswith("\n")]
    by_operator: dict[str, list[Any]] = {}
    for row in logged:
        if "call" in row:
            by_operator.setdefault(row["call"]["operator"], []).append(row)
    skipped = dict(sorted(row["skipped"] for row in logged if "skipped" in row))
    return Recording(
        [entry for rows in by_operator.values() for entry in _most_varied(rows)],
        {name: reason for name, reason in skipped.items() if name not in by_operator},
        logged[0]["torch"] if logged else "",
    )


def _most_varied(rows: list[Any]) -> list[Entry]:
    """`rows` are the calls of one operator, shortest first."""
    kept: dict[str, Entry] = {}
    features: set[str] = set()
    repeats = 0
    for row in rows:
        is_repeat = features.issuperset(row["features"])
        if row["outline"] in kept or len(kept) == MOST_CALLS or (is_repeat and repeats == USUAL_CALLS - 1):
            continue
        kept[row["outline"]] = row["call"]
        features.update(row["features"])
        repeats += is_repeat
    # A call of empty tensors is short, but says little. So it does not come first.
    return sorted(kept.values(), key=lambda entry: '"values": []' in json.dumps(entry["arguments"]))
