"""Chooses the next calls of one operator from how its kernel answered the earlier ones."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from random import Random

from schemachk.conform.inputs.initial import first_calls, random_call, unsupported_argument
from schemachk.conform.inputs.random_changes import mutate, repair
from schemachk.conform.inputs.variations import standard_variations
from schemachk.domain.kernels.observations import RaisedError
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipe_source import source_items
from schemachk.domain.kernels.recipes import CallRecipe, argument_of

LARGEST_TENSOR = 1 << 15
_SHARE_OF_VARIATIONS = 0.7
_MOST_DUPLICATES = 200
# The parts of an error message that vary between calls which are refused for the same reason.
_PARTICULARS = re.compile(r"\[[-\d, ]*\]|\([-\d, ]*\)|-?\d+|torch\.\w+|\b(got|found|for) .*")


@dataclass
class _Obstacle:
    """A kind of refusal. `depth` counts the others that were overcome on the way to it."""

    call: CallRecipe
    refusal: str
    depth: int
    tries: int = 0


class InputSearch:
    """The search for the calls of one operator on one device.

    It first looks for a valid call, and counts each new kind of refusal as progress. The first valid call with elements
    becomes `base`. Then it tries the standard variations of that call, and random changes to all valid calls.
    """

    def __init__(self, operator: OperatorUnderTest, random: Random, budget: int) -> None:
        self.valid: list[CallRecipe] = []
        self.refusals: Counter[str] = Counter()
        self.base: CallRecipe | None = None
        self._operator = operator
        self._random = random
        self._budget = budget
        self._can_make_calls = unsupported_argument(operator) is None
        examples = [self._without_outs(example) for example in operator.examples]
        self._given: Iterator[CallRecipe] = iter(examples)
        self._first = first_calls(operator, random) if self._can_make_calls else iter(())
        self._variations: Iterator[CallRecipe] = iter(())
        self._largest = max([LARGEST_TENSOR, *(2 * t.size for call in examples for t in call.tensors().values())])
        self._obstacles: dict[str, _Obstacle] = {}
        self._wordings: dict[str, str] = {}
        self._depths: dict[str, int] = {}
        self._depth = 0

    def begin_with(self, calls: Iterable[CallRecipe]) -> None:
        self._given = chain(self._given, calls)

    def propose(self, number: int) -> list[CallRecipe]:
        """Calls not made before. There are fewer only if no more can be found."""
        calls: list[CallRecipe] = []
        for _ in range(_MOST_DUPLICATES + number):
            self._depth = 0
            call = self._next()
            if call is None:
                break
            if any(tensor.size > self._largest for tensor in call.tensors().values()):
                continue
            call = self._writable(call)
            if (key := _key(call)) not in self._depths:
                self._depths[key] = self._depth
                calls.append(call)
                if len(calls) == number:
                    break
        return calls

    def accepted(self, call: CallRecipe, has_elements: bool) -> None:
        """A call that works on no element may have skipped every check, so it is not used as `base`."""
        self.valid.append(call)
        if has_elements and self.base is None:
            self.base = call
            self._variations = standard_variations(self._operator, call, self._random)
            self._obstacles.clear()

    def refused(self, call: CallRecipe, error: RaisedError, lines: Sequence[str]) -> None:
        """`lines` are the source lines of a Python kernel that raised the error."""
        refusal = " ".join([error.message or error.type, *lines])
        kind = " ".join([_PARTICULARS.sub("", str(error)), *lines])
        # A bare `assert` has no message, so its source line is shown.
        wording = f"{error} at `{lines[-1]}`" if lines and not error.message else str(error)
        self.refusals[self._wordings.setdefault(kind, wording)] += 1
        obstacle = self._obstacles.get(kind)
        if obstacle is None:
            self._obstacles[kind] = _Obstacle(call, refusal, self._depths.get(_key(call), 0))
        elif self._random.random() < 0.15:
            # One message may cover several conditions.
            obstacle.call, obstacle.refusal = call, refusal

    def _next(self) -> CallRecipe | None:
        operator, random = self._operator, self._random
        if call := next(self._given, None):
            return call
        if self.base is None:
            if call := next(self._first, None):
                return call
        elif len(self.valid) < _SHARE_OF_VARIATIONS * self._budget and (call := next(self._variations, None)):
            return call
        chance = random.random()
        if self.base is not None and chance < 0.7:
            return mutate(operator, self.base if chance < 0.15 else random.choice(self.valid), random)
        if self._obstacles and (chance < 0.85 or not self._can_make_calls):
            return self._overcome()
        return random_call(operator, random) if self._can_make_calls else self.base

    def _overcome(self) -> CallRecipe:
        obstacles = list(self._obstacles.values())
        weights = [(1 + obstacle.depth) ** 2 / (4 + obstacle.tries) for obstacle in obstacles]
        (obstacle,) = self._random.choices(obstacles, weights)
        obstacle.tries += 1
        self._depth = obstacle.depth + 1
        return repair(self._operator, obstacle.call, obstacle.refusal, self._random)

    def _writable(self, call: CallRecipe) -> CallRecipe:
        """Elements that share memory cannot be written, and no kernel is expected to cope with that."""
        for path, tensor in call.tensors().items():
            if tensor.layout == "expanded" and self._operator.arguments[argument_of(path)].is_write:
                call = call.with_tensor(path, tensor._replace(layout="stepped"))
        return call

    def _without_outs(self, call: CallRecipe) -> CallRecipe:
        for name in self._operator.outs:
            call = call.without_argument(name)
        return call


def _key(call: CallRecipe) -> str:
    return ",".join([call.out, *sorted(source_items(call.arguments, "any"))])
