"""What a rule of `lint` yields, and the registers that rules enter themselves in."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, TypeVar

from schemachk.findings import Rule, Severity
from schemachk.inventory.declarations import Declaration, Kernel

Subject = TypeVar("Subject")


class Problem(NamedTuple):
    """An `error` is what torch would refuse. `place` is needed where the subject has several."""

    severity: Severity
    message: str
    fix: str
    place: Declaration | Kernel | None = None


Check = Callable[[Subject], Iterator[Problem]]


class Register(Generic[Subject]):
    """The rules that look at one kind of subject. A rule's docstring is what `explain` prints."""

    def __init__(self) -> None:
        self._checks: dict[str, Check[Subject]] = {}

    def rule(self, id: str) -> Callable[[Check[Subject]], Check[Subject]]:
        return lambda check: self._checks.setdefault(id, check)

    def apply(self, subject: Subject) -> Iterator[tuple[str, Problem]]:
        return ((id, problem) for id, check in self._checks.items() for problem in check(subject))

    def described(self) -> Iterator[Rule]:
        return (Rule.documented(id, "lint", check.__doc__) for id, check in self._checks.items())
