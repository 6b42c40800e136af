"""Finds saved calls that rely on a default which has changed since the model was saved."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.rules.changes.arguments import default_changed
from schemachk.rules.changes.schema_pairs import have_one_default
from schemachk.rules.models.calls import RESTORE_SCHEMA
from schemachk.rules.models.findings import Problem
from schemachk.rules.models.subjects import ChangedCall, changed_calls


@changed_calls.also(default_changed)
def _relies_on_changed_default(call: ChangedCall) -> Iterator[Problem]:
    for index, old in enumerate(call.old.arguments):
        new_index = _index_in_new_schema(call, index)
        if new_index is None or index in call.old_targets.values() or new_index in call.new_targets.values():
            continue
        new = call.new.arguments[new_index]
        if not have_one_default(old, new):
            effect = f"silently gets {new.default} in place of {old.default}"
            message = f"the model leaves `{old.name}` at its default, and {effect}"
            yield Problem(message, RESTORE_SCHEMA, call.new.name, call.method, "call")


def _index_in_new_schema(call: ChangedCall, index: int) -> int | None:
    """Finds an argument by its name, or by its position if it was renamed."""
    old_names = [argument.name for argument in call.old.arguments]
    new_names = [argument.name for argument in call.new.arguments]
    if old_names[index] in new_names:
        return new_names.index(old_names[index])
    is_renamed = index < len(new_names) and new_names[index] not in old_names
    return index if is_renamed else None
