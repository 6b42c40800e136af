"""Chooses the next calls of one operator from how its kernel answered the earlier ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from random import Random

from schemachk.conform.inputs import edits
from schemachk.conform.inputs.dimensions import candidate_dimensions, independent
from schemachk.conform.inputs.initial import first_calls, random_call, unsupported_argument
from schemachk.conform.inputs.large_calls import large_calls
from schemachk.conform.inputs.obstacles import Obstacles
from schemachk.conform.inputs.random_changes import mutate, repair
from schemachk.conform.inputs.variations import in_turn, standard_variations
from schemachk.domain.kernels.observations import RaisedError
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipe_source import source_items
from schemachk.domain.kernels.recipes import CallRecipe, Shape, TensorRecipe, repeated_tensors

LARGEST_TENSOR = 1 << 17
# Random changes are made to small calls, and keep them fairly small.
_LARGEST_TO_MUTATE, _LARGEST_MUTATED = 128, 1 << 13
# A batch ends after a larger call.
_LARGEST_IN_BATCH = 512
# The shares of the valid calls that the standard variations and the large calls may take. Random changes get the rest.
_SHARE_OF_VARIATIONS, _SHARE_OF_LARGE_CALLS = 0.55, 0.22
_FEWEST_LARGE_CALLS = 88
# Most random changes to an example are refused or malformed. It gets this many, or half the budget if that is more.
_RANDOM_CALLS_WITH_EXAMPLES = 200
_MOST_BASES = 6
_MOST_DIMENSIONS = 5
_MOST_DUPLICATES = 200


class InputSearch:
    """The search for the calls of one operator on one device.

    It first looks for a valid call, and counts each new kind of refusal as progress. That call, or else each example,
    is a base. Then come the standard variations of the bases, then large calls, then random changes to valid calls.
    """

    def __init__(self, operator: OperatorUnderTest, random: Random, budget: int) -> None:
        self.valid: list[CallRecipe] = []
        self.obstacles = Obstacles(random)
        self.examples = [operator.without_outs(example) for example in operator.examples]
        self._largest_example = max((call.largest for call in self.examples), default=0)
        self.largest = max(LARGEST_TENSOR, 2 * self._largest_example)
        # A call for which this is true is not proposed.
        self.is_avoided: Callable[[CallRecipe], bool] = lambda _: False
        # Ends the variations early.
        self.must_move_on = False
        self._exotic_in_examples = {feature for call in self.examples for feature in _exotic_features(call)}
        self._operator = operator
        self._random = random
        self._budget = budget
        self._can_make_calls = unsupported_argument(operator) is None
        self._given: Iterator[CallRecipe] = iter(self.examples)
        self._first = first_calls(operator, random) if self._can_make_calls else iter(())
        self._bases: list[CallRecipe] = []
        self._is_base_sound = False
        self._variations: Iterator[CallRecipe] | None = None
        self._large: Iterator[CallRecipe] | None = None
        self._valid_before_large = 0
        self._tried_before_random: int | None = None
        self._small: list[CallRecipe] = []
        self._sound: dict[str, CallRecipe] = {}
        self._special: set[str] = set()
        self._depths: dict[str, int] = {}
        self._depth = 0

    @property
    def base(self) -> CallRecipe | None:
        return self._bases[0] if self._bases else None

    def begin_with(self, calls: Iterable[CallRecipe]) -> None:
        self._given = chain(self._given, calls)

    def propose(self, number: int) -> list[CallRecipe]:
        """Calls not made before. There are none only if no more can be found."""
        calls: list[CallRecipe] = []
        for _ in range(_MOST_DUPLICATES + number):
            self._depth = 0
            call = next(self._given, None)
            is_given = call is not None
            call = call or self._next(may_wait=bool(calls))
            if call is None:
                break
            if not is_given and (call := self._permitted(call)) is None:
                continue
            if (key := _key(call)) not in self._depths:
                self._depths[key] = self._depth
                calls.append(call)
                # The time that a large call takes decides whether the next may be larger.
                if len(calls) == number or call.largest > _LARGEST_IN_BATCH:
                    break
        return calls

    def accepted(self, call: CallRecipe, has_elements: bool, is_sound: bool = True) -> None:
        """A call that works on no element may have skipped every check, so it is no base.

        A sound call did work and stayed in bounds. The first one replaces a base that is not sound.
        """
        self.valid.append(call)
        if call.largest <= max(_LARGEST_TO_MUTATE, 2 * self._largest_example):
            self._small.append(call)
        if not has_elements:
            # It passed most checks, so the same call with elements is a good guess.
            self._first = chain([edits.with_size(call, 0, size) for size in (2, 1)], self._first)
            return
        if call in self.examples and self._variations is None:
            self._bases.append(call)
            self._is_base_sound |= is_sound
        elif not self._bases or (is_sound and not self._is_base_sound):
            self._bases, self._is_base_sound = [call], is_sound
            self._variations = self._large = None
            self.obstacles.clear()
        if is_sound or not self._is_base_sound:
            self._sound[_key(call)] = call

    def refused(self, call: CallRecipe, error: RaisedError, lines: Sequence[str]) -> None:
        """`lines` are the source lines of a Python kernel that raised the error."""
        self.obstacles.add(call, error, lines, self._depths.get(_key(call), 0))

    def went_wrong(self, call: CallRecipe) -> None:
        """If it crashed or strayed with the shapes of a base, the values that it replaced may be special."""
        if self.has_shapes_of_base(call):
            self._special.update(path for path, tensor in call.tensors().items() if tensor.elements is None)

    def has_shapes_of_base(self, call: CallRecipe) -> bool:
        return any(_shapes(call) == _shapes(base) for base in self._bases)

    def _next(self, may_wait: bool) -> CallRecipe | None:
        """With `may_wait`, None means that the answers to the calls so far are needed first."""
        if not self._bases:
            return None if may_wait and self.examples else next(self._first, None) or self._random_call()
        if self._variations is None:
            if may_wait:
                return None
            self._bases = _most_different(self._bases)
            self._variations = in_turn(*(standard_variations(self._operator, b, self._random) for b in self._bases))
        if self._large is None:
            has_room = len(self.valid) < _SHARE_OF_VARIATIONS * self._budget and not self.must_move_on
            if has_room and (call := next(self._variations, None)):
                return call
            if may_wait:
                return None
            self._large = in_turn(*map(self._large_calls, self._bases))
            self._valid_before_large = len(self.valid)
        # A small budget gives them a greater share.
        wanted = max(_SHARE_OF_LARGE_CALLS * self._budget, min(self._budget / 3, _FEWEST_LARGE_CALLS))
        has_room = len(self.valid) - self._valid_before_large < wanted
        if has_room and (call := next(self._large, None)):
            return call
        if self._tried_before_random is None:
            self._tried_before_random = len(self._depths)
        random_calls = len(self._depths) - self._tried_before_random
        if self.examples and random_calls >= max(_RANDOM_CALLS_WITH_EXAMPLES, self._budget // 2):
            return None
        return (self._random.random() < 0.3 and next(self._variations, None)) or self._random_call()

    def _random_call(self) -> CallRecipe | None:
        operator, random = self._operator, self._random
        chance = random.random()
        if self._bases and chance < 0.7:
            start = random.choice(self._bases if chance < 0.15 or not self._small else self._small)
            call = mutate(operator, start, random)
            return call if call.largest <= max(_LARGEST_MUTATED, 2 * start.largest) else start
        if self.obstacles and (chance < 0.85 or not self._can_make_calls):
            obstacle = self.obstacles.choose()
            self._depth = obstacle.depth + 1
            return repair(operator, obstacle.call, obstacle.hint, random)
        return random_call(operator, random) if self._can_make_calls else self.base

    def _large_calls(self, base: CallRecipe) -> Iterator[CallRecipe]:
        """The standard variations have doubled each candidate for a dimension. Those that stayed sound are grown."""
        candidates = candidate_dimensions(base)
        dimensions = independent(
            [each for each in candidates if _key(each.resized(base, 2 * each.unit)) in self._sound]
        )
        alike = [call for call in self._sound.values() if _shapes(call) == _shapes(base)]
        ordinary = [call for call in alike if all(tensor.is_ordinary for tensor in call.tensors().values())]
        fills = {path: t.fill for call in reversed(ordinary) for path, t in call.tensors().items() if not t.elements}
        originals = base.tensors()

        def refilled(path: str, tensor: TensorRecipe) -> TensorRecipe:
            """Repeating the elements of an example makes ties and patterns, so random ones are used if they will do."""
            may_be_random = tensor.is_inexact and path in fills and path not in self._special
            return edits.refilled(tensor, fills[path]) if tensor.elements and may_be_random else tensor

        def keeps_special_values(call: CallRecipe) -> bool:
            special = (path for path in self._special & originals.keys() if originals[path].elements)
            return all(call.tensors()[path].elements for path in special)

        calls = (call.with_tensors(refilled) for call in (base, *filter(keeps_special_values, ordinary)))
        start, *variants = {_key(call): call for call in calls}.values()
        return large_calls(start, dimensions[:_MOST_DIMENSIONS], variants, self.largest)

    def _permitted(self, call: CallRecipe) -> CallRecipe | None:
        """No kernel is expected to write to elements that share memory, or twice to one tensor."""
        written, tensors = self._operator.written_tensors(call.arguments), call.tensors()
        if call.largest > self.largest or any(
            a in written and b in written for a, b in repeated_tensors(call.arguments).items()
        ):
            return None
        if self.examples and _exotic_features(call) - self._exotic_in_examples:
            return None
        # With every tensor on the CPU, it would not be the device's kernel that runs.
        if tensors and all(tensor.stays_on_cpu for tensor in tensors.values()):
            return None
        for path, tensor in written.items():
            if tensor.is_overlapping:
                call = call.with_tensor(path, tensor._replace(layout="stepped"))
        return None if self.is_avoided(call) else call


def _most_different(calls: list[CallRecipe]) -> list[CallRecipe]:
    """A few of the calls. Those with new ranks or dtypes come first, then those with new options."""
    firsts: dict[object, CallRecipe] = {}
    for call in calls:
        firsts.setdefault(tuple((p, len(t.shape), t.dtype) for p, t in call.tensors().items()), call)
    for call in calls:
        firsts.setdefault(call.options, call)
    return list({call.key: call for call in firsts.values()}.values())[:_MOST_BASES]


def _exotic_features(call: CallRecipe) -> set[str]:
    """Complex tensors and negative float options. If no example has them, nobody expects them to work."""
    features = {name for name, value in call.arguments.items() if isinstance(value, float) and value < 0}
    return features | {tensor.dtype for tensor in call.tensors().values() if "complex" in tensor.dtype}


def _shapes(call: CallRecipe) -> dict[str, Shape]:
    return {path: tensor.shape for path, tensor in call.tensors().items()}


def _key(call: CallRecipe) -> str:
    return ",".join([call.out, *sorted(source_items(call.arguments, "any"))])
