"""The rule mechanism of `diff`, `lint`, `check` and `conform`.

A rule is a function under a `RuleSet.rule` decorator, so its id, level, documentation and logic are in one place.
The decorator returns a `Rule`, and other code refers to that object.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from importlib import import_module
from typing import Generic, Literal, NamedTuple, TypeVar

from schemachk.results.finding import Finding, Severity

Command = Literal["diff", "lint", "check", "conform", "doctor"]

Subject = TypeVar("Subject")
Problem = TypeVar("Problem")
Check = Callable[[Subject], Iterable[Problem]]

_defined: dict[str, Rule] = {}


class Documentation(NamedTuple):
    """What `explain` prints. `summary` is one line, `reason` says why it matters, and `example` shows a case."""

    id: str
    command: Command
    summary: str
    reason: str
    example: str


class Rule:
    """One kind of finding.

    `level` is the severity of its findings. A finding that proves less, such as a failure that depends on something
    unknown, can have a lower one. The docstring has a one-line summary, the reason, and an `Example:` block.
    """

    def __init__(self, id: str, command: Command, level: Severity, docstring: str | None) -> None:
        if id in _defined:
            raise ValueError(f"two rules have the id `{id}`")
        self.id = id
        self.command = command
        self.level = level
        self._docstring = docstring or ""
        _defined[id] = self

    def __repr__(self) -> str:
        return f"<Rule {self.id}>"

    def made(self, finding: Finding) -> bool:
        """Whether this is the rule behind `finding`."""
        return finding.rule == self.id

    @cached_property
    def documentation(self) -> Documentation:
        from textwrap import dedent

        summary, _, rest = self._docstring.strip().partition("\n")
        reason, _, example = rest.partition("Example:\n")
        paragraphs = [" ".join(paragraph.split()) for paragraph in reason.split("\n\n") if paragraph.strip()]
        return Documentation(self.id, self.command, summary, "\n\n".join(paragraphs), dedent(example).strip())


class RuleSet(Generic[Subject, Problem]):
    """The rules that look at one kind of subject, such as a pair of schemas or one call in a saved model.

    Every module in `packages` is imported before the first use, so a new rule there needs no entry in any list.
    """

    def __init__(self, command: Command, *packages: str) -> None:
        self.command = command
        self._packages = packages
        self._registered: list[tuple[Rule, Check[Subject, Problem]]] = []

    def rule(self, id: str, level: Severity) -> Callable[[Check[Subject, Problem]], Rule]:
        """Define a rule. The function yields a problem for each thing that it finds in the subject."""

        def define(check: Check[Subject, Problem]) -> Rule:
            rule = Rule(id, self.command, level, check.__doc__)
            self._registered.append((rule, check))
            return rule

        return define

    def also(self, rule: Rule) -> Callable[[Check[Subject, Problem]], Check[Subject, Problem]]:
        """Apply a rule of another set to this kind of subject too. Keep the function in that rule's file."""

        def register(check: Check[Subject, Problem]) -> Check[Subject, Problem]:
            self._registered.append((rule, check))
            return check

        return register

    def apply(self, subject: Subject) -> Iterator[tuple[Rule, Problem]]:
        for rule, check in self._checks:
            for problem in check(subject):
                yield rule, problem

    @property
    def rules(self) -> list[Rule]:
        return list(dict.fromkeys(rule for rule, _ in self._checks))

    @cached_property
    def _checks(self) -> list[tuple[Rule, Check[Subject, Problem]]]:
        """By module and then by line, so that the order does not depend on which module was imported first."""
        for package in self._packages:
            import_modules(package)
        return sorted(self._registered, key=lambda entry: entry[1].__module__)


@cache
def import_modules(package: str) -> None:
    """Import every module of a package and of its subpackages."""
    (folder,) = import_module(package).__path__
    for name in sorted(os.listdir(folder)):
        if name.endswith(".py") and name != "__init__.py":
            import_module(f"{package}.{name.removesuffix('.py')}")
        elif os.path.isfile(os.path.join(folder, name, "__init__.py")):
            import_modules(f"{package}.{name}")


def defined_rules() -> dict[str, Rule]:
    """The rules of the modules that have been imported so far, by id."""
    return dict(_defined)
