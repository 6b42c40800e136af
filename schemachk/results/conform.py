"""What `conform` says of an operator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from schemachk.results.finding import Finding, reaches


@dataclass(frozen=True, kw_only=True)
class KernelFinding(Finding):
    """`call` shows the smallest input found, and `repro` is a script that fails for as long as the defect is there."""

    schema: str
    device: str
    call: str
    repro: str

    @property
    def present_schema(self) -> str:
        return self.schema


class Doubt(NamedTuple):
    """Why an operator cannot be said to pass, and what the user can do about it."""

    reason: str
    help: str


class OperatorResult(NamedTuple):
    """`calls` counts the valid calls made. `devices` really ran, and `not_run` have a kernel that did not."""

    name: str
    calls: int = 0
    devices: tuple[str, ...] = ()
    not_run: tuple[str, ...] = ()
    findings: Sequence[KernelFinding] = ()
    doubt: Doubt | None = None

    @property
    def verdict(self) -> Literal["passed", "failed", "unknown"]:
        if reaches(self.findings, "warning"):
            return "failed"
        return "unknown" if self.doubt else "passed"
