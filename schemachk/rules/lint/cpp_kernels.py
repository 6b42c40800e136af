"""Rules about the signatures of C++ kernels. torch makes these checks when the library loads."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from schemachk.domain.cpp_functions import CppSignature, CppValue
from schemachk.domain.declarations import Condition, Kernel, are_compatible
from schemachk.domain.extensions import always_load_together, can_load_together
from schemachk.results.finding import Severity
from schemachk.rules.lint.rule_sets import Definition, LintProblem, Registrations, registration_rules
from schemachk.schema.model import Schema
from schemachk.schema.types import GenericType, ListType, NamedType, OptionalType, Type

# A kernel that takes no SymInt gets plain integers for arguments of exactly these types.
_SYMBOLIC_TYPES = ("SymInt", "SymInt?", "SymInt[]", "SymInt[]?")
_SYMINT_ADVICE = (
    "take `c10::SymInt`, `c10::SymIntArrayRef` and their optional forms by value, for every `SymInt` of the schema or "
    "for none"
)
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


class _Difference(NamedTuple):
    """What a function does that its schema does not say. `fix` is set if there is more to advise than "agree"."""

    text: str
    fix: str | None = None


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
        problems: dict[object, LintProblem] = {}
        for variant, definition, severity in _mismatches(kernel, operator.definitions[:_MAX_COMPARED]):
            difference = _difference(variant.signature, definition.schema)
            assert difference is not None
            build = _build_words(variant.signature.conditions | definition.declaration.conditions)
            message = f"{build}its {variant.label} {difference.text}"
            fix = difference.fix or f"make the function agree with the schema at {definition.declaration.location}"
            problem = LintProblem(message, fix, kernel.key, variant.at_function, severity)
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
            if difference := _cpp_difference(later.signature, earlier.signature):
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


def _mismatches(
    kernel: Kernel, definitions: Sequence[Definition]
) -> Iterator[tuple[_Variant, Definition, Severity | None]]:
    variants = _variants(kernel)
    definitions = [each for each in definitions if can_load_together(each.declaration.extensions, kernel.extensions)]
    # Where several files define the operator, each is for another build, and has its own kernels.
    definitions = [
        each for each in definitions if each.declaration.location.file == kernel.location.file
    ] or definitions
    pairs = [
        (variant, definition)
        for variant in variants
        for definition in definitions
        if are_compatible(variant.signature.conditions, definition.declaration.conditions)
    ]
    matching = [pair for pair in pairs if _difference(pair[0].signature, pair[1].schema) is None]
    for variant, definition in pairs:
        if (variant, definition) in matching:
            continue
        its_schemas = [other.declaration for each, other in matching if each is variant]
        if any(other.location.file != definition.declaration.location.file for other in its_schemas):
            continue
        assert kernel.function is not None
        registered = kernel.function.conditions
        conditions = [registered, variant.signature.conditions - registered, definition.declaration.conditions]
        has_other_match = bool(its_schemas) or any(other is definition for _, other in matching)
        if not has_other_match or _are_nested(conditions):
            yield variant, definition, None
        elif not _may_contradict(conditions):
            yield variant, definition, "warning"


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


def _difference(function: CppSignature, schema: Schema) -> _Difference | None:
    """The first difference, in the order in which torch looks for them."""
    if schema.is_vararg or schema.is_varret:
        return None
    for value in (*function.parameters, *(function.results or ())):
        if value.replacement:
            return _Difference(f"uses `{value.written}`, which torch does not support", f"write `{value.replacement}`")
    count, wanted = len(function.parameters), len(schema.arguments)
    # A first parameter of an unknown type could be the DispatchKeySet, which the schema does not have.
    if count == wanted + 1 and function.parameters[0].exact is None:
        return None
    if count != wanted:
        return _Difference(f"takes {_counted(count, 'parameter')}, but the schema has {wanted}")
    if function.results is not None and len(function.results) != len(schema.returns):
        return _Difference(
            f"returns {_counted(len(function.results), 'value')}, but the schema has {len(schema.returns)}"
        )
    for number, (value, argument) in enumerate(zip(function.parameters, schema.arguments, strict=True), start=1):
        if not _accepts(value, _as_torch_compares(argument.type), function.takes_symint):
            text = (
                f"takes `{value.written}` as parameter {number}, but the schema has `{argument.type} {argument.name}`"
            )
            is_about_symint = _plain(value.schema_type or "") == _plain(_as_torch_compares(argument.type))
            return _Difference(text, _SYMINT_ADVICE if is_about_symint and "SymInt" in str(argument.type) else None)
    for number, (value, result) in enumerate(zip(function.results or (), schema.returns, strict=False), start=1):
        if not _accepts(value, _as_torch_compares(result.type), takes_symint=True):
            which = f" as result {number}" if len(schema.returns) > 1 else ""
            return _Difference(f"returns `{value.written}`{which}, but the schema has `{result.type}`")
    return None


def _accepts(value: CppValue, expected: str, takes_symint: bool | None) -> bool:
    if value.schema_type is None:
        return True
    without_symint = _plain(expected) if expected in _SYMBOLIC_TYPES else expected
    if takes_symint is None:
        return value.schema_type in (expected, without_symint)
    return value.schema_type == (expected if takes_symint else without_symint)


def _plain(type_: str) -> str:
    return type_.replace("SymInt", "int")


def _as_torch_compares(type_: Type) -> str:
    """Without alias annotations and list sizes."""
    match type_:
        case NamedType(name):
            return name
        case ListType(element):
            return f"{_as_torch_compares(element)}[]"
        case OptionalType(element):
            return f"{_as_torch_compares(element)}?"
        case GenericType(name, parameters):
            return f"{name}({', '.join(map(_as_torch_compares, parameters))})"


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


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
        and (not schemas or any(not (_difference(first, each) or _difference(second, each)) for each in schemas))
    )


def _cpp_difference(one: CppSignature, other: CppSignature) -> tuple[str, str] | None:
    """What `one` has in words, and the type that `other` has in its place."""
    if len(one.parameters) != len(other.parameters):
        return None
    for number, (ours, theirs) in enumerate(zip(one.parameters, other.parameters, strict=True), start=1):
        if ours.exact and theirs.exact and ours.exact != theirs.exact:
            return f"takes `{ours.written}` as parameter {number}", theirs.written
    if one.result.exact and other.result.exact and one.result.exact != other.result.exact:
        return f"returns `{one.result.written}`", other.result.written
    return None


def _always_load_together(one: _Variant, other: _Variant) -> bool:
    in_one_library = one.kernel.location.file == other.kernel.location.file or always_load_together(
        one.kernel.extensions, other.kernel.extensions
    )
    return in_one_library and _are_nested([one.signature.conditions, other.signature.conditions])
