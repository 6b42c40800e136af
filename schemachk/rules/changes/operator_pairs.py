"""Matches the operators of OLD with those of NEW."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from schemachk.domain.operators import Operator, OperatorSet
from schemachk.schema.model import Schema, base_name_of

# When a name has many definitions, this many are compared with each changed one.
_MAX_CANDIDATES = 32
# How similar the names of a removed and an added operator must be, from 0 to 1, for the two to count as a rename.
_RENAME_SIMILARITY = 0.6
# Renames are not looked for among the operators of one signature if there are more pairs of them than this.
_MAX_NAME_COMPARISONS = 64


class OperatorPair(NamedTuple):
    """An operator in OLD and in NEW. One side is None if it was added or removed.

    With `is_stand_in`, one of several definitions of a name was removed, and `new` is one that remains.
    """

    old: Operator | None
    new: Operator | None
    is_stand_in: bool = False


def pair_operators(old: OperatorSet, new: OperatorSet) -> Iterator[OperatorPair]:
    """Every operator whose text differs. An overload that only changed its name is one pair."""
    added = _AddedOperators(old, new)
    for name, before in old.definitions.items():
        after = new.definitions.get(name)
        if after is None:
            yield OperatorPair(before[0], added.take_renamed(before[0]))
        elif len(before) > 1 or len(after) > 1:
            yield from _pair_definitions(before, after)
        elif before[0].text != after[0].text:
            yield OperatorPair(before[0], after[0])
    for operator in added.remaining.values():
        yield OperatorPair(None, operator)


class Renames(NamedTuple):
    """Maps removed operators to added ones with the same signature.

    A successor has a similar name, and no other removed or added operator has its signature. For a lookalike, only one
    of these is true.
    """

    successors: dict[Operator, Operator]
    lookalikes: dict[Operator, Operator]


def find_renames(pairs: Iterable[OperatorPair]) -> Renames:
    removed: dict[str, list[Operator]] = {}
    added: dict[str, list[Operator]] = {}
    for old, new, _ in pairs:
        if (old is None or new is None) and (operator := old or new):
            (removed if old else added).setdefault(operator.text.partition("(")[2], []).append(operator)
    renames = Renames({}, {})
    for signature, gone in removed.items():
        candidates = added.get(signature, [])
        if len(gone) == len(candidates) == 1:
            is_similar = _similarity(gone[0], candidates[0]) >= _RENAME_SIMILARITY
            (renames.successors if is_similar else renames.lookalikes)[gone[0]] = candidates[0]
        elif 0 < len(gone) * len(candidates) <= _MAX_NAME_COMPARISONS:
            for operator in gone:
                best = max(candidates, key=partial(_similarity, operator))
                is_mutual = max(gone, key=partial(_similarity, best)) is operator
                if is_mutual and _similarity(operator, best) >= _RENAME_SIMILARITY:
                    renames.lookalikes[operator] = best
    return renames


def _similarity(one: Operator, other: Operator) -> float:
    from difflib import SequenceMatcher

    first, second = (base_name_of(operator.name).rpartition(":")[2] for operator in (one, other))
    return SequenceMatcher(None, first, second).ratio()


class _AddedOperators:
    """The operators that only NEW has. Schemas are parsed only for a name that also lost an overload."""

    def __init__(self, old: OperatorSet, new: OperatorSet) -> None:
        self.remaining = {name: group[0] for name, group in new.definitions.items() if name not in old.definitions}
        self._new = new
        self._indexed: set[str] = set()
        self._with_additions = set(map(base_name_of, self.remaining))
        self._names: dict[Schema, list[str]] = {}

    def take_renamed(self, removed: Operator) -> Operator | None:
        """Remove and return an added overload that differs from `removed` only in its overload name."""
        base_name = base_name_of(removed.name)
        if base_name not in self._indexed:
            self._indexed.add(base_name)
            for overload in reversed(self._new.overloads(base_name)):
                if overload.name in self.remaining:
                    self._names.setdefault(_without_overload(overload), []).append(overload.name)
        if base_name not in self._with_additions:
            return None
        names = self._names.get(_without_overload(removed), [])
        while names:
            if renamed := self.remaining.pop(names.pop(), None):
                return renamed
        return None


def _without_overload(operator: Operator) -> Schema:
    return replace(operator.schema, name=base_name_of(operator.name))


def _pair_definitions(before: tuple[Operator, ...], after: tuple[Operator, ...]) -> Iterator[OperatorPair]:
    """Pairs the definitions of one name, which differ by build. Equal ones cancel out, and similar ones are paired."""
    old_schemas, new_schemas = ({operator.schema for operator in side} for side in (before, after))
    all_old, all_new = _Candidates(before), _Candidates(after)
    added = _Candidates(operator for operator in after if operator.schema not in old_schemas)
    for old in before:
        if old.schema in new_schemas:
            continue
        if added.operators:
            new = added.most_like(old)
            added.remove(new)
            yield OperatorPair(old, new)
        else:
            yield OperatorPair(old, all_new.most_like(old), is_stand_in=True)
    for new in added.operators:
        yield OperatorPair(all_old.most_like(new), new)


class _Candidates:
    """Definitions of one name, from which to pick the one whose argument names are most like those of another."""

    def __init__(self, operators: Iterable[Operator]) -> None:
        # Unlike a dict, an OrderedDict finds its first items at once after many deletions.
        self.operators = OrderedDict((operator, _argument_names(operator)) for operator in operators)
        self._by_names: dict[frozenset[str], OrderedDict[Operator, None]] = {}
        for operator, names in self.operators.items():
            self._by_names.setdefault(names, OrderedDict())[operator] = None

    def most_like(self, operator: Operator) -> Operator:
        names = _argument_names(operator)
        if same_names := self._by_names.get(names):
            return next(iter(same_names))
        return min(islice(self.operators, _MAX_CANDIDATES), key=lambda other: len(names ^ self.operators[other]))

    def remove(self, operator: Operator) -> None:
        del self._by_names[self.operators.pop(operator)][operator]


def _argument_names(operator: Operator) -> frozenset[str]:
    return frozenset(argument.name for argument in operator.schema.arguments)
