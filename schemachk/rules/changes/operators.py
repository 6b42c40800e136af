"""Rules about operators that are added, removed or renamed."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.results.diff import CallFault
from schemachk.rules.changes.change import Change, for_all
from schemachk.rules.changes.replay import BACKWARD, EVERYONE, shortest_call
from schemachk.rules.changes.rule_sets import (
    OperatorChange,
    operator_rules,
)


@operator_rules.rule("operator-removed", "error")
def operator_removed(operator: OperatorChange) -> Iterator[Change]:
    """An operator or one of its overloads is gone.

    Python raises at the call. A saved model fails to load, even if the call is in a branch that never runs.
    TorchScript picks an overload by type, so it keeps working if another overload takes the same calls.

    Example:
        - demo::crop(Tensor x, int size) -> Tensor
          demo::pad(Tensor x, int size) -> Tensor
    """
    if operator.old is not None and operator.new is None:
        if operator.successor is not None:
            message = f"was removed, and looks renamed to `{operator.successor.name}`"
            fix, for_callers = "keep the old name beside the new one", f"call `{operator.successor.name}`"
        elif operator.lookalike is not None:
            message = f"was removed, and may be renamed to `{operator.lookalike.name}`, which has the same signature"
            fix, for_callers = "keep it", f"call `{operator.lookalike.name}` if that is its new name"
        elif operator.has_other_overloads:
            message = "this overload was removed"
            fix, for_callers = "keep it", "call an overload that remains"
        else:
            message = "this operator was removed"
            fix, for_callers = "keep it", "replace its calls"
        faults = for_all(CallFault(shortest_call(operator.old.schema), "finds no operator"), BACKWARD)
        renamed = operator.successor or operator.lookalike
        yield Change(message, fix, faults=faults, for_callers=for_callers, new_name=renamed.name if renamed else None)


@operator_rules.rule("overload-renamed", "error")
def overload_renamed(operator: OperatorChange) -> Iterator[Change]:
    """An overload has a different name, and the same signature.

    Everything but TorchScript finds an overload by its name.

    Example:
        - demo::crop(Tensor x, int size) -> Tensor
        + demo::crop.square(Tensor x, int size) -> Tensor
    """
    if operator.old is not None and operator.new is not None and operator.old.name != operator.new.name:
        witness = shortest_call(operator.old.schema)
        if not operator.old.schema.overload:
            witness = witness.replace("(", ".default(", 1)
        audiences = (audience for audience in EVERYONE if audience[1] != "torchscript")
        yield Change(
            f"was renamed to `{operator.new.name}`",
            "keep the old overload name",
            faults=for_all(CallFault(witness, "finds no overload of that name"), audiences),
            for_callers="use the new name in calls",
            new_name=operator.new.name,
        )


@operator_rules.rule("operator-added", "info")
def operator_added(operator: OperatorChange) -> Iterator[Change]:
    """An operator or an overload is new.

    No existing call uses it. A model that does will not load where it is missing. `check` finds that.

    Example:
          demo::crop(Tensor x, int size) -> Tensor
        + demo::pad(Tensor x, int size) -> Tensor
    """
    if operator.old is None:
        yield Change("was added", "nothing; a model that uses it needs the new library")
