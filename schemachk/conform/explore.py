"""Chooses the next calls of one operator from what its kernel made of the earlier ones."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from random import Random

from schemachk.conform.drafts import any_draft, first_drafts, unsupported
from schemachk.conform.mutations import mutate, repair
from schemachk.conform.operators import Operator
from schemachk.conform.recipes import Call, argument_of, source_items
from schemachk.conform.sweep import sweep

LARGEST_TENSOR = 1 << 15
_SWEPT_SHARE = 0.7
_MOST_DUPLICATES = 200
_PARTICULARS = re.compile(r"\[[-\d, ]*\]|\([-\d, ]*\)|-?\d+|torch\.\w+|\b(got|found|for) .*")


@dataclass
class _Obstacle:
    """A kind of refusal. `depth` counts the others that were overcome on the way to it."""

    call: Call
    refusal: str
    depth: int
    tries: int = 0


class Explorer:
    """First looks for a valid call, taking each new kind of refusal as progress. Then varies the valid ones."""

    def __init__(self, operator: Operator, random: Random, budget: int) -> None:
        self.valid: list[Call] = []
        self.refusals: Counter[str] = Counter()
        self.base: Call | None = None
        self._operator = operator
        self._random = random
        self._budget = budget
        self._can_draft = unsupported(operator) is None
        examples = [self._without_outs(example) for example in operator.examples]
        self._given: Iterator[Call] = iter(examples)
        self._first = first_drafts(operator, random) if self._can_draft else iter(())
        self._sweep: Iterator[Call] = iter(())
        self._largest = max([LARGEST_TENSOR, *(2 * t.size for call in examples for t in call.tensors().values())])
        self._obstacles: dict[str, _Obstacle] = {}
        self._wordings: dict[str, str] = {}
        self._depths: dict[str, int] = {}
        self._depth = 0

    def begin_with(self, calls: Iterable[Call]) -> None:
        self._given = chain(self._given, calls)

    def propose(self, number: int) -> list[Call]:
        """Calls not made before. There are fewer only if no more can be thought of."""
        calls: list[Call] = []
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

    def accepted(self, call: Call, is_substantial: bool) -> None:
        """A call that works on no element may have skipped every check, so it is not one to build on."""
        self.valid.append(call)
        if is_substantial and self.base is None:
            self.base = call
            self._sweep = sweep(self._operator, call, self._random)
            self._obstacles.clear()

    def refused(self, call: Call, message: str, lines: Sequence[str]) -> None:
        refusal = " ".join([message, *lines])
        kind = " ".join([_PARTICULARS.sub("", message), *lines])
        # A bare `assert` has no words but its own.
        wording = message if ": " in message or not lines else f"{message} at `{lines[-1]}`"
        self.refusals[self._wordings.setdefault(kind, wording)] += 1
        obstacle = self._obstacles.get(kind)
        if obstacle is None:
            self._obstacles[kind] = _Obstacle(call, refusal, self._depths.get(_key(call), 0))
        elif self._random.random() < 0.15:
            # One message may stand for several conditions.
            obstacle.call, obstacle.refusal = call, refusal

    def _next(self) -> Call | None:
        operator, random = self._operator, self._random
        if call := next(self._given, None):
            return call
        if self.base is None:
            if call := next(self._first, None):
                return call
        elif len(self.valid) < _SWEPT_SHARE * self._budget and (call := next(self._sweep, None)):
            return call
        chance = random.random()
        if self.base is not None and chance < 0.7:
            return mutate(operator, self.base if chance < 0.15 else random.choice(self.valid), random)
        if self._obstacles and (chance < 0.85 or not self._can_draft):
            return self._overcome()
        return any_draft(operator, random) if self._can_draft else self.base

    def _overcome(self) -> Call:
        obstacles = list(self._obstacles.values())
        weights = [(1 + obstacle.depth) ** 2 / (4 + obstacle.tries) for obstacle in obstacles]
        (obstacle,) = self._random.choices(obstacles, weights)
        obstacle.tries += 1
        self._depth = obstacle.depth + 1
        return repair(self._operator, obstacle.call, obstacle.refusal, self._random)

    def _writable(self, call: Call) -> Call:
        """Elements that share memory cannot be written, and no kernel is expected to cope with that."""
        for path, tensor in call.tensors().items():
            if tensor.layout == "expanded" and self._operator.arguments[argument_of(path)].is_write:
                call = call.with_tensor(path, tensor._replace(layout="stepped"))
        return call

    def _without_outs(self, call: Call) -> Call:
        for name in self._operator.outs:
            call = call.without(name)
        return call


def _key(call: Call) -> str:
    return ",".join([call.out, *sorted(source_items(call.arguments, "any"))])
