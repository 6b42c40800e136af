"""Makes the out arguments of an out variant."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

from schemachk.conform.inputs.edits import main_tensor
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CONTIGUOUS, CallRecipe, Recipe, Shape, TensorRecipe, result_paths
from schemachk.domain.kernels.values import ListInfo, TensorInfo, ValueInfo
from schemachk.schema.types import ListType, required


def make_outs(operator: OperatorUnderTest, call: CallRecipe, results: Mapping[str, ValueInfo]) -> dict[str, Recipe]:
    """Tensors like the `results` of the functional operator, filled with a value that no result is likely to have.

    `results` is empty if the functional operator refused the call. The out tensors are then empty too.
    """
    outs: dict[str, Recipe] = {}
    for name, path in zip(operator.outs, result_paths(len(operator.outs)), strict=True):
        result = results.get(path)
        if isinstance(required(operator.arguments[name].type), ListType):
            length = result.length if isinstance(result, ListInfo) else max(1, len(call.tensors()) // 2)
            outs[name] = [_out_tensor(call, results.get(f"{path}[{index}]")) for index in range(length)]
        else:
            outs[name] = _out_tensor(call, result)
            if call.out == "input" and name == operator.outs[0]:
                outs[name] = _input_like(call, _out_tensor(call, result))
    return outs


def _out_tensor(call: CallRecipe, result: ValueInfo | None) -> TensorRecipe:
    if not isinstance(result, TensorInfo):
        return TensorRecipe((0,), main_tensor(call).dtype, "sentinel")
    if result.storage is None or call.out == "empty":
        return TensorRecipe((0,), result.dtype, "sentinel")
    # Only a fake tensor has sizes that are not integers.
    return TensorRecipe(
        cast(Shape, result.shape), result.dtype, "sentinel", CONTIGUOUS if call.out == "input" else call.out
    )


def _input_like(call: CallRecipe, out: TensorRecipe) -> TensorRecipe:
    """The first input that can serve as this out argument, or else `out` itself."""
    for path, tensor in call.tensors().items():
        if (tensor.shape, tensor.dtype) == (out.shape, out.dtype) and not tensor.is_overlapping and not tensor.same_as:
            return tensor._replace(same_as=path)
    return out
