"""The dim orders to try. A choice has one letter for each input tensor, and one more for all the results."""

from __future__ import annotations

from itertools import product
from typing import Sequence

# By letter and rank. `c`, and any rank that is not listed, is contiguous.
_ORDERS: dict[str, dict[int, tuple[int, ...]]] = {
    "l": {4: (0, 2, 3, 1), 5: (0, 2, 3, 4, 1)},
    "x": {2: (1, 0), 3: (0, 2, 1), 4: (0, 2, 1, 3)},
    "y": {3: (1, 0, 2), 4: (0, 3, 2, 1)},
}


def dim_order(letter: str, rank: int) -> tuple[int, ...]:
    return _ORDERS.get(letter, {}).get(rank, tuple(range(rank)))


def uniform(ranks: Sequence[int]) -> list[str]:
    """All contiguous, all channels last, and channels last with contiguous results."""
    return _choices(ranks, ["ccc", "lll", "llc"])


def all_mixes(ranks: Sequence[int]) -> list[str]:
    """Every mix of contiguous and channels last."""
    return ["".join(letters) for letters in product(*("cl" if rank in _ORDERS["l"] else "c" for rank in ranks))]


def unusual(ranks: Sequence[int]) -> list[str]:
    """Choices with another dim order, as export gives to the result of a transpose, or to a depthwise weight."""
    choices = _choices(ranks, ["xxx", "xcx", "xcc", "cxc", "ccx", "xcy", "xcl", "lcx", "lxl"])
    return [choice for choice in choices if "x" in choice]


def _choices(ranks: Sequence[int], patterns: list[str]) -> list[str]:
    """A pattern has the letters of the first input, the other inputs, and the results."""
    choices = []
    for first, others, results in map(tuple, patterns):
        letters = (first + others * len(ranks))[: len(ranks) - 1] + results
        choices.append("".join(each if rank in _ORDERS.get(each, ()) else "c" for each, rank in zip(letters, ranks)))
    return list(dict.fromkeys(choices))
