"""TorchScript picks an overload by type, so a saved call that one overload refuses can still run through another."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from schemachk.domain.operators import Operator, OperatorSet
from schemachk.rules.changes.replay import survives
from schemachk.rules.changes.schema_changes import schema_changes
from schemachk.rules.changes.schema_pairs import pair_schemas
from schemachk.schema.conversions import Typing, alternatives, takes
from schemachk.schema.model import Schema, base_name_of

# If a name has more overloads than this, only a few with exactly the same argument types are tried.
_MAX_OVERLOADS = 64
_MAX_WITH_SAME_TYPES = 4


class ScriptFallbacks:
    """Finds the overloads, in one set of operators, that can run the TorchScript calls saved for another overload."""

    def __init__(self, operators: OperatorSet) -> None:
        self._operators = operators
        self._overloads: dict[str, list[Operator]] = {}
        self._by_types: dict[Hashable, list[Operator]] = {}

    def exists_for(self, saved: Operator) -> bool:
        others = (other for other in self._candidates(saved) if other.name != saved.name)
        return any(_can_replace(saved.schema, other.schema) for other in others)

    def _candidates(self, saved: Operator) -> Sequence[Operator]:
        base_name = base_name_of(saved.name)
        if base_name not in self._overloads:
            self._overloads[base_name] = self._operators.overloads(base_name)
            if len(self._overloads[base_name]) > _MAX_OVERLOADS:
                for overload in self._overloads[base_name]:
                    self._by_types.setdefault(_types(overload), []).append(overload)
        if len(self._overloads[base_name]) > _MAX_OVERLOADS:
            return self._by_types.get(_types(saved), [])[:_MAX_WITH_SAME_TYPES]
        return self._overloads[base_name]


def _types(operator: Operator) -> Hashable:
    return base_name_of(operator.name), tuple(argument.type for argument in operator.schema.arguments)


def _refuses_a_position(saved: Schema, other: Schema) -> bool:
    """A quick test that rules out most overloads, before any call is replayed."""
    for sent, wanted in zip(saved.arguments, other.arguments, strict=False):
        if sent.kwarg_only or wanted.kwarg_only:
            break
        if sent is not wanted and not takes(wanted.type, alternatives(sent.type)[0], Typing.STATIC):
            return True
    return False


def _can_replace(saved: Schema, other: Schema) -> bool:
    if len(other.returns) < len(saved.returns) or (len(other.arguments) < len(saved.arguments) and not other.is_vararg):
        return False
    if _refuses_a_position(saved, other):
        return False
    pair = pair_schemas(saved, other)
    if not survives(pair, "torchscript"):
        return False
    return not any(("backward", "torchscript") in change.faults for _, change in schema_changes(pair))
