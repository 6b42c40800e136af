"""Turns what the rules of `check` yield into findings."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from schemachk.results.check import ModelFinding, Stage
from schemachk.results.finding import most_severe_first
from schemachk.rule import RuleSet, Subject

MAX_FINDINGS = 10_000
_LONGEST_SHOWN = 500

# Fixes that many rules give.
SAVE_AGAIN = "save the model with the runtime's own release of torch"
TRY_IT = "try the model on the runtime"
TAKE_SNAPSHOT = (
    "check against a snapshot of the real runtime: `schemachk snapshot torch@path/to/python -o runtime.json`"
)


class Problem(NamedTuple):
    """What a rule of `check` yields. `method` is the method of the model that has the problem.

    The finding gets the rule's level. A failure that is not certain is only a warning, and makes the verdict unknown.
    """

    message: str
    fix: str
    operator: str | None = None
    method: str | None = None
    fails_at: Stage | None = None
    is_certain: bool = True
    unknown_as: str | None = None
    detail: str | None = None
    is_about_format: bool = False


class CheckRules(RuleSet[Subject, Problem]):
    """The rules of `check` for one kind of subject. `packages` are those that hold the rules."""

    def __init__(self, *packages: str) -> None:
        super().__init__("check", *packages)

    def check(self, subject: Subject) -> Iterator[ModelFinding]:
        for rule, problem in self.apply(subject):
            severity = "warning" if rule.level == "error" and not problem.is_certain else rule.level
            yield ModelFinding(
                rule=rule.id,
                severity=severity,
                operator=problem.operator,
                message=problem.message,
                fix=problem.fix,
                methods=() if problem.method is None else (problem.method,),
                fails_at=problem.fails_at if severity == "error" else None,
                unknown_as=problem.unknown_as,
                detail=problem.detail,
                is_about_format=problem.is_about_format,
            )


def history_hint(operator: str) -> str:
    """The end of a fix, for one of torch's own operators."""
    return f" (see `schemachk history {operator}`)" if operator.startswith("aten::") else ""


def shortened(text: str) -> str:
    """Cuts text that comes from the model, which can be of any length and can appear in many findings."""
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


def capped(findings: Iterable[ModelFinding]) -> Iterator[ModelFinding]:
    """Stops the check after `MAX_FINDINGS` findings, and adds a finding that says so."""
    rest = iter(findings)
    yield from islice(rest, MAX_FINDINGS)
    if next(rest, None):
        yield from stopped_at_limit(f"{MAX_FINDINGS:,} findings")


def stopped_at_limit(limit: str) -> Iterator[ModelFinding]:
    from schemachk.rules.models.subjects import NotChecked, unread_parts

    return unread_parts.check(NotChecked(f"the check stopped at the limit of {limit}", TRY_IT))


def merged(findings: Iterable[ModelFinding]) -> tuple[ModelFinding, ...]:
    """One finding for each cause, with every method that has it. The most severe come first."""
    methods: dict[ModelFinding, dict[str, None]] = {}
    for finding in dict.fromkeys(capped(findings)):
        cause = replace(finding, methods=()) if finding.methods else finding
        methods.setdefault(cause, {}).update(dict.fromkeys(finding.methods))
    whole = (replace(cause, methods=tuple(names)) if names else cause for cause, names in methods.items())
    return tuple(sorted(whole, key=most_severe_first))
