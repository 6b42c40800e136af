"""The rule about an operator whose calls the compiler deletes."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.rules.lint.rule_sets import LintProblem, Registrations, registration_rules
from schemachk.rules.lint.signatures import is_named_as_writing
from schemachk.schema.model import Schema
from schemachk.schema.types import NamedType, walk

_TORCH_NAMESPACES = ("aten", "prim", "prims")


@registration_rules.rule("no-result-no-write", "warning")
def no_result_no_write(operator: Registrations) -> Iterator[LintProblem]:
    """An operator takes tensors, returns nothing and declares no write.

    `torch.compile` and `torch.export` take such a call to be dead code, and delete it. If the kernel fills a tensor,
    that tensor then silently keeps its old values. If its name says that it writes, `write-undeclared` reports it.

    Example:
        demo::quantize(Tensor out, Tensor x) -> ()
    """
    keys = {kernel.key for kernel in operator.kernels}
    # A composite kernel is traced through, so the compiler sees what it does.
    if operator.has_side_effect or keys == {"CompositeImplicitAutograd"}:
        return
    for declaration, schema in operator.definitions:
        if _loses_writes(schema):
            how = "in `mutates_args`" if operator.lifetime_of(declaration).is_replaceable else "as `Tensor(a!)`"
            fix = f"mark each tensor that it writes {how}; if it writes none, use `torch.fx.node.has_side_effect`"
            message = "torch.compile and export delete its calls, since it returns nothing and declares no write"
            yield LintProblem(message, fix, at=declaration)
            return


def _loses_writes(schema: Schema) -> bool:
    if not schema.has_no_effect or schema.namespace in _TORCH_NAMESPACES or is_named_as_writing(schema):
        return False
    types = [part for argument in schema.arguments for part in walk(argument.type) if isinstance(part, NamedType)]
    # torch keeps every call that takes a custom class.
    return any(part.name == "Tensor" for part in types) and not any(part.is_class for part in types)
