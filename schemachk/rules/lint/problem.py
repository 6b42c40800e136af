"""What a rule of `lint` yields."""

from __future__ import annotations

from typing import NamedTuple

from schemachk.domain.declarations import Declaration, Kernel
from schemachk.results.finding import Severity


class Problem(NamedTuple):
    """An `error` is what torch would refuse. `place` is needed where the subject has several."""

    severity: Severity
    message: str
    fix: str
    place: Declaration | Kernel | None = None
