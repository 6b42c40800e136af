"""Applies the rules of `lint` to a project's call sites, Python kernels and `custom_op` functions."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator

from schemachk.domain.declarations import Target
from schemachk.domain.usage import CallSite, InferredOperator, PythonKernel
from schemachk.location import Location
from schemachk.results.lint import LintFinding
from schemachk.rule import Rule
from schemachk.rules.lint.catalogue import Catalogue
from schemachk.rules.lint.rule_sets import (
    CheckedCall,
    CheckedKernel,
    LintProblem,
    TargetedFunction,
    call_rules,
    function_rules,
    kernel_rules,
)
from schemachk.schema.model import base_name_of


def lint_calls(sites: Iterable[CallSite], catalogue: Catalogue, removed: Container[str] = ()) -> Iterator[LintFinding]:
    """`removed` are the operators that a change under review removes."""
    for site in sites:
        overloads = None if site.is_guarded or "*" in site.operator else catalogue.overloads(site.operator)
        if overloads is None:
            continue
        candidates = [known for known in overloads if site.overload is None or known.schema.name == site.name]
        was_removed = site.name in removed
        subject = CheckedCall(site, overloads, candidates, catalogue, was_removed)
        yield from _findings(call_rules.apply(subject), site.name, site.location)


def lint_kernels(kernels: Iterable[PythonKernel], catalogue: Catalogue) -> Iterator[LintFinding]:
    for kernel in kernels:
        base_name = base_name_of(kernel.name)
        schemas = [known for known in catalogue.overloads(base_name) or () if known.schema.name == kernel.name]
        if kernel.is_guarded and any(known.is_from_torch for known in schemas):
            continue  # it may be written for another release
        problems = list(kernel_rules.apply(CheckedKernel(kernel, schemas))) if schemas else []
        if problems and not catalogue.may_have_unread_schema(base_name):
            yield from _findings(problems, kernel.name, kernel.location)


def lint_functions(
    operators: Iterable[InferredOperator], target: Target, always_refused: Container[str]
) -> Iterator[LintFinding]:
    for operator in operators:
        problems = function_rules.apply(TargetedFunction(operator, target, always_refused))
        yield from _findings(problems, operator.name, operator.location)


def _findings(problems: Iterable[tuple[Rule, LintProblem]], operator: str, location: Location) -> Iterator[LintFinding]:
    for rule, problem in problems:
        yield LintFinding(
            rule=rule.id,
            severity=problem.severity or rule.level,
            operator=operator,
            message=problem.message,
            fix=problem.fix,
            location=location,
            detail=problem.detail,
            schema=None,
        )
