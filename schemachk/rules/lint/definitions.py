"""Rules about all that a project says of one operator: its definitions, its kernels and its other overloads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from schemachk.domain.declarations import Declaration, Kernel, are_compatible
from schemachk.rule import RuleSet
from schemachk.rules.lint.problem import Problem
from schemachk.rules.lint.signatures import is_named_out, returns_tensors
from schemachk.schema.model import Argument, Schema
from schemachk.schema.types import without_aliases


class Defined(NamedTuple):
    declaration: Declaration
    schema: Schema


class Record(NamedTuple):
    """`kernels` include the unresolved ones that may be this operator's. `overloads` are those of its base name.

    `may_exist` says that it could be defined where schemachk cannot see: in a gap, or in another project.
    """

    name: str
    defined: Sequence[Defined]
    kernels: Sequence[Kernel]
    overloads: Sequence[Defined]
    may_exist: bool


definitions: RuleSet[Record, Problem] = RuleSet("lint")

_CODE = ("C++", "Python")
_RIVALS = 50  # how many earlier definitions of a name each one is held against


def _repeats(record: Record) -> Iterator[tuple[Defined, Defined]]:
    """Each definition, with an earlier one that the same build can hold."""
    for index, later in enumerate(record.defined):
        rivals = [
            other for other in record.defined[: min(index, _RIVALS)] if _can_meet(other.declaration, later.declaration)
        ]
        if rivals:
            yield max(rivals, key=lambda other: _surely_meet(other.declaration, later.declaration)), later


def _can_meet(one: Declaration, other: Declaration) -> bool:
    return one.location != other.location and are_compatible(one.conditions, other.conditions)


def _surely_meet(one: Declaration, other: Declaration) -> bool:
    """Two files of one language may go into different builds, and a Python `if` may be there to prevent this."""
    if one.language not in _CODE or other.language not in _CODE:
        return False
    if one.needs_fake and other.needs_fake:  # a second `custom_op` replaces the first
        return False
    if one.language != other.language:
        return not one.conditions and not other.conditions
    return one.location.file == other.location.file and one.conditions == other.conditions


@definitions.rule("defined-twice", "error")
def defined_twice(record: Record) -> Iterator[Problem]:
    """An operator is defined in two places.

    torch refuses the second definition. It is an error where both surely load, a warning where that depends on the
    build, and a note where Python code guards one of them.

    Example:
        m.def("crop(Tensor x) -> Tensor");          in C++
        lib.define("crop(Tensor x) -> Tensor")      in Python
    """
    for (first, schema), (second, other) in _repeats(record):
        message, fix = (
            f"is also defined at {first.location}",
            "keep one definition, and register only kernels elsewhere",
        )
        if _surely_meet(first, second):
            yield Problem("error", message, fix, second)
        elif schema == other and (first.language == "YAML") == (second.language == "YAML"):
            is_guarded = any(side.language in ("Python", "YAML") and side.conditions for side in (first, second))
            is_apart = first.language == "YAML" and first.location.file != second.location.file
            yield Problem(
                "info" if is_guarded or is_apart else "warning", f"{message}, which fails if both load", fix, second
            )


@definitions.rule("schema-conflict", "error")
def schema_conflict(record: Record) -> Iterator[Problem]:
    """An operator has two different schemas.

    Which one a caller gets depends on what has loaded. Branches of one `#if` are not compared.

    Example:
        m.def("crop(Tensor x, int size=224) -> Tensor");          in C++
        lib.define("crop(Tensor x, int size=256) -> Tensor")      in a Python fallback
    """
    for (first, schema), (second, other) in _repeats(record):
        if schema != other:
            yield Problem(
                "warning", f"has another schema at {first.location}: `{schema}`", "make the two the same", second
            )


@definitions.rule("kernel-without-operator", "error")
def kernel_without_operator(record: Record) -> Iterator[Problem]:
    """A kernel is registered for a name that nothing defines.

    torch accepts the kernel, and nothing can call it. Mostly the name is misspelt, or the operator was removed.

    Example:
        m.def("crop(Tensor x) -> Tensor");
        m.impl("corp", &crop);
    """
    kernel = next((kernel for kernel in record.kernels if kernel.name == record.name), None)
    if kernel is not None and not record.defined and not record.may_exist:
        yield Problem(
            "warning",
            "has a kernel, but no definition was found",
            "correct the name, define it, or drop the kernel",
            kernel,
        )


@definitions.rule("fake-kernel-missing", "error")
def fake_kernel_missing(record: Record) -> Iterator[Problem]:
    """An operator that returns tensors has no Meta or fake kernel.

    It runs eagerly, but `torch.compile` and `torch.export` cannot trace it.

    Example:
        @torch.library.custom_op("demo::crop", mutates_args=())    with no `register_fake`
    """
    for declaration, schema in [each for each in record.defined if each.declaration.language in _CODE][:1]:
        keys = [kernel.key for kernel in record.kernels]
        is_composite = not declaration.needs_fake and any(key and key.startswith("Composite") for key in keys)
        if returns_tensors(schema) and not is_composite and "Meta" not in keys and None not in keys:
            fix = "add one with `torch.library.register_fake`"
            yield Problem("info", "has no Meta or fake kernel, so it cannot be compiled or exported", fix, declaration)


@definitions.rule("out-variant-mismatch", "error")
def out_variant_mismatch(record: Record) -> Iterator[Problem]:
    """An out variant does not take the arguments of its functional twin.

    Functionalization and ExecuTorch find one from the other by their arguments.

    Example:
        demo::crop(Tensor x, int size) -> Tensor
        demo::crop.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
    """
    for declaration, schema in record.defined:
        outs = [argument for argument in schema.arguments if argument.is_out]
        others = [each.schema for each in record.overloads if not any(a.is_out for a in each.schema.arguments)]
        twin = next((other for other in others if other.overload == schema.overload[:-3].removesuffix("_")), None)
        if not outs or not is_named_out(schema) or twin is None:
            continue
        matching = [other for other in others if _inputs(other) == _inputs(schema)]
        if not matching:
            message = f"does not take the arguments of `{twin}`"
        elif all(
            len(other.returns) > len(outs) + len(schema.returns) - sum(r.is_write for r in schema.returns)
            for other in matching
        ):
            message = f"has fewer out arguments than `{twin}` has results"
        else:
            continue
        yield Problem(
            "warning",
            message,
            "give it the same arguments and defaults, then one out argument for each result",
            declaration,
        )


_TENSOR_OPTIONS = ("dtype", "layout", "device", "pin_memory")


def _inputs(schema: Schema) -> list[Argument]:
    """An out variant takes the options of a new tensor from `out`."""
    return [
        Argument(argument.name, without_aliases(argument.type), argument.default, argument.kwarg_only)
        for argument in schema.arguments
        if not argument.is_out and not (argument.kwarg_only and argument.name in _TENSOR_OPTIONS)
    ]
