import pytest
import torch
from torch.nn import functional

from schemachk.api.history import history
from schemachk.api.operator_names import RENAMED
from schemachk.errors import InputError
from schemachk.schema.model import base_name_of

IMAGE, LABELS = torch.ones(1, 1, 2, 2), torch.zeros(1, dtype=torch.long)
ARGUMENTS = {
    "affine_grid": (torch.ones(1, 2, 3), [1, 1, 2, 2], False),
    "cross_entropy": (torch.ones(1, 2), LABELS),
    "dropout1d": (IMAGE[0],),
    "dropout2d": (IMAGE,),
    "dropout3d": (IMAGE[None],),
    "fold": (torch.ones(1, 1, 4), 2, 1),
    "grid_sample": (IMAGE, torch.ones(1, 1, 1, 2), "bilinear", "zeros", False),
    "logsigmoid": (IMAGE,),
    "nll_loss": (torch.ones(1, 2), LABELS),
    "unfold": (IMAGE, 1),
}


def names(spelling):
    return {base_name_of(name) for name in history(spelling).operators()}


@pytest.mark.parametrize(
    ("spelling", "operator"),
    [
        ("torch.nn.functional.rms_norm", "aten::rms_norm"),
        ("F.rms_norm()", "aten::rms_norm"),
        ("nn.functional.gelu", "aten::gelu"),
        ("torch.rms_norm", "aten::rms_norm"),
        ("torch.ops.aten.rms_norm", "aten::rms_norm"),
        ("torch.ops.quantized.add", "quantized::add"),
        ("torch.Tensor.add_", "aten::add_"),
        ("Tensor.unfold", "aten::unfold"),
        ("torch.linalg.norm", "aten::linalg_norm"),
        ("torch.fft.rfft", "aten::fft_rfft"),
        ("torch.special.erf", "aten::special_erf"),
        ("torch.sparse.mm", "aten::_sparse_mm"),
        ("sparse.qlinear", "sparse::qlinear"),
    ],
)
def test_a_python_spelling_finds_its_operator(spelling, operator):
    assert names(spelling) == {operator}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name.removeprefix("functional.") for name in RENAMED])
def test_a_renamed_function_really_calls_that_operator(name):
    first, *others = ARGUMENTS[name]
    traced = torch.jit.trace(lambda x: getattr(functional, name)(x, *others), first, check_trace=False)
    (operator,) = names(f"F.{name}")
    assert operator in {node.kind() for node in traced.graph.nodes()}


def test_a_function_that_is_not_one_operator_says_so():
    with pytest.raises(InputError, match="may be written in Python"):
        history("torch.nn.functional.interpolate")
