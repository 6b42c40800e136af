"""Rules about all the definitions and kernels of one operator."""

from __future__ import annotations

from collections.abc import Iterator
from os.path import basename

from schemachk.domain.declarations import Declaration, are_compatible
from schemachk.domain.extensions import always_load_together, can_load_together
from schemachk.results.finding import Severity
from schemachk.rules.lint.rule_sets import Definition, LintProblem, Registrations, registration_rules
from schemachk.schema.types import holds_tensors

# The `detail` of a `kernel-without-operator` finding that is about a fake.
FAKE_WITHOUT_OPERATOR = "fake"

_CODE_LANGUAGES = ("C++", "Python")
# Each definition of a name is compared with at most this many earlier ones.
_MAX_EARLIER = 50


@registration_rules.rule("defined-twice", "error")
def defined_twice(operator: Registrations) -> Iterator[LintProblem]:
    """An operator is defined in two places.

    torch refuses the second definition. It is an error if both are certain to load, a warning if that depends on the
    build, and a note if Python code guards one of them. A `custom_op` or `triton_op` may replace another, and a
    definition in a `_scoped_library` ends with its `with` block.

    Example:
        m.def("crop(Tensor x) -> Tensor");          in C++
        lib.define("crop(Tensor x) -> Tensor")      in Python
    """
    for (first, first_schema), (second, second_schema) in _repeated_definitions(operator):
        if all(operator.lifetime_of(side).is_replaceable for side in (first, second)):
            continue
        message = f"this operator is also defined at {first.location}"
        fix = "keep one definition, and register only kernels elsewhere"
        file_name = basename(second.location.file)
        if _always_load_together(first, second):
            yield LintProblem(message, fix, file_name, second)
        elif first_schema == second_schema and (first.language == "YAML") == (second.language == "YAML"):
            is_guarded = any(side.language in ("Python", "YAML") and side.conditions for side in (first, second))
            is_other_yaml_file = first.language == "YAML" and first.location.file != second.location.file
            severity: Severity = "info" if is_guarded or is_other_yaml_file else "warning"
            yield LintProblem(f"{message}, which fails if both load", fix, file_name, second, severity)


@registration_rules.rule("schema-conflict", "warning")
def schema_conflict(operator: Registrations) -> Iterator[LintProblem]:
    """An operator has two different schemas.

    Which one a caller gets depends on what has been loaded. The branches of one `#if` are not compared.

    Example:
        m.def("crop(Tensor x, int size=224) -> Tensor");          in C++
        lib.define("crop(Tensor x, int size=256) -> Tensor")      in a Python fallback
    """
    for first, second in _repeated_definitions(operator):
        if first.schema != second.schema:
            message = f"this operator has another schema at {first.declaration.location}: `{first.schema}`"
            yield LintProblem(message, "make the two the same", str(second.schema), second.declaration)


@registration_rules.rule("kernel-without-operator", "warning")
def kernel_without_operator(operator: Registrations) -> Iterator[LintProblem]:
    """A kernel is registered for a name that nothing defines.

    Usually the name is misspelt, or the operator was removed. torch accepts such a kernel, but nothing can call it.
    `register_fake` raises on import. It is a warning because a library that was not read may define the name, and an
    error for a fake whose operator the change under review removes.

    Example:
        m.def("crop(Tensor x) -> Tensor");
        m.impl("corp", &crop);
    """
    if operator.definitions or operator.may_be_defined_elsewhere:
        return
    fix = "correct the name, define it, or drop the registration"
    own = [kernel for kernel in operator.kernels if kernel.name == operator.name]
    fakes = [kernel for kernel in own if kernel.key == "Meta" and kernel.location.file.endswith(".py")]
    if kernels := [kernel for kernel in own if kernel not in fakes]:
        yield LintProblem("a kernel is registered, but no definition was found", fix, at=kernels[0])
    if fakes:
        message = "a fake is registered, but no definition was found; without one, `register_fake` raises on import"
        yield LintProblem(message, fix, FAKE_WITHOUT_OPERATOR, at=fakes[0])


@registration_rules.rule("fake-kernel-missing", "info")
def fake_kernel_missing(operator: Registrations) -> Iterator[LintProblem]:
    """An operator that returns tensors has no Meta or fake kernel.

    It runs eagerly, but `torch.compile` and `torch.export` cannot trace it.

    Example:
        @torch.library.custom_op("demo::crop", mutates_args=())    with no `register_fake`
    """
    definition = next((each for each in operator.definitions if each.declaration.language in _CODE_LANGUAGES), None)
    if definition is None or not any(holds_tensors(result.type) for result in definition.schema.returns):
        return
    keys = [kernel.key for kernel in operator.kernels]
    may_have_fake = "Meta" in keys or None in keys  # None is a key that could not be read
    # A composite kernel runs on Meta tensors too, but the body of a `custom_op` does not.
    is_composite = not definition.declaration.needs_fake and any(key and key.startswith("Composite") for key in keys)
    if not may_have_fake and not is_composite:
        message = "this operator has no Meta or fake kernel, so it cannot be compiled or exported"
        yield LintProblem(message, "add one with `torch.library.register_fake`", at=definition.declaration)


def _repeated_definitions(operator: Registrations) -> Iterator[tuple[Definition, Definition]]:
    """Pairs of an earlier and a later definition that can be in the same build. Each later one comes only once."""
    for index, later in enumerate(operator.definitions):
        earlier = operator.definitions[: min(index, _MAX_EARLIER)]
        clashing = [other for other in earlier if _can_load_together(operator, other.declaration, later.declaration)]
        if clashing:
            yield max(clashing, key=lambda other: _always_load_together(other.declaration, later.declaration)), later


def _can_load_together(operator: Registrations, one: Declaration, other: Declaration) -> bool:
    first, second = operator.lifetime_of(one), operator.lifetime_of(other)
    is_replaced = first.is_replaceable and second.is_replaceable and one.location.file == other.location.file
    if is_replaced or first.is_over_before(second, other.location) or second.is_over_before(first, one.location):
        return False
    is_one_build = are_compatible(one.conditions, other.conditions)
    return one.location != other.location and is_one_build and can_load_together(one.extensions, other.extensions)


def _always_load_together(one: Declaration, other: Declaration) -> bool:
    """Two files of one language may go into different builds, and a Python `if` may be there to prevent a clash."""
    if one.language not in _CODE_LANGUAGES or other.language not in _CODE_LANGUAGES:
        return False
    if one.language != other.language:
        return not one.conditions and not other.conditions
    is_one_library = one.location.file == other.location.file or always_load_together(one.extensions, other.extensions)
    return is_one_library and one.conditions == other.conditions
