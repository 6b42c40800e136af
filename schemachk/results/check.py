"""The result of `check` for one model on one runtime."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from schemachk.results.finding import NOT_IN_JSON, SEVERITIES, Finding, Proof

Verdict = Literal["compatible", "incompatible", "unknown"]
Stage = Literal["load", "call"]


@dataclass(frozen=True, kw_only=True)
class ModelFinding(Finding):
    """A finding about a model. An error is a proven failure, and a warning is something that could not be decided.

    `methods` are the model's methods that contain the cause. If `fails_at` is `load`, the whole model fails. If it is
    `call`, only these methods do.
    """

    methods: tuple[str, ...] = ()
    fails_at: Stage | None = None
    # A more exact word than `unknown`. Text reports show it if every undecided finding of a result has it.
    unknown_as: str | None = field(default=None, repr=False, metadata=NOT_IN_JSON)
    # True if the runtime does not load this format, or this version of it.
    is_about_format: bool = field(default=False, repr=False, metadata=NOT_IN_JSON)
    # True for a failure that another build of the same release would not have.
    depends_on_build: bool = field(default=False, repr=False, metadata=NOT_IN_JSON)


class CheckResult(NamedTuple):
    """The verdict on a model and a runtime, which are named as the user typed them.

    `findings` and `verdict` follow the configuration. `silenced` holds the findings that it turned off or allowed.
    """

    model: str
    runtime: str
    verdict: Verdict
    findings: tuple[ModelFinding, ...]
    silenced: tuple[ModelFinding, ...] = ()

    @property
    def accepted(self) -> list[ModelFinding]:
        """The failures and undecided findings that the configuration lowered, turned off or allowed."""
        findings = [*filter(is_lowered, self.findings), *self.silenced]
        return [finding for finding in findings if finding.proves is not Proof.NOTE]


def is_lowered(finding: Finding) -> bool:
    """Whether the configuration gave the finding a lower severity than its rule did."""
    return SEVERITIES.index(finding.severity) > SEVERITIES.index(finding.original_severity or finding.severity)


def verdict_of(findings: Iterable[Finding]) -> Verdict:
    severities = {finding.severity for finding in findings}
    if "error" in severities:
        return "incompatible"
    return "unknown" if "warning" in severities else "compatible"
