"""The rule that an out variant must match its functional operator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from schemachk.rules.lint.rule_sets import Definition, LintProblem, overload_rules
from schemachk.schema.model import Argument, Schema
from schemachk.schema.out_variants import functional_overload, input_signature, is_named_out, out_arguments

_FIX = "give it the same arguments and defaults, then one out argument for each result"


@overload_rules.rule("out-variant-mismatch", "warning")
def out_variant_mismatch(overloads: Sequence[Definition]) -> Iterator[LintProblem]:
    """An out variant does not take the arguments of its functional operator.

    Functionalization and ExecuTorch use the arguments to find one from the other.

    Example:
        demo::crop(Tensor x, int size) -> Tensor
        demo::crop.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
    """
    # torch only looks for out variants whose out arguments are keyword-only.
    variants = [each for each in overloads if is_named_out(each.schema) and _has_keyword_out(each.schema)]
    if not variants:
        return
    by_overload: dict[str, Schema] = {}
    fewest_results: dict[tuple[Argument, ...], int] = {}
    for _, schema in overloads:
        if not out_arguments(schema):
            by_overload.setdefault(schema.overload, schema)
            inputs, results = input_signature(schema), len(schema.returns)
            fewest_results[inputs] = min(results, fewest_results.get(inputs, results))

    for declaration, schema in variants:
        functional = by_overload.get(functional_overload(schema))
        if functional is None:
            continue
        inputs = input_signature(schema)
        own_results = len(out_arguments(schema)) + sum(not result.is_write for result in schema.returns)
        if inputs not in fewest_results:
            yield LintProblem(f"does not take the arguments of `{functional}`", _FIX, at=declaration)
        elif fewest_results[inputs] > own_results:
            yield LintProblem(f"has fewer out arguments than `{functional}` has results", _FIX, at=declaration)


def _has_keyword_out(schema: Schema) -> bool:
    return any(argument.is_out for argument in schema.arguments)
