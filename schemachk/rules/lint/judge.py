"""Applies the rules of `lint` to what a project declares."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator

from schemachk.domain.declarations import Declaration, Kernel, Target
from schemachk.domain.operators import BlindSpot, Operator
from schemachk.domain.patterns import NamePatterns
from schemachk.errors import SchemaError
from schemachk.results.lint import LintFinding
from schemachk.rule import Rule
from schemachk.rules.lint.definitions import Defined, Record, definitions
from schemachk.rules.lint.problem import Problem
from schemachk.rules.lint.refusals import Candidate, mistakes, refusals
from schemachk.rules.lint.signatures import signatures
from schemachk.schema.model import base_name_of, namespace_of

# A project that adds to these does not hold all their operators.
_SHARED_NAMESPACES = {"aten", "prim", "prims", "quantized", "quantized_decomposed", "vllm"}


def judge(
    declarations: Iterable[Declaration],
    kernels: Iterable[Kernel],
    spots: Collection[BlindSpot],
    target: Target,
    only: Container[str] | None = None,
) -> Iterator[LintFinding]:
    """With `only`, the operators of other base names are passed over."""
    declarations, kernels = list(declarations), list(kernels)
    defined: dict[str, list[Defined]] = {}
    overloads: dict[str, list[Defined]] = {}
    for declaration in declarations:
        if only is not None and base_name_of(declaration.name) not in only:
            continue
        try:
            schema = Operator("", declaration.text).schema
        except SchemaError as error:
            problems = list(mistakes.apply(error))
        else:
            problems = [*refusals.apply(Candidate(declaration, schema, target)), *signatures.apply(schema)]
            for group in (defined.setdefault(schema.name, []), overloads.setdefault(schema.base_name, [])):
                group.append(Defined(declaration, schema))
        yield from (_finding(rule, problem, declaration) for rule, problem in problems)

    by_name: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        by_name.setdefault(kernel.name, []).append(kernel)
    patterns = NamePatterns(name for name in by_name if "*" in name)
    names = {declaration.name for declaration in declarations}
    ours = {namespace_of(name) for name in names} - _SHARED_NAMESPACES
    # Where some names are computed, as in a template, the operators of the others may be too.
    templates = {kernel.location.file for kernel in kernels if "*" in kernel.name}
    for name in dict.fromkeys([*defined, *by_name]):
        if "*" in name or (only is not None and base_name_of(name) not in only):
            continue
        own = [kernel for key in (name, *patterns.matching(name)) for kernel in by_name.get(key, ())]
        is_templated = all(kernel.location.file in templates for kernel in by_name.get(name, ()))
        hiding = (spot for spot in spots if (spot.is_specific or is_templated) and spot.may_hide(name))
        may_exist = name in names or namespace_of(name) not in ours or any(hiding)
        record = Record(name, defined.get(name, ()), own, overloads.get(base_name_of(name), ()), may_exist)
        yield from (
            _finding(rule, problem, problem.place) for rule, problem in definitions.apply(record) if problem.place
        )


def _finding(rule: Rule, problem: Problem, place: Declaration | Kernel) -> LintFinding:
    return LintFinding(
        rule=rule.id,
        severity=problem.severity,
        operator=place.name or None,
        message=problem.message,
        fix=problem.fix,
        location=place.location,
        schema=place.text if isinstance(place, Declaration) else None,
    )
