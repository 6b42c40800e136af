"""Rules about the signatures of C++ kernels. torch makes these checks when the library loads."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from schemachk.domain.cpp_functions import CppSignature
from schemachk.domain.declarations import Condition, Declaration, Kernel, are_compatible
from schemachk.domain.extensions import always_load_together, can_load_together
from schemachk.results.finding import Severity
from schemachk.rules.lint.cpp_comparison import Difference, cpp_difference, schema_difference
from schemachk.rules.lint.rule_sets import Definition, LintProblem, Registrations, registration_rules
from schemachk.schema.model import Schema

# Limits the comparisons for an operator with very many definitions or kernels.
_MAX_COMPARED = 50


class _Variant(NamedTuple):
    """A kernel in one build."""

    kernel: Kernel
    signature: CppSignature

    @property
    def label(self) -> str:
        name = f" `{self.signature.name}`" if self.signature.name else ""
        is_for_one_key = self.kernel.key is not None and not self.kernel.key.startswith("Composite")
        return f"{self.kernel.key} kernel{name}" if is_for_one_key else f"kernel{name}"

    @property
    def at_function(self) -> Kernel:
        return self.kernel._replace(location=self.signature.location)


class _Pair(NamedTuple):
    """A kernel and a definition that can be in one build. `difference` is None if they match."""

    variant: _Variant
    declaration: Declaration
    difference: Difference | None


@registration_rules.rule("cpp-kernel-mismatch", "error")
def cpp_kernel_mismatch(operator: Registrations) -> Iterator[LintProblem]:
    """The parameters or results of a C++ kernel do not match the schema.

    torch compares their number and types when the library loads, and aborts the process if they differ. Each `#if`
    branch is checked. It is a warning if the schema and the function depend on different `#if` tests, since no build
    may combine the two branches.

    Example:
        m.def("crop(Tensor x, int size) -> Tensor");
        at::Tensor crop(const at::Tensor& x);        given to m.impl("crop", &crop)
    """
    for kernel in operator.kernels[:_MAX_COMPARED]:
        pairs = _pairs(kernel, operator.definitions[:_MAX_COMPARED])
        depends_on_build = len({pair.difference for pair in pairs}) > 1
        problems: dict[object, LintProblem] = {}
        for pair in pairs:
            variant, declaration, difference = pair
            if difference is None or (severity := _severity(pair, pairs)) is None:
                continue
            build = _build_words(variant.signature.conditions | declaration.conditions) if depends_on_build else ""
            fix = difference.fix or f"make the function agree with the schema at {declaration.location}"
            message = f"{build}its {variant.label} {difference.text}"
            problem = LintProblem(
                message, fix, kernel.key, variant.at_function, None if severity == "error" else severity
            )
            problems.setdefault((variant.signature.location, difference, severity), problem)
        yield from problems.values()


@registration_rules.rule("cpp-kernels-differ", "error")
def cpp_kernels_differ(operator: Registrations) -> Iterator[LintProblem]:
    """Two C++ kernels of one operator have different C++ types.

    Both can match the schema, but torch also requires the same C++ signature, down to `const` and `&`, and aborts the
    process when the second one loads. Kernels that take `c10::SymInt` are compared only with each other. It is a
    warning if the two may be in different builds.

    Example:
        at::Tensor crop_cpu(const at::Tensor& x);
        at::Tensor crop_cuda(at::Tensor x);
    """
    schemas = [definition.schema for definition in operator.definitions[:_MAX_COMPARED]]
    variants = [
        variant
        for kernel in operator.kernels[:_MAX_COMPARED]
        for variant in _variants(kernel)
        if variant.kernel.name == operator.name
    ]
    reported = set()
    for index, later in enumerate(variants):
        for earlier in variants[: min(index, _MAX_COMPARED)]:
            if later.kernel in reported or not _are_compared(earlier, later, schemas):
                continue
            if difference := cpp_difference(later.signature, earlier.signature):
                reported.add(later.kernel)
                ours, theirs = difference
                other = f"its {earlier.label} at {earlier.signature.location}"
                message = f"its {later.label} {ours}, but {other} has `{theirs}`"
                is_certain = _always_load_together(earlier, later)
                yield LintProblem(
                    message if is_certain else f"{message}, which fails if both load",
                    "give both functions exactly the same parameter and return types",
                    later.kernel.key,
                    later.at_function,
                    None if is_certain else "warning",
                )


def _variants(kernel: Kernel) -> list[_Variant]:
    """A kernel whose name was not read in full may belong to another operator."""
    if kernel.function is None or "*" in kernel.name:
        return []
    return [_Variant(kernel, signature) for signature in kernel.function.signatures]


def _pairs(kernel: Kernel, definitions: Sequence[Definition]) -> list[_Pair]:
    related = [each for each in definitions if can_load_together(each.declaration.extensions, kernel.extensions)]
    # Where several files define the operator, each is for another build, and has its own kernels.
    in_same_file = [each for each in related if each.declaration.location.file == kernel.location.file]
    return [
        _Pair(variant, declaration, schema_difference(variant.signature, schema))
        for declaration, schema in in_same_file or related
        for variant in _variants(kernel)
        if are_compatible(variant.signature.conditions, declaration.conditions)
    ]


def _severity(mismatch: _Pair, pairs: Sequence[_Pair]) -> Severity | None:
    """If either side matches something else, no build may put these two together. None if that is likely."""
    variant, declaration, _ = mismatch
    matches = [pair for pair in pairs if pair.difference is None]
    its_schemas = [pair.declaration for pair in matches if pair.variant == variant]
    if not its_schemas and all(pair.declaration != declaration for pair in matches):
        return "error"
    if any(other.location.file != declaration.location.file for other in its_schemas):
        return None
    registered = variant.kernel.function.conditions if variant.kernel.function else frozenset()
    conditions = [registered, variant.signature.conditions - registered, declaration.conditions]
    if _are_nested(conditions):
        return "error"
    return None if _may_contradict(conditions) else "warning"


def _are_nested(conditions: Sequence[frozenset[Condition]]) -> bool:
    """Whether one of the `#if` branches implies all the others, so that some build takes them all."""
    return frozenset().union(*conditions) in conditions


def _may_contradict(conditions: Sequence[frozenset[Condition]]) -> bool:
    """Whether two of the branches test one macro in different words, as `V >= 12` and `V < 12` do."""

    def macros(tests: frozenset[Condition]) -> set[str]:
        return {word for test, _ in tests for word in re.findall(r"\b[A-Za-z_]\w*", test)} - {"defined"}

    return any(macros(one - other) & macros(other - one) for one in conditions for other in conditions)


def _build_words(conditions: frozenset[Condition]) -> str:
    tests = [f"`{test}` is {'true' if holds else 'false'}" for test, holds in sorted(conditions)]
    return f"where {' and '.join(tests)}, " if tests else ""


def _are_compared(one: _Variant, other: _Variant, schemas: Sequence[Schema]) -> bool:
    """Whether torch would compare them. A function that does not match the schema is reported for that alone."""
    first, second = one.signature, other.signature
    # Two files with a kernel for the same key are for different builds.
    is_alternative = one.kernel.key == other.kernel.key and one.kernel.location.file != other.kernel.location.file
    if one.kernel is other.kernel or is_alternative or first.takes_symint is None:
        return False
    return (
        first.takes_symint == second.takes_symint
        and are_compatible(first.conditions, second.conditions)
        and not _may_contradict([first.conditions, second.conditions])
        and can_load_together(one.kernel.extensions, other.kernel.extensions)
        and (
            not schemas
            or any(not (schema_difference(first, each) or schema_difference(second, each)) for each in schemas)
        )
    )


def _always_load_together(one: _Variant, other: _Variant) -> bool:
    in_one_library = one.kernel.location.file == other.kernel.location.file or always_load_together(
        one.kernel.extensions, other.kernel.extensions
    )
    return in_one_library and _are_nested([one.signature.conditions, other.signature.conditions])
