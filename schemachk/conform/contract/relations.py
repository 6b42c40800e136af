"""The relations between the numbers of a call that a trusted call suggests. Other calls then refute most of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import permutations
from math import ceil, log2
from typing import NamedTuple

from schemachk.conform.contract.quantities import ONE, Quantities, Quantity

_SIZES = ("size", "elements", "length")
_OF_VALUES = ("lowest", "highest", "total", "sorted", "given")
_TINY = 1e-9


class Relation(NamedTuple):
    """`left <= factor * right + shift`. With no `right`, that `left` is not `shift`, which is used for a rank."""

    left: Quantity
    right: Quantity | None
    factor: float = 1
    shift: float = 0

    def is_broken_by(self, call: Quantities) -> bool:
        if self.right is None:
            return call.get(self.left) == self.shift
        left, right = call.get(self.left), call.get(self.right)
        return left is not None and right is not None and self.is_broken_at(left, right)

    def is_broken_at(self, left: float, right: float) -> bool:
        return left > self.factor * right + self.shift + _TINY / 2

    @property
    def is_about_rank(self) -> bool:
        return self.right is None

    @property
    def is_about_values(self) -> bool:
        return self.left.kind in _OF_VALUES or (self.right is not None and self.right.kind in _OF_VALUES)

    @property
    def is_plain(self) -> bool:
        """A rank, an equality, or the bound of an index. Ratios and other differences are too often chance."""
        if ONE in (self.left, self.right):
            return False
        return self.is_about_rank or self.is_about_values or (self.factor, self.shift) == (1, 0)

    def describe(self, call: Quantities) -> str:
        """What is odd about a call that breaks it."""
        if self.right is not None and self.right.kind == "sorted":
            return f"`{self.right.path}` is not in order"
        if self.right is not None and self.right.kind == "given":
            return f"`{self.right.path}` holds other values than in the examples"
        if self.right is not None and self.right not in call:
            return f"`{self.right.path}` is absent"
        # An empty tensor or a count of 0 breaks many relations at once, and the other side of this one may be chance.
        if self.right is not None and self.right.kind in (*_SIZES, "number") and call[self.right] <= 0:
            return self.right.describe(call[self.right])
        parts = [part for part in (self.left, self.right) if part is not None and part != ONE]
        return " and ".join(part.describe(call[part]) for part in parts)


class Suggestions:
    """The relations that trusted calls keep.

    `tiers` are lists of trusted calls. For any two quantities, the first list that has them decides.
    """

    def __init__(self, tiers: Sequence[Sequence[Quantities]]) -> None:
        self.tiers = tiers
        self._between = cache(self._relation_between)
        # For the quantities that a call has: each relation, with the positions of its two sides among them.
        self._by_form: dict[tuple[Quantity, ...], list[tuple[Relation, int, int]]] = {}

    def broken_by(self, call: Quantities) -> Iterator[Relation]:
        """The plainest come first."""
        for quantity in (quantity for quantity in call if quantity.kind == "rank"):
            found = ([each[quantity] for each in tier if quantity in each] for tier in self.tiers)
            ranks = next(filter(None, found), None)
            if ranks and call[quantity] not in ranks:
                yield Relation(quantity, None, shift=call[quantity])
        values = tuple(call.values())
        for relation, left, right in self._among(tuple(call)):
            if relation.is_broken_at(values[left], values[right]):
                yield relation

    def _among(self, form: tuple[Quantity, ...]) -> list[tuple[Relation, int, int]]:
        if form not in self._by_form:
            position = {quantity: index for index, quantity in enumerate(form)}
            self._by_form[form] = [
                (relation, position[left], position[right])
                for left, right in _related_pairs(form)
                if (relation := self._between(left, right))
            ]
        return self._by_form[form]

    def _relation_between(self, left: Quantity, right: Quantity) -> Relation | None:
        for tier in self.tiers:
            if values := [(each[left], each[right]) for each in tier if left in each and right in each]:
                return _suggested(left, right, values, tier[0])
        return None


@lru_cache(maxsize=64)
def _related_pairs(quantities: tuple[Quantity, ...]) -> list[tuple[Quantity, Quantity]]:
    return sorted((pair for pair in permutations(quantities, 2) if _may_be_related(*pair)), key=_plainest_first)


def _plainest_first(pair: tuple[Quantity, Quantity]) -> int:
    kinds = {quantity.kind for quantity in pair}
    is_bound_on_size = "one" in kinds and bool(kinds & {*_SIZES, "highest"})
    return 4 * ("given" in kinds) + 2 * is_bound_on_size + ("elements" in kinds)


def _may_be_related(left: Quantity, right: Quantity) -> bool:
    if left == ONE:
        return right.kind in ("size", "length", "number", "lowest", "sorted", "given")
    if right == ONE:
        return left.kind == "highest"
    if left.path == right.path:
        return left.kind == right.kind == "size"
    if left.kind in ("number", "highest", "total"):
        return right.kind in (*_SIZES, "number") or (left.kind, right.kind) == ("number", "rank")
    return left.kind in _SIZES and right.kind in (*_SIZES, "number", "highest", "total")


def _suggested(
    left: Quantity, right: Quantity, values: Sequence[tuple[float, float]], call: Quantities
) -> Relation | None:
    """The relation that these values of the two quantities suggest, if any."""
    if left == ONE:
        least = min(value for _, value in values)
        if right.kind == "number":
            # A number that was positive stays positive, and one that was not negative stays so.
            return Relation(left, right, shift=1 - _TINY if least > 0 else 1) if least >= 0 else None
        if right.kind == "lowest":
            return Relation(left, right, shift=1 - min(least, 0))
        return Relation(left, right, shift=1 - least)
    if right == ONE:
        return Relation(left, right, shift=max(value for value, _ in values) - 1)
    if any(type(value) is float for pair in values for value in pair) or min(b for _, b in values) <= 0:
        return None
    gap, ratio = max(a - b for a, b in values), max(a / b for a, b in values)
    if left.kind == "highest":
        # An index is below a size, and an offset may reach it.
        return Relation(left, right, shift=max(gap, -1)) if gap <= 0 else None
    if left.kind == "number" and right.kind != "number":
        # A count fits its tensor, which may hold several values in an element.
        return Relation(
            left, right, 2 ** ceil(log2(ratio)) if ratio > 1 else 1, -1 if right.kind == "rank" and gap < 0 else 0
        )
    if gap == 0:
        return Relation(left, right)
    if left.path == right.path or not {left.kind, right.kind} <= {*_SIZES}:
        return None
    # Offsets are one longer than what they divide.
    if abs(gap) == 1 and any(Quantity("sorted", each.path) in call for each in (left, right)):
        return Relation(left, right, shift=gap)
    is_multiple = ratio > 0 and (ratio.is_integer() or (1 / ratio).is_integer())
    return Relation(left, right, ratio) if is_multiple else None
