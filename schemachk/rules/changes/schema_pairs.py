"""Matches the arguments and results of an old schema with those of the new one."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from schemachk.schema.conversions import Typing, takes
from schemachk.schema.model import Argument, Return, Schema
from schemachk.schema.types import ListType, NamedType, required, walk

# How many added arguments in a row are tried as the new name of a removed one.
_LOOKAHEAD = 32


@dataclass(frozen=True)
class SchemaPair:
    """An old and a new schema. `new_index` maps the index of each old argument that is still there to its new index."""

    old: Schema
    new: Schema
    new_index: dict[int, int]

    @cached_property
    def old_index(self) -> dict[int, int]:
        """The inverse of `new_index`."""
        return {new: old for old, new in self.new_index.items()}

    @cached_property
    def has_same_layout(self) -> bool:
        """Whether every call binds in the same way to both, as when only types or the values of defaults differ."""
        if len(self.old.arguments) != len(self.new.arguments):
            return False
        pairs = zip(self.old.arguments, self.new.arguments, strict=True)
        return all(old is new or _layout(old) == _layout(new) for old, new in pairs)

    @cached_property
    def changed_positions(self) -> list[int]:
        """With the same layout, only a value at one of these positions can arrive differently."""
        pairs = enumerate(zip(self.old.arguments, self.new.arguments, strict=True))
        return [index for index, (old, new) in pairs if old.type is not new.type or self.new_index.get(index) != index]

    @cached_property
    def changed_defaults(self) -> list[tuple[int, int]]:
        """The old and the new index of each argument whose default was changed, added or removed."""
        old, new = self.old.arguments, self.new.arguments
        return [
            (before, after)
            for before, after in self.new_index.items()
            if old[before] is not new[after] and not have_one_default(old[before], new[after])
        ]

    @cached_property
    def is_list_and_tuple(self) -> bool:
        """Whether one side returns a list, and the other several results that could be its items."""
        for one, other in ((self.old, self.new), (self.new, self.old)):
            if len(one.returns) == 1 < len(other.returns) and isinstance(listed := one.returns[0].type, ListType):
                return all(takes(listed.element, result.type, Typing.TAGGED) for result in other.returns)
        return False

    def reversed(self) -> SchemaPair:
        return SchemaPair(self.new, self.old, self.old_index)

    def changed_arguments(self) -> Iterator[ArgumentPair]:
        for old_index, new_index in self.new_index.items():
            old, new = self.old.arguments[old_index], self.new.arguments[new_index]
            if old is not new and old != new:  # equal arguments are mostly one object, which is quick to test
                yield ArgumentPair(old, new, old_index, self)

    def results(self) -> Iterator[ResultPair]:
        """Nothing if the number of results changed."""
        if len(self.old.returns) == len(self.new.returns):
            for number, (old, new) in enumerate(zip(self.old.returns, self.new.returns, strict=True), start=1):
                yield ResultPair(old, new, number, "the result" if len(self.old.returns) == 1 else f"result {number}")

    def rearranged(self, arguments: list[int | Argument]) -> SchemaPair:
        """The old schema, paired with a copy that has these arguments. A number is the index of an old argument."""
        new_index = {item: index for index, item in enumerate(arguments) if isinstance(item, int)}
        chosen = tuple(self.old.arguments[item] if isinstance(item, int) else item for item in arguments)
        return SchemaPair(self.old, replace(self.old, arguments=chosen), new_index)


class ArgumentPair(NamedTuple):
    """An argument that both schemas have. `position` is its index in the old one."""

    old: Argument
    new: Argument
    position: int
    schemas: SchemaPair

    def changing_only(self, **fields: Any) -> SchemaPair:
        """The old schema, paired with a copy in which only these fields of this argument are changed."""
        schema = self.schemas.old
        arguments = list(schema.arguments)
        arguments[self.position] = replace(self.old, **fields)
        return SchemaPair(schema, replace(schema, arguments=tuple(arguments)), {i: i for i in range(len(arguments))})


class ResultPair(NamedTuple):
    """A result that both schemas have. `number` counts from 1, and `label` is what a message calls it."""

    old: Return
    new: Return
    number: int
    label: str


def _layout(argument: Argument) -> Hashable:
    return argument.name, argument.kwarg_only, argument.default is None, argument.is_out


def argument_kind(argument: Argument) -> Hashable:
    """A value that is equal for arguments that differ only in their name, list size or the value of their default."""
    parts = tuple(part.name if isinstance(part, NamedType) else type(part).__name__ for part in walk(argument.type))
    return parts, argument.default is None, argument.kwarg_only


def have_one_default(one: Argument, other: Argument) -> bool:
    """Whether leaving out either argument means the same."""
    if one.default is None or other.default is None:
        return one.default is other.default
    if all(str(required(argument.type)) == "Scalar" for argument in (one, other)):
        return one.default == other.default  # here 1 and 1.0 promote differently
    first, second = one.default.value, other.default.value
    for items, single in ((first, second), (second, first)):
        if isinstance(items, tuple) and not isinstance(single, tuple):  # torch prints `[1, 1]` as `1`
            return set(items) == {single}
    return first == second


def pair_schemas(old: Schema, new: Schema) -> SchemaPair:
    """Arguments match by name. A removed one counts as renamed if one of a similar type was added in its place."""
    unmatched: dict[str, list[int]] = {}
    for index, argument in enumerate(new.arguments):
        unmatched.setdefault(argument.name, []).append(index)
    new_index = {}
    for index, argument in enumerate(old.arguments):
        if unmatched.get(argument.name):
            new_index[index] = unmatched[argument.name].pop(0)

    matched = set(new_index.values())
    start = 0  # the new position after the last argument that was matched
    for index, argument in enumerate(old.arguments):
        for candidate in range(start, min(start + _LOOKAHEAD, len(new.arguments))):
            if index in new_index or candidate in matched:
                break
            if _have_similar_types(argument, new.arguments[candidate]):
                new_index[index] = candidate
                matched.add(candidate)
        if index in new_index:
            start = new_index[index] + 1
    return SchemaPair(old, new, dict(sorted(new_index.items())))


def _have_similar_types(old: Argument, new: Argument) -> bool:
    one, other = required(old.type), required(new.type)
    return takes(one, other, Typing.TAGGED) or takes(other, one, Typing.TAGGED)
