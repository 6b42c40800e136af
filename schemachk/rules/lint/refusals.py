"""Rules about one schema that torch refuses to define."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from schemachk.domain.declarations import Declaration, Target
from schemachk.errors import SchemaError
from schemachk.rule import RuleSet
from schemachk.rules.lint.features import TYPE_VARIABLE, features_of
from schemachk.rules.lint.problem import Problem
from schemachk.schema.model import Schema


class Candidate(NamedTuple):
    declaration: Declaration
    schema: Schema
    target: Target


mistakes: RuleSet[SchemaError, Problem] = RuleSet("lint")
refusals: RuleSet[Candidate, Problem] = RuleSet("lint")


@mistakes.rule("schema-invalid", "error")
def schema_invalid(error: SchemaError) -> Iterator[Problem]:
    """No release of torch can parse the schema.

    The library raises while it loads, and in C++ that ends the process.

    Example:
        demo::crop(const Tensor& x) -> Tensor
    """
    yield Problem("error", error.message, error.help or "correct the schema; `schemachk parse` points at the mistake")


@refusals.rule("schema-refused", "error")
def schema_refused(candidate: Candidate) -> Iterator[Problem]:
    """The target release refuses to define the schema.

    Releases add and drop types and defaults. A word in lower case, such as `double`, parses as a type variable,
    which an operator cannot have. The target is the newest bundled release unless `--target` names another.

    Example:
        demo::scale(Tensor x, double by) -> Tensor
    """
    target = candidate.target
    for use in dict.fromkeys(features_of(candidate.schema, candidate.declaration.text)):
        if use.feature == TYPE_VARIABLE and use.feature not in target.refused:
            yield Problem("warning", f"later releases refuse {use.what}", use.advice or "name the type")
        if use.feature in target.refused:
            yield Problem(
                "error", f"{target.name} refuses {use.what}", use.advice or "avoid it, or choose another --target"
            )


@refusals.rule("namespace-mismatch", "error")
def namespace_mismatch(candidate: Candidate) -> Iterator[Problem]:
    """The schema names one namespace, and its library another; or neither names one.

    torch refuses the definition.

    Example:
        TORCH_LIBRARY(demo, m) { m.def("vision::crop(Tensor x) -> Tensor"); }
    """
    library, namespace = candidate.declaration.library, candidate.schema.namespace
    if library is not None and library != namespace:
        yield Problem(
            "error", f"is defined in a library of the namespace `{library}`", f"drop `{namespace}::`, or move it"
        )
    elif not namespace and candidate.declaration.language != "list":
        yield Problem("error", "has no namespace", f"write `namespace::{candidate.schema.name}`")
