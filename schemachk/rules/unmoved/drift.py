"""Calls that still bind on the runtime, and mean something else than they did under the schemas of `--built-with`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from schemachk.domain.operators import OperatorSet
from schemachk.results.check import ModelFinding
from schemachk.rules.unmoved.finding import failure
from schemachk.schema.binding import Convention, Slot, bind
from schemachk.schema.model import Schema

_SAVE_AGAIN = "save the model again with the runtime's library, or restore the old schema"


def former_schemas(new: Schema, built_with: OperatorSet | None) -> list[Schema]:
    """How the model's producer defined that overload, where that differs."""
    definitions = () if built_with is None else built_with.definitions.get(new.name, ())
    return [old.schema for old in definitions if old.schema != new]


def drift_findings(
    old: Schema, new: Schema, call: Sequence[Slot], convention: Convention, method: str | None = None
) -> Iterator[ModelFinding]:
    from schemachk.rules.changes.schema_pairs import have_one_default

    before, after = bind(old, call, convention), bind(new, call, convention)
    if before.refused or before.missing or after.refused or after.missing:
        return
    old_names, new_names = ([argument.name for argument in schema.arguments] for schema in (old, new))
    for slot, index in before.targets.items():
        meant = old_names[index]
        landed = new_names[after.targets[slot]] if slot in after.targets else meant
        if landed != meant and (meant in new_names or landed in old_names):  # otherwise it was only renamed
            yield shifted_argument(new.name, meant, landed, method)
    for index, argument in enumerate(old.arguments):
        is_renamed = index < len(new_names) and new_names[index] not in old_names
        successor = new_names.index(argument.name) if argument.name in new_names else index if is_renamed else None
        if index in before.targets.values() or successor is None or successor in after.targets.values():
            continue
        if not have_one_default(argument, new.arguments[successor]):
            default = new.arguments[successor].default
            message = f"the model leaves `{argument.name}` at its default, and silently gets {default} in place of "
            yield failure("default-changed", f"{message}{argument.default}", _SAVE_AGAIN, "call", new.name, method)


def shifted_argument(operator: str, meant: str, landed: str, method: str | None = None) -> ModelFinding:
    message = f"the value that the model passes for `{meant}` lands in `{landed}`, silently if its type fits"
    return failure("argument-shifted", message, _SAVE_AGAIN, "call", operator, method)
