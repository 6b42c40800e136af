"""Turns the name of an operator, as it is written in Python, into the name in its schema."""

from __future__ import annotations

from collections.abc import Callable

# What the operators of each Python module start with. `torch.` and `torch.nn.` are removed first.
_MODULES = {
    "functional": "",
    "F": "",
    "Tensor": "",
    "x": "",  # the usual name of a tensor, as in `x.view`
    "linalg": "linalg_",
    "fft": "fft_",
    "special": "special_",
    "sparse": "_sparse_",
}

# The functions that call one operator with another name. A test traces each of them with torch.
RENAMED = {
    "functional.affine_grid": "affine_grid_generator",
    "functional.cross_entropy": "cross_entropy_loss",
    "functional.dropout1d": "feature_dropout",
    "functional.dropout2d": "feature_dropout",
    "functional.dropout3d": "feature_dropout",
    "functional.fold": "col2im",
    "functional.grid_sample": "grid_sampler",
    "functional.logsigmoid": "log_sigmoid",
    "functional.nll_loss": "nll_loss_nd",
    "functional.unfold": "im2col",
}


def qualified_name(spelling: str, is_namespace: Callable[[str], bool]) -> str:
    """`aten::add.out` for `torch.ops.aten.add.out` or `add.out`, and `aten::fft_rfft` for `torch.fft.rfft`."""
    name = spelling.partition("(")[0].strip()
    if "::" in name:
        return name.removeprefix("torch.ops.")
    if name.startswith("torch.ops."):
        return name.removeprefix("torch.ops.").replace(".", "::", 1)
    is_function = name.startswith(("torch.", "nn."))
    name = name.removeprefix("torch.").removeprefix("nn.")
    first, _, rest = name.partition(".")
    if rest and not is_function and is_namespace(first):
        return f"{first}::{rest}"
    if rest and first in _MODULES:
        module = "functional" if first == "F" else first
        return f"aten::{RENAMED.get(f'{module}.{rest}', _MODULES[first] + rest)}"
    return f"aten::{name}"
