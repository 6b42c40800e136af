"""Rules about one schema that torch refuses to define."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.declarations import Target
from schemachk.errors import SchemaError
from schemachk.rules.lint.features import TYPE_VARIABLE, features_of
from schemachk.rules.lint.rule_sets import LintProblem, TargetedDefinition, syntax_rules, target_rules


@syntax_rules.rule("schema-invalid", "error")
def schema_invalid(error: SchemaError) -> Iterator[LintProblem]:
    """No release of torch can parse the schema.

    The library raises while it loads, and in C++ that ends the process.

    Example:
        demo::crop(const Tensor& x) -> Tensor
    """
    yield LintProblem(error.message, error.help or "correct the schema")


@target_rules.rule("schema-refused", "error")
def schema_refused(definition: TargetedDefinition) -> Iterator[LintProblem]:
    """The target release refuses to define the schema.

    Releases add and drop types and defaults. A word in lower case, such as `double`, parses as a type variable,
    which an operator cannot have. The target is the newest bundled release unless `--target` names another.

    Example:
        demo::scale(Tensor x, double by) -> Tensor
    """
    target = definition.target
    for use in dict.fromkeys(features_of(definition.schema, definition.declaration.text)):
        detail = f"{use.feature}: {use.name}" if use.name else use.feature
        if use.feature in target.refused:
            is_accepted_later = use.feature not in dict(target.refused_since)
            fix = use.advice or ("avoid it, or choose another --target" if is_accepted_later else "use another type")
            yield LintProblem(f"{_who_refuses(target, use.feature)} {use.description}", fix, detail)
        elif use.feature == TYPE_VARIABLE:
            fix = use.advice or "name the type"
            yield LintProblem(f"later releases refuse {use.description}", fix, detail, severity="warning")


def _who_refuses(target: Target, feature: str) -> str:
    """Names the target alone only if a later release accepts the feature."""
    since = dict(target.refused_since).get(feature)
    if since is None:
        return f"{target.name} refuses"
    return f"torch {since} and newer refuse" if since else "torch refuses"


@target_rules.rule("namespace-mismatch", "error")
def namespace_mismatch(definition: TargetedDefinition) -> Iterator[LintProblem]:
    """The schema and its library name different namespaces, or neither names one.

    torch refuses the definition.

    Example:
        TORCH_LIBRARY(demo, m) { m.def("vision::crop(Tensor x) -> Tensor"); }
    """
    library, namespace = definition.declaration.library, definition.schema.namespace
    if library is not None and library != namespace:
        message = f"this operator is defined in a library of the namespace `{library}`"
        yield LintProblem(message, f"drop `{namespace}::`, or move it")
    elif not namespace and definition.declaration.language != "list":
        yield LintProblem("this operator has no namespace", f"write `namespace::{definition.schema.name}`")
