"""The subjects that the rules of `lint` look at, with one rule set for each, and what those rules yield."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from schemachk.domain.declarations import Declaration, Kernel, Target
from schemachk.errors import SchemaError
from schemachk.results.finding import Severity
from schemachk.rule import RuleSet
from schemachk.schema.model import Schema

_PACKAGE = "schemachk.rules.lint"


class LintProblem(NamedTuple):
    """One mistake that a rule of `lint` found."""

    message: str
    fix: str
    # Becomes `Finding.detail`. Allow lists store it, so it must stay the same in later releases.
    detail: str | None = None
    # Where to report it. Needed if the rule's subject has several declarations or kernels.
    at: Declaration | Kernel | None = None
    # Set only if this problem proves less than the rule's level says.
    severity: Severity | None = None


class Definition(NamedTuple):
    """A declaration whose schema could be parsed."""

    declaration: Declaration
    schema: Schema


class TargetedDefinition(NamedTuple):
    """A definition, and the release of torch that must accept it."""

    declaration: Declaration
    schema: Schema
    target: Target


class Registrations(NamedTuple):
    """All that a project registers under one operator name.

    `kernels` includes the unreadable registrations that may be for this name. `may_be_defined_elsewhere` says that a
    definition could be in code that was not read, or in another project.
    """

    name: str
    definitions: Sequence[Definition]
    kernels: Sequence[Kernel]
    may_be_defined_elsewhere: bool


# Each schema that cannot be parsed.
syntax_rules: RuleSet[SchemaError, LintProblem] = RuleSet("lint", _PACKAGE)
# Each definition, with the target release.
target_rules: RuleSet[TargetedDefinition, LintProblem] = RuleSet("lint", _PACKAGE)
# The schema of each definition.
schema_rules: RuleSet[Schema, LintProblem] = RuleSet("lint", _PACKAGE)
# Each name that has a definition or a kernel.
registration_rules: RuleSet[Registrations, LintProblem] = RuleSet("lint", _PACKAGE)
# The definitions of all overloads of each name.
overload_rules: RuleSet[Sequence[Definition], LintProblem] = RuleSet("lint", _PACKAGE)
