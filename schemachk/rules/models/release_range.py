"""The note by which the CI reports say where a model runs, when `check` tries every bundled release."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from schemachk.results.check import ModelFinding
from schemachk.rules.models.findings import CheckRules, Problem


class ReleaseRange(NamedTuple):
    """`where` is such as `runs on torch 2.4 to 2.15, and fails on 1.9 to 2.3; on 2.3`. `cause` is why it fails."""

    where: str
    cause: ModelFinding | None


release_ranges = CheckRules[ReleaseRange]()


@release_ranges.rule("release-range", "info")
def release_range(span: ReleaseRange) -> Iterator[Problem]:
    """The bundled releases that run a model, and why the nearest others do not.

    With no --runtime, the SARIF, GitHub, JUnit and Markdown reports have this note for each model. The text report
    shows the same as a list, and the JSON has a result for each release. It does not change the exit status.

    Example:
        schemachk check model.pt --format markdown
    """
    if span.cause is None:
        yield Problem(span.where, "name the runtime that you ship with --runtime")
    else:
        yield Problem(f"{span.where}: {span.cause.rule}: {span.cause.message}", span.cause.fix, span.cause.operator)
