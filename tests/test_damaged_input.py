"""A quick, seeded run of every fuzzer."""

import random

import pytest

import schemachk
from tests.fuzzing import TARGETS


def damaged(data, rng):
    start = rng.randrange(len(data))
    end = min(len(data), start + rng.choice([1, 1, 1, 2, 8, 40]))
    other = rng.randrange(len(data))
    replacements = [b"", rng.randbytes(end - start), data[other : other + end - start], b"\xff" * (end - start)]
    return data[:start] + rng.choice(replacements) + data[end:]


@pytest.mark.parametrize("name", TARGETS)
def test_only_errors_for_users_escape(name):
    target, rng, outcomes = TARGETS[name], random.Random(0), []
    seeds = [seed for seed in target.seeds() if seed]
    for _ in range(200):
        try:
            target.feed(damaged(rng.choice(seeds), rng))
            outcomes.append("read")
        except schemachk.Error:
            outcomes.append("refused")
    assert set(outcomes) == {"read", "refused"}
