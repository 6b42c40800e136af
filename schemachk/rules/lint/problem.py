"""What a rule of `lint` yields."""

from __future__ import annotations

from typing import NamedTuple

from schemachk.findings import Severity
from schemachk.inventory.declarations import Declaration, Kernel


class Problem(NamedTuple):
    """An `error` is what torch would refuse. `place` is needed where the subject has several."""

    severity: Severity
    message: str
    fix: str
    place: Declaration | Kernel | None = None
