"""Any model can be checked against any runtime, however little the two have to do with each other."""

import pytest

from tests.support import FIXTURES


@pytest.mark.parametrize(
    ("source", "content"),
    [
        ("executorch@1.4", None),
        ("torch@1.13", None),
        ("ops.txt", "demo::f(Tensor x) -> Tensor"),
        ("functions.yaml", "- op: add.out\n"),
        ("selected_operators.yaml", "operators:\n  aten::add.out: {}\n"),
    ],
)
def test_every_model_gets_a_verdict(cli, write, source, content):
    runtime = write(source, content) if content else source
    result = cli("check", FIXTURES / "lite", FIXTURES / "models", "--runtime", runtime, "--format", "json")
    assert result.status == 1
    assert len(result.json["results"]) == len([*FIXTURES.glob("lite/*.pt*"), *FIXTURES.glob("models/*.pt*")])
