"""A small seeded run of `scripts/find_disagreements.py`, on the installed torch."""

import sys
from collections import Counter

import pytest

from tests.support import ROOT


@pytest.fixture
def generated_models(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import generated_models.corpus

    return generated_models


@pytest.mark.skipif(sys.platform != "linux", reason="each model runs in a fork")
def test_check_agrees_with_really_running_them(generated_models, tmp_path):
    corpus = generated_models.corpus.Corpus(tmp_path)
    name = corpus.add_runtime(sys.executable)
    corpus.save_models(sys.executable, name, range(697, 712), kinds=["jit"])
    corpus.save_models(sys.executable, name, range(4), kinds=["export"])
    corpus.run_models(sys.executable, name)
    comparisons = list(corpus.comparisons())
    assert [each for each in comparisons if each.outcome == "wrong"] == []
    assert {each.path.suffix for each in comparisons} == {".pt", ".ptl", ".pt2"}
    verdicts = Counter(each.verdict for each in comparisons)
    assert verdicts["incompatible"] and verdicts["compatible"] > 5 * verdicts["unknown"]


def test_a_seed_always_gives_the_same_valid_source(generated_models):
    for seed in range(300):
        recipe = generated_models.recipes.recipe(seed)
        assert recipe == generated_models.recipes.recipe(seed)
        compile(recipe["source"], f"seed {seed}", "exec")
