"""Makes the findings of `check`, and the verdict that follows from them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from schemachk.results.check import ModelFinding, Stage
from schemachk.results.finding import most_severe_first

MAX_FINDINGS = 10_000
_LONGEST_SHOWN = 500


def failure(
    rule: str, message: str, fix: str, at: Stage | None = "load", operator: str | None = None, method: str | None = None
) -> ModelFinding:
    methods = () if method is None else (method,)
    return ModelFinding(
        rule=rule, severity="error", operator=operator, message=message, fix=fix, methods=methods, fails_at=at
    )


def doubt(rule: str, message: str, fix: str, operator: str | None = None, method: str | None = None) -> ModelFinding:
    return replace(failure(rule, message, fix, operator=operator, method=method), severity="warning", fails_at=None)


def note(rule: str, message: str, fix: str) -> ModelFinding:
    return replace(doubt(rule, message, fix), severity="info")


def shortened(text: str) -> str:
    """For what a model can make as long as it likes, and have quoted in many findings."""
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


def capped(findings: Iterable[ModelFinding]) -> Iterator[ModelFinding]:
    """Stops the work that yields them once there are too many, and says so."""
    rest = iter(findings)
    yield from islice(rest, MAX_FINDINGS)
    if next(rest, None):
        yield unfinished(f"{MAX_FINDINGS:,} findings")


def unfinished(limit: str) -> ModelFinding:
    return doubt("model-not-read", f"the check stopped at the limit of {limit}", "try the model on the runtime")


def merged(findings: Iterable[ModelFinding]) -> tuple[ModelFinding, ...]:
    """One finding for each cause, with every method that has it."""
    methods: dict[ModelFinding, dict[str, None]] = {}
    for finding in capped(findings):
        methods.setdefault(replace(finding, methods=()), {}).update(dict.fromkeys(finding.methods))
    whole = (replace(finding, methods=tuple(names)) for finding, names in methods.items())
    return tuple(sorted(whole, key=most_severe_first))
