"""Puts together the fix of a change, from the parts that the user can act on."""

from __future__ import annotations

from collections.abc import Iterable

from schemachk.results.diff import Audience, Consumer
from schemachk.rules.changes.change import NO_EDIT, Change
from schemachk.text import listing

# What each consumer needs after its calls are corrected.
_LAST_STEPS: dict[Consumer, str] = {
    "torchscript": "save the models again",
    "lite": "save the models again",
    "export": "save the models again",
    "executorch": "export the ExecuTorch programs again",
    "cpp": "rebuild the compiled callers",
}


def full_fix(change: Change, broken: Iterable[Audience], is_between_releases: bool) -> str:
    """`broken` are the chosen consumers that break. Between two releases, only the callers can be changed."""
    if not change.for_callers:
        return change.fix
    fix = change.fix
    directions = set()
    steps: dict[str, None] = {}
    for direction, consumer in broken:
        directions.add(direction)
        if consumer in ("executorch", "cpp") and change.fix_without_defaults:
            fix = change.fix_without_defaults
        if direction == "backward" and consumer in _LAST_STEPS:
            steps[_LAST_STEPS[consumer]] = None
    for_callers = f"{change.for_callers}, then {listing(steps)}" if steps else change.for_callers
    if change.for_callers == NO_EDIT and steps:
        for_callers = listing(steps)
    if directions == {"forward"}:
        for_callers = "use the old version to save or build anything that must run on it"
    return for_callers if is_between_releases else f"{fix}; or {for_callers}"
