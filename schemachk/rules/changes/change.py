"""What a rule yields, and the registers that rules enter themselves in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from schemachk.findings import Rule
from schemachk.rules.changes.calls import EVERYONE, Audience, Fault
from schemachk.rules.changes.pairing import SchemaPair

Subject = TypeVar("Subject")


class Change(NamedTuple):
    """One difference, and how to learn whom it breaks.

    A rule about how calls bind gives `alone`, the old schema with only this difference, and calls are played against
    it. Any other rule states its `faults`. `risks` are faults that depend on how the operator is used.
    """

    message: str
    fix: str
    alone: SchemaPair | None = None
    faults: Mapping[Audience, Fault] = {}
    risks: Mapping[Audience, Fault] = {}
    operator: str | None = None


def for_all(fault: Fault, audiences: Iterable[Audience] = EVERYONE) -> dict[Audience, Fault]:
    return dict.fromkeys(audiences, fault)


BACKWARD = tuple(audience for audience in EVERYONE if audience[0] == "backward")


class Register(Generic[Subject]):
    """The rules that look at one kind of subject. A rule's docstring is what `explain` prints."""

    def __init__(self) -> None:
        self.checks: dict[str, Callable[[Subject], Iterator[Change]]] = {}

    def rule(self, id: str) -> Callable[[Callable[[Subject], Iterator[Change]]], Callable[[Subject], Iterator[Change]]]:
        return lambda check: self.checks.setdefault(id, check)

    def apply(self, subject: Subject) -> Iterator[tuple[str, Change]]:
        return ((id, change) for id, check in self.checks.items() for change in check(subject))

    def described(self) -> Iterator[Rule]:
        return (Rule.documented(id, "diff", check.__doc__) for id, check in self.checks.items())
