"""A rule for builds of torch that were read and never run, whose operators are assumed from a bundled release."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.rules.models.findings import TAKE_SNAPSHOT, Problem
from schemachk.rules.models.subjects import NeededOperator, needed_operators
from schemachk.schema.model import namespace_of

# Operators of these namespaces are registered whatever the build's options, even if it has no kernel for them.
_IN_EVERY_BUILD = ("aten", "prim", "prims")


@needed_operators.rule("operator-assumed", "warning")
def operator_assumed(needed: NeededOperator) -> Iterator[Problem]:
    """The model uses one of torch's optional operators, and the runtime was not run to see if it has it.

    For another platform, or a torch wheel, the operators are those of the Linux x86-64 build of the release. Builds
    differ in libraries such as oneDNN, FBGEMM and XNNPACK, so the verdict is unknown.

    Example:
        A model that calls mkldnn::_convolution_pointwise, on torch@2.9+macos-arm64
    """
    source = needed.runtime.operators_from
    if not source:
        return
    namespace = namespace_of(needed.name)
    # What --with added has a location, and a bundled operator has none.
    is_bundled = any(operator.location is None for operator in needed.definitions)
    if is_bundled and namespace not in _IN_EVERY_BUILD:
        message = (
            f"{source} has the `{namespace}::` operators on linux-x86_64, and this build was not run to confirm it"
        )
        yield Problem(message, TAKE_SNAPSHOT, method=needed.method)
