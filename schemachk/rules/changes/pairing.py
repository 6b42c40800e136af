"""Matches old with new, once, so that each rule is a small function of a pair."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from schemachk.domain.operators import Operator, OperatorSet
from schemachk.schema.conversions import Typing, takes
from schemachk.schema.model import Argument, Schema, base_name_of
from schemachk.schema.types import required

# How many new arguments in a row are tried as the new name of one that went.
_LOOKAHEAD = 32


@dataclass(frozen=True)
class SchemaPair:
    """`links` maps the index of each old argument that is still there to its new index."""

    old: Schema
    new: Schema
    links: dict[int, int]

    @cached_property
    def origins(self) -> dict[int, int]:
        return {new: old for old, new in self.links.items()}

    @cached_property
    def has_one_layout(self) -> bool:
        """Whether every call binds alike under both, as when only types or the values of defaults differ."""
        if len(self.old.arguments) != len(self.new.arguments):
            return False
        old, new = (
            [(argument.name, argument.kwarg_only, argument.default is None, argument.is_out) for argument in arguments]
            for arguments in (self.old.arguments, self.new.arguments)
        )
        return old == new

    @cached_property
    def new_defaults(self) -> list[tuple[int, int]]:
        """The links of the arguments whose omission means something else now."""
        old, new = self.old.arguments, self.new.arguments
        return [(i, j) for i, j in self.links.items() if old[i] is not new[j] and not have_one_default(old[i], new[j])]

    def reversed(self) -> SchemaPair:
        return SchemaPair(self.new, self.old, self.origins)

    def arguments(self) -> Iterator[ArgumentPair]:
        for old, new in self.links.items():
            yield ArgumentPair(self.old.arguments[old], self.new.arguments[new], old, self)

    def rearranged(self, arguments: list[int | Argument]) -> SchemaPair:
        """The old schema, against itself with these arguments: an index for an old one, or a new one."""
        links = {item: index for index, item in enumerate(arguments) if isinstance(item, int)}
        chosen = tuple(self.old.arguments[item] if isinstance(item, int) else item for item in arguments)
        return SchemaPair(self.old, replace(self.old, arguments=chosen), links)


class ArgumentPair(NamedTuple):
    old: Argument
    new: Argument
    position: int
    schemas: SchemaPair

    def only(self, **changes: Any) -> SchemaPair:
        """The old schema, against itself with nothing changed but these fields of this argument."""
        schema = self.schemas.old
        arguments = list(schema.arguments)
        arguments[self.position] = replace(self.old, **changes)
        return SchemaPair(schema, replace(schema, arguments=tuple(arguments)), {i: i for i in range(len(arguments))})


def have_one_default(one: Argument, other: Argument) -> bool:
    """Whether omitting either argument means the same."""
    if one.default is None or other.default is None:
        return one.default is other.default
    if all(str(required(argument.type)) == "Scalar" for argument in (one, other)):
        return one.default == other.default  # here 1 and 1.0 promote differently
    first, second = one.default.value, other.default.value
    for listed, single in ((first, second), (second, first)):
        if isinstance(listed, tuple) and not isinstance(single, tuple):  # one number stands for a list of itself
            return set(listed) == {single}
    return first == second


def pair_schemas(old: Schema, new: Schema) -> SchemaPair:
    """Arguments match by name. One that went is renamed if a like one came between the same neighbours."""
    unclaimed: dict[str, list[int]] = {}
    for index, argument in enumerate(new.arguments):
        unclaimed.setdefault(argument.name, []).append(index)
    links = {
        i: unclaimed[argument.name].pop(0) for i, argument in enumerate(old.arguments) if unclaimed.get(argument.name)
    }
    claimed = set(links.values())
    start = 0
    for index, argument in enumerate(old.arguments):
        for candidate in range(start, min(start + _LOOKAHEAD, len(new.arguments))):
            if index in links or candidate in claimed:
                break
            if _are_alike(argument, new.arguments[candidate]):
                links[index] = candidate
                claimed.add(candidate)
        start = links.get(index, start - 1) + 1
    return SchemaPair(old, new, dict(sorted(links.items())))


def _are_alike(old: Argument, new: Argument) -> bool:
    one, other = required(old.type), required(new.type)
    return takes(one, other, Typing.TAGGED) or takes(other, one, Typing.TAGGED)


class OperatorPair(NamedTuple):
    """One side is None for an operator that came or went.

    With `is_stand_in`, one of a name's definitions went, and `new` is one that remains.
    """

    old: Operator | None
    new: Operator | None
    is_stand_in: bool = False


def pair_operators(old: OperatorSet, new: OperatorSet) -> Iterator[OperatorPair]:
    """Every operator whose text differs. An overload that only changed its name is one pair."""
    added = {name: group[0] for name, group in new.definitions.items() if name not in old}
    for name, before in old.definitions.items():
        after = new.definitions.get(name)
        if after is None:
            yield OperatorPair(before[0], _claim_renamed(before[0], added, new))
        elif len(before) > 1 or len(after) > 1:
            yield from _pair_variants(before, after)
        elif before[0].text != after[0].text:
            yield OperatorPair(before[0], after[0])
    yield from (OperatorPair(None, operator) for operator in added.values())


def have_one_signature(one: Operator, other: Operator) -> bool:
    return replace(one.schema, name="") == replace(other.schema, name="")


def _claim_renamed(gone: Operator, added: dict[str, Operator], new: OperatorSet) -> Operator | None:
    for sibling in new.overloads(base_name_of(gone.name)):
        if sibling.name in added and have_one_signature(gone, sibling):
            return added.pop(sibling.name)
    return None


def _pair_variants(before: tuple[Operator, ...], after: tuple[Operator, ...]) -> Iterator[OperatorPair]:
    """Definitions that differ by build. Equal ones cancel, and each other one takes the most similar."""
    old_schemas, new_schemas = ({operator.schema for operator in side} for side in (before, after))
    gone = [operator for operator in before if operator.schema not in new_schemas]
    came = [operator for operator in after if operator.schema not in old_schemas]
    while gone and came:
        old = gone.pop(0)
        new = _most_like(old, came)
        came.remove(new)
        yield OperatorPair(old, new)
    yield from (OperatorPair(old, _most_like(old, after), is_stand_in=True) for old in gone)
    yield from (OperatorPair(_most_like(new, before), new) for new in came)


def _most_like(operator: Operator, others: Sequence[Operator]) -> Operator:
    names = {argument.name for argument in operator.schema.arguments}
    return min(others, key=lambda other: len(names ^ {argument.name for argument in other.schema.arguments}))
