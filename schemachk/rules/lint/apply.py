"""Applies the rules of `lint` to what a project declares."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from schemachk.domain.declarations import Declaration, Kernel, Target
from schemachk.domain.operators import BlindSpot, Operator
from schemachk.domain.patterns import NamePatterns
from schemachk.domain.usage import PythonUsage
from schemachk.errors import SchemaError
from schemachk.results.lint import LintFinding
from schemachk.rule import Rule
from schemachk.rules.lint.namespaces import Namespaces
from schemachk.rules.lint.rule_sets import (
    Definition,
    LintProblem,
    Registrations,
    TargetedDefinition,
    overload_rules,
    registration_rules,
    schema_rules,
    syntax_rules,
    target_rules,
)
from schemachk.schema.model import base_name_of


def lint_project(
    declarations: Sequence[Declaration],
    kernels: Iterable[Kernel],
    blind_spots: Collection[BlindSpot],
    imported_packages: Container[str],
    target: Target,
    only: Container[str] | None = None,
    python: PythonUsage | None = None,
) -> Iterator[LintFinding]:
    """With `only`, just the operators with those base names are checked."""

    def is_chosen(name: str) -> bool:
        return only is None or base_name_of(name) in only

    by_name: dict[str, list[Definition]] = {}
    by_base_name: dict[str, list[Definition]] = {}
    for declaration in declarations:
        if not is_chosen(declaration.name):
            continue
        try:
            schema = Operator("", declaration.text).schema
        except SchemaError as error:
            yield from (replace(each, syntax_error=error) for each in _findings(syntax_rules.apply(error), declaration))
            continue
        yield from _findings(target_rules.apply(TargetedDefinition(declaration, schema, target)), declaration)
        yield from _findings(schema_rules.apply(schema), declaration)
        by_name.setdefault(schema.name, []).append(Definition(declaration, schema))
        by_base_name.setdefault(schema.base_name, []).append(Definition(declaration, schema))

    kernels_by_name: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        kernels_by_name.setdefault(kernel.name, []).append(kernel)
    names = [name for name in by_name | kernels_by_name if "*" not in name and is_chosen(name)]
    declared = {declaration.name for declaration in declarations}
    namespaces = Namespaces(declarations, imported_packages)
    unread = _UnreadCode(kernels_by_name, blind_spots)
    python = python or PythonUsage()
    side_effects = NamePatterns(python.side_effects)
    for name in names:
        may_be_elsewhere = name in declared or namespaces.may_come_from_outside(name) or unread.may_define(name)
        own_kernels = [*kernels_by_name.get(name, ()), *unread.possible_kernels(name)]
        has_side_effect = bool(side_effects.matching(name) or side_effects.matching(base_name_of(name)))
        registrations = Registrations(
            name, by_name.get(name, ()), own_kernels, may_be_elsewhere, has_side_effect, python.lifetimes
        )
        yield from _findings(registration_rules.apply(registrations))
    for overloads in by_base_name.values():
        yield from _findings(overload_rules.apply(overloads))


class _UnreadCode:
    """The registrations that could not be read fully. The name of such a kernel has a `*` for its unknown part."""

    def __init__(self, kernels: Mapping[str, Sequence[Kernel]], blind_spots: Collection[BlindSpot]) -> None:
        computed = [name for name in kernels if "*" in name]
        self._kernels = kernels
        self._blind_spots: dict[str, list[BlindSpot]] = {}
        for spot in blind_spots:
            self._blind_spots.setdefault(spot.pattern, []).append(spot)
        self._hidden = NamePatterns(self._blind_spots)
        self._patterns = NamePatterns(computed)
        self._templates = {kernel.location.file for name in computed for kernel in kernels[name]}

    def possible_kernels(self, name: str) -> list[Kernel]:
        return [kernel for pattern in self._patterns.matching(name) for kernel in self._kernels[pattern]]

    def may_define(self, name: str) -> bool:
        """A gap that could have any name counts only for the kernels of a file that computes names, like a template."""
        is_in_template = all(kernel.location.file in self._templates for kernel in self._kernels.get(name, ()))
        spots = (spot for pattern in self._hidden.matching(name) for spot in self._blind_spots[pattern])
        return any((spot.is_specific or is_in_template) and spot.may_hide(name) for spot in spots)


def _findings(
    problems: Iterable[tuple[Rule, LintProblem]], declaration: Declaration | None = None
) -> Iterator[LintFinding]:
    for rule, problem in problems:
        at = problem.at or declaration
        assert at is not None, f"{rule} must say with `at` where its problem is"
        yield LintFinding(
            rule=rule.id,
            severity=problem.severity or rule.level,
            operator=at.name or None,
            message=problem.message,
            fix=problem.fix,
            location=at.location,
            detail=problem.detail,
            schema=at.text if isinstance(at, Declaration) else None,
        )
