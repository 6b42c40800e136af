"""What `check` says of a model on a runtime."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from schemachk.results.finding import Finding

Verdict = Literal["compatible", "incompatible", "unknown"]
Stage = Literal["load", "call"]


@dataclass(frozen=True, kw_only=True)
class ModelFinding(Finding):
    """An error is a proven failure, and a warning is something that could not be decided.

    `methods` are those in which the cause lies. At `load` the whole model fails, and at `call` only they do.
    """

    methods: tuple[str, ...] = ()
    fails_at: Stage | None = None


class CheckResult(NamedTuple):
    """`model` and `runtime` are as the user typed them."""

    model: str
    runtime: str
    verdict: Verdict
    findings: tuple[ModelFinding, ...]


def verdict_of(findings: Iterable[Finding]) -> Verdict:
    severities = {finding.severity for finding in findings}
    return "incompatible" if "error" in severities else "unknown" if "warning" in severities else "compatible"
