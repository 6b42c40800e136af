"""The subjects that the rules of `lint` look at, with one rule set for each, and what those rules yield."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from schemachk.domain.declarations import Declaration, Kernel, Target
from schemachk.domain.usage import CallSite, InferredOperator, Lifetime, PythonKernel
from schemachk.errors import SchemaError
from schemachk.location import Location
from schemachk.results.finding import Severity
from schemachk.rule import RuleSet
from schemachk.rules.lint.catalogue import Catalogue, KnownSchema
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


class Fault(NamedTuple):
    """One way in which a call or a kernel disagrees with its schema, and what to do about it."""

    cause: str
    fix: str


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
    definition could be in code that was not read, or in another project. `has_side_effect` means that it may be
    registered as having one. `lifetimes` has the definitions that do not last, by location.
    """

    name: str
    definitions: Sequence[Definition]
    kernels: Sequence[Kernel]
    may_be_defined_elsewhere: bool
    has_side_effect: bool = False
    lifetimes: Mapping[Location, Lifetime] = {}

    def lifetime_of(self, declaration: Declaration) -> Lifetime:
        return self.lifetimes.get(declaration.location, Lifetime())


class CheckedCall(NamedTuple):
    """A call site, with all `overloads` of its operator, and the `candidates` among them that it can mean.

    `was_removed` is set if the change under review removes the operator.
    """

    site: CallSite
    overloads: Sequence[KnownSchema]
    candidates: Sequence[KnownSchema]
    catalogue: Catalogue
    was_removed: bool


class CheckedKernel(NamedTuple):
    """A Python kernel or fake, with the schema that its operator has in each build."""

    kernel: PythonKernel
    schemas: Sequence[KnownSchema]


class TargetedFunction(NamedTuple):
    """An operator that is made from a Python function, and the release that must accept it.

    `always_refused` are the features that no release accepts.
    """

    operator: InferredOperator
    target: Target
    always_refused: Container[str]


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
# Each use of `torch.ops` that is not guarded.
call_rules: RuleSet[CheckedCall, LintProblem] = RuleSet("lint", _PACKAGE)
# Each Python function that is a kernel or a fake of a known operator.
kernel_rules: RuleSet[CheckedKernel, LintProblem] = RuleSet("lint", _PACKAGE)
# Each function that torch infers a schema from, with the target release.
function_rules: RuleSet[TargetedFunction, LintProblem] = RuleSet("lint", _PACKAGE)
