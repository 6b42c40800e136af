"""Where rules that are functions enter themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from schemachk.findings import Rule

Subject = TypeVar("Subject")
Result = TypeVar("Result")
Check = Callable[[Subject], Iterator[Result]]


class Register(Generic[Subject, Result]):
    """The rules that look at one kind of subject. A rule's docstring is what `explain` prints."""

    def __init__(self) -> None:
        self.checks: dict[str, Check[Subject, Result]] = {}

    def rule(self, id: str) -> Callable[[Check[Subject, Result]], Check[Subject, Result]]:
        return lambda check: self.checks.setdefault(id, check)

    def apply(self, subject: Subject) -> Iterator[tuple[str, Result]]:
        return ((id, result) for id, check in self.checks.items() for result in check(subject))

    def described(self, command: str) -> Iterator[Rule]:
        return (Rule.documented(id, command, check.__doc__) for id, check in self.checks.items())
