"""`fixtures/sources` declares operators in every way that is read. Its files are also the seeds of the fuzzers."""

from schemachk.api.sources import load_source
from tests.support import FIXTURES

PROJECT = FIXTURES / "sources"


def test_every_operator_is_found_and_no_other():
    operators = load_source(PROJECT).operators
    assert sorted(operator.text for operator in operators) == (PROJECT / "expected.txt").read_text().splitlines()
    assert sorted(spot.pattern for spot in operators.blind_spots.values()) == ["kit::*", "kit::inferred"]
    assert operators.kernels["kit::crop"] == {"CPU", "Meta"}
