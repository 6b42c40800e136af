"""Rules that say what could not be checked. Each makes the verdict unknown."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.requirements import Requirements
from schemachk.rules.models.findings import TAKE_SNAPSHOT, TRY_IT, Problem
from schemachk.rules.models.subjects import (
    ModelOnRuntime,
    NeededOperator,
    NotChecked,
    models,
    needed_operators,
    undecided_calls,
    unknown_loaders,
    unread_parts,
)


@models.rule("model-not-read", "warning")
def model_not_read(model: ModelOnRuntime[Requirements]) -> Iterator[Problem]:
    """The model, or a part of it, could not be read.

    It is damaged, newer than schemachk, or over a limit. What was not read is never taken to be fine.

    Example:
        A truncated file among the models of one `check`
    """
    for gap in model.requirements.gaps:
        yield Problem(gap.reason, f"upgrade schemachk, or {TRY_IT}")


@models.rule("loader-unknown", "warning")
def loader_unknown(model: ModelOnRuntime[Requirements]) -> Iterator[Problem]:
    """The runtime does not say which formats and versions it loads.

    A bare list of schemas can prove a model incompatible, but never compatible. A snapshot can.

    Example:
        schemachk check model.ptl --runtime ops.txt
    """
    requirements = model.requirements
    if requirements.loader is not None and requirements.loader not in model.runtime.loaders:
        yield Problem(f"this runtime does not say whether it loads {requirements.format} files", TAKE_SNAPSHOT)


@needed_operators.rule("call-undecided", "warning")
def call_undecided(needed: NeededOperator) -> Iterator[Problem]:
    """A call could not be checked.

    The verdict is unknown, unless something else proves the model incompatible.

    Example:
        A call to an operator that returns any number of values
    """
    if len(needed.definitions) < 2:
        return
    seen = set()
    for operator in needed.definitions:
        if operator.name in seen:
            message = "the runtime defines it in several ways, by build"
            yield Problem(message, "check against one build", operator.name, needed.method)
            return
        seen.add(operator.name)


@unread_parts.also(model_not_read)
@unknown_loaders.also(loader_unknown)
@undecided_calls.also(call_undecided)
def _reason_given_by_format(subject: NotChecked) -> Iterator[Problem]:
    yield Problem(subject.reason, subject.fix, subject.operator, subject.method)
