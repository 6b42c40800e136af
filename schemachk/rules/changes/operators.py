"""Rules about whole operators that come, go or change their name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from schemachk.domain.operators import Operator
from schemachk.rule import RuleSet
from schemachk.rules.changes.calls import EVERYONE, Fault, plainest_call
from schemachk.rules.changes.change import BACKWARD, Change, for_all


class Fate(NamedTuple):
    """What became of an operator. `remaining` are the new overloads of its name.

    `successor` is a new operator of another name that looks like the removed one.
    """

    old: Operator | None
    new: Operator | None
    remaining: list[Operator]
    successor: Operator | None = None


fates: RuleSet[Fate, Change] = RuleSet("diff")


@fates.rule("operator-removed", "error")
def operator_removed(fate: Fate) -> Iterator[Change]:
    """An operator or one of its overloads is gone.

    Python raises at the call. A saved model fails to load, even if the call is in a branch that never runs.
    TorchScript picks an overload by type, so it survives where another overload takes the same calls.

    Example:
        - demo::crop(Tensor x, int size) -> Tensor
          demo::pad(Tensor x, int size) -> Tensor
    """
    if fate.old is not None and fate.new is None:
        if fate.successor is not None:
            message = f"was removed, and looks renamed to `{fate.successor.name}`"
            fix = "keep the old name beside the new, or move callers to the new one and save the models again"
        elif fate.remaining:
            message = "this overload was removed"
            fix = "keep it, or move callers to an overload that remains and save the models again"
        else:
            message = "was removed, with all its overloads"
            fix = "keep it, or replace it in callers and save the models again"
        yield Change(message, fix, faults=for_all(Fault(plainest_call(fate.old.schema), "finds no operator"), BACKWARD))


@fates.rule("overload-renamed", "error")
def overload_renamed(fate: Fate) -> Iterator[Change]:
    """An overload has another name, and the same signature.

    Everything but TorchScript finds an overload by its name.

    Example:
        - demo::crop(Tensor x, int size) -> Tensor
        + demo::crop.square(Tensor x, int size) -> Tensor
    """
    if fate.old is not None and fate.new is not None and fate.old.name != fate.new.name:
        witness = plainest_call(fate.old.schema)
        if not fate.old.schema.overload:
            witness = witness.replace("(", ".default(", 1)
        audiences = (audience for audience in EVERYONE if audience[1] != "torchscript")
        yield Change(
            f"was renamed to `{fate.new.name}`",
            "keep the old overload name, or update callers and save the models again",
            faults=for_all(Fault(witness, "finds no overload of that name"), audiences),
        )


@fates.rule("operator-added", "error")
def operator_added(fate: Fate) -> Iterator[Change]:
    """An operator or an overload is new.

    No existing call uses it. A model that does will not load where it is missing, which `check` tells.

    Example:
          demo::crop(Tensor x, int size) -> Tensor
        + demo::pad(Tensor x, int size) -> Tensor
    """
    if fate.old is None:
        yield Change("was added", "nothing; a model that uses it needs the new library")
