"""The ways in which a call is unlike an operator's examples."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from schemachk.conform.contract.quantities import quantities_of
from schemachk.conform.contract.relations import Relation, Suggestions
from schemachk.domain.kernels.recipes import CONTIGUOUS, CallRecipe, TensorRecipe, walk

_HIGHEST_RANK = 8


class Aspect(NamedTuple):
    """Something about one argument, such as its dtype."""

    argument: str
    name: str


class Novelty:
    """Measures calls against the examples.

    A reader takes whatever is novel in a reported call for the cause of the defect, or for a sign of a false alarm.
    So the least novel call is reported, and shrinking adds nothing novel. Other sizes are not novel, unless sizes that
    agree in the examples differ.
    """

    def __init__(self, examples: Sequence[CallRecipe]) -> None:
        self.examples = examples
        self._familiar = {trait for example in examples for trait in _traits(example)}
        self._relations = Suggestions([[quantities_of(example) for example in examples]])

    def of(self, call: CallRecipe) -> set[Aspect | Relation]:
        """The aspects in which it is like no example, and their relations that it breaks. Empty with no examples."""
        if not self.examples:
            return set()
        broken = self._relations.broken_by(quantities_of(call))
        return {*self._aspects(call), *(each for each in broken if each.is_plain and not each.is_about_rank)}

    def has_other_dtype_or_layout(self, call: CallRecipe) -> bool:
        return any(aspect.name in ("dtype", "layout") for aspect in self._aspects(call))

    def _aspects(self, call: CallRecipe) -> set[Aspect]:
        return {aspect for aspect, _ in set(_traits(call)) - self._familiar} if self.examples else set()


def _traits(call: CallRecipe) -> Iterator[tuple[Aspect, object]]:
    for name, argument in call.arguments.items():
        for _, value in walk(argument, name):
            if isinstance(value, TensorRecipe):
                yield from ((Aspect(name, aspect), trait) for aspect, trait in _tensor_traits(value))
            elif isinstance(value, int | float) and not isinstance(value, bool):
                yield Aspect(name, "sign"), "positive" if value > 0 else "negative" if value < 0 else "zero"
            elif not isinstance(value, list):
                yield Aspect(name, "value"), value


def _tensor_traits(tensor: TensorRecipe) -> Iterator[tuple[str, object]]:
    yield "dtype", tensor.dtype
    yield "rank", len(tensor.shape)
    # A rank below that of every example is novel twice, as users more often add a dimension than drop one.
    yield from (("rank at most", rank) for rank in range(len(tensor.shape), _HIGHEST_RANK))
    if tensor.actual_layout != CONTIGUOUS:
        yield "layout", tensor.actual_layout
    if not tensor.size:
        yield "empty", True
    if not tensor.is_ordinary:
        yield "fill", tensor.fill
    if tensor.same_as is not None:
        yield "passed twice", True
