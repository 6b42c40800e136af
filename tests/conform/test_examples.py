"""Reading the file that `--examples` names."""

import sys

import pytest

from schemachk.conform.calls_file.arguments import example_recipe
from schemachk.probe import Refusal
from schemachk.probe.kernels import examples


@pytest.fixture
def read(write, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    return lambda text: examples.read(str(write("given.py", f"import torch\nx = torch.ones(2)\n{text}\n")))


@pytest.mark.parametrize(
    "operator", ["'aten::relu'", "'aten::relu.default'", "torch.ops.aten.relu", "torch.ops.aten.relu.default"]
)
def test_an_operator_is_named_as_for_opcheck(read, operator):
    (example,) = read(f"EXAMPLES = [({operator}, (x,), None)]")["aten::relu"]
    assert example["self"]["elements"] == "torch.tensor([1.0, 1.0], dtype=torch.float32)"


def test_a_column_of_indices_is_noticed(read):
    (example,) = read("EXAMPLES = [('aten::mm', (torch.tensor([[0, 0.5], [1, 2.5]]), torch.rand(2, 2)))]")["aten::mm"]
    assert [tensor.has_index_column for tensor in example_recipe(example).tensors().values()] == [True, False]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "does not define EXAMPLES"),
        ("EXAMPLES = [('aten::relu', x)]", r"EXAMPLES\[0\] is not \(operator, args\)"),
        ("EXAMPLES = [('aten::nothing', (x,))]", "names no operator: aten::nothing"),
        ("EXAMPLES = [('aten::relu', (x, x))]", "too many arguments"),
        ("EXAMPLES = [('aten::relu', (x,), {'y': 1})]", "keyword `y`"),
        ("EXAMPLES = [('aten::relu', ())]", "lacks `self`"),
        ("EXAMPLES = [", "SyntaxError"),
    ],
)
def test_a_mistake_is_named(read, text, words):
    with pytest.raises(Refusal, match=words):
        read(text)
