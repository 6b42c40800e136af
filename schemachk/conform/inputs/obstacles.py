"""The refusals of a kernel, sorted into kinds, and how far the search has got past them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from schemachk.domain.kernels.observations import RaisedError
from schemachk.domain.kernels.recipes import CallRecipe, TensorRecipe, walk

# The parts of an error message that vary between calls which are refused for the same reason.
_PARTICULARS = re.compile(r"\[[-\d, ]*\]|\([-\d, ]*\)|-?\d+|torch\.\w+|\b(got|found|for) .*")
# A kind with less than this share of the commonest one's calls has been seen too rarely to say what leads to it.
_SHARE_OF_COMMONEST = 0.15


@dataclass
class Obstacle:
    """A kind of refusal, with a call that met it. `depth` counts the others that were overcome on the way to it.

    `hint` guides the repair of the call, and `wording` is for the user. All its calls have the traits in `common`.
    """

    call: CallRecipe
    hint: str
    wording: str
    depth: int
    common: set[tuple[str, object]]
    count: int = 1
    tries: int = 0


class Obstacles:
    def __init__(self, random: Random) -> None:
        self.total = 0
        self._random = random
        self._kinds: dict[str, Obstacle] = {}

    def __bool__(self) -> bool:
        return bool(self._kinds)

    def add(self, call: CallRecipe, error: RaisedError, lines: Sequence[str], depth: int) -> None:
        """`lines` are the source lines of a Python kernel that raised the error."""
        self.total += 1
        hint = " ".join([error.message or error.type, *lines])
        kind = " ".join([_PARTICULARS.sub("", str(error)), *lines])
        obstacle = self._kinds.get(kind)
        if obstacle is None:
            # A bare `assert` has no message, so its source line is shown.
            wording = f"{error} at `{lines[-1]}`" if lines and not error.message else str(error)
            self._kinds[kind] = Obstacle(call, hint, wording, depth, _traits(call))
            return
        obstacle.count += 1
        if obstacle.common:
            obstacle.common &= _traits(call)
        # One message may cover several conditions.
        if self._random.random() < 0.15:
            obstacle.call, obstacle.hint = call, hint

    def clear(self) -> None:
        self._kinds.clear()

    def choose(self) -> Obstacle:
        """One to work on. Deep ones are preferred, and those that were tried less."""
        obstacles = list(self._kinds.values())
        weights = [(1 + obstacle.depth) ** 2 / (4 + obstacle.tries) for obstacle in obstacles]
        (obstacle,) = self._random.choices(obstacles, weights)
        obstacle.tries += 1
        return obstacle

    def first(self) -> str | None:
        return next((obstacle.wording for obstacle in self._kinds.values()), None)

    def furthest(self) -> str | None:
        """The last check that the search reached. Its calls passed the earlier checks, so they have most in common."""
        obstacles = self._kinds.values()
        commonest = max((obstacle.count for obstacle in obstacles), default=0)
        frequent = [obstacle for obstacle in obstacles if obstacle.count >= min(20, _SHARE_OF_COMMONEST * commonest)]
        furthest = max(frequent, key=lambda each: (len(each.common), each.depth, each.count), default=None)
        return furthest.wording if furthest else None


def _traits(call: CallRecipe) -> set[tuple[str, object]]:
    """What kernels commonly check: dtypes, ranks, last sizes, equal shapes, lengths and the values of options."""
    traits: set[tuple[str, object]] = set()
    first: TensorRecipe | None = None
    for name, argument in call.arguments.items():
        for path, value in walk(argument, name):
            if isinstance(value, TensorRecipe):
                first = first or value
                traits.update((path, trait) for trait in (value.dtype, len(value.shape), value.shape[-1:]))
                matches = {"shape": value.shape == first.shape, "dtype": value.dtype == first.dtype}
                traits.update((path, f"same {aspect}") for aspect, is_same in matches.items() if is_same)
            else:
                traits.add((path, len(value) if isinstance(value, list) else value))
    return traits
