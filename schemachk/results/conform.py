"""The result of `conform` for one operator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from schemachk.results.finding import NOT_IN_JSON, Finding, reaches


@dataclass(frozen=True, kw_only=True)
class KernelFinding(Finding):
    """A kernel defect. `call` is the smallest input found, and `repro` is a script that fails until it is fixed."""

    schema: str
    device: str
    call: str
    repro: str
    # Whether the call is malformed. The report lists these findings apart.
    is_outside_contract: bool = field(default=False, metadata=NOT_IN_JSON)

    @property
    def present_schema(self) -> str:
        return self.schema


class UnknownReason(NamedTuple):
    """Why an operator cannot be said to pass, and what the user can do about it."""

    reason: str
    help: str


class OperatorResult(NamedTuple):
    """What was checked and found for one operator.

    `calls` counts the valid calls. `devices` really ran, and the devices in `not_run` have a kernel that did not.
    """

    name: str
    calls: int = 0
    devices: tuple[str, ...] = ()
    not_run: tuple[str, ...] = ()
    findings: Sequence[KernelFinding] = ()
    unknown_reason: UnknownReason | None = None
    # For `--save`, each as the JSON of a calls file.
    saved_calls: Sequence[Mapping[str, object]] = ()

    @property
    def doubt(self) -> UnknownReason | None:
        """An older name of `unknown_reason`, for tests that use the pytest plugin."""
        return self.unknown_reason

    @property
    def verdict(self) -> Literal["passed", "failed", "unknown"]:
        # A warning does not fail a run by default, so it must not hide that the operator could not be checked.
        if reaches(self.findings, "error" if self.unknown_reason else "warning"):
            return "failed"
        return "unknown" if self.unknown_reason else "passed"
