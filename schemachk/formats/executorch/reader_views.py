"""Finds the views in an ExecuTorch method that read their tensor's elements in the wrong order.

A view is not a kernel call. The exporter gives the new tensor the memory of the old one, and does not check that the
two dim orders put the elements in the same places.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from schemachk.domain.executorch import Tensor
from schemachk.formats.executorch.reader_values import Values
from schemachk.formats.executorch.requirements import Instruction, View

# A view of a tensor whose memory is not planned. Its arguments are the tensor, the sizes and the view.
_VIEW_PRIMITIVE = "executorch_prim::et_view.default"


def scrambling_views(
    values: Values, inputs: Sequence[int], instructions: Sequence[Instruction], outputs: Sequence[int]
) -> tuple[View, ...]:
    views = _views(values, inputs, [*instructions, Instruction("", list(outputs), [])])
    return tuple(dict.fromkeys(view for view in views if _storage_order(view.base) != _storage_order(view.view)))


def _views(values: Values, inputs: Sequence[int], instructions: Sequence[Instruction]) -> Iterator[View]:
    """A tensor that is read and was never written is a view of the one that was last written at its address."""
    written: set[int] = set()
    last_written_at: dict[tuple[int, ...] | None, int] = {}
    for operator, arguments, results in [Instruction("", [], list(inputs)), *instructions]:
        written.update(values.with_list_items(results))
        pairs = [
            (last_written_at[address], index)
            for index in sorted(values.with_list_items(arguments) - written)
            if (address := values.address(index)) and address in last_written_at
        ]
        if operator == _VIEW_PRIMITIVE and len(arguments) == 3:
            pairs.append((arguments[0], arguments[2]))
        for base, view in map(values.read, pairs):
            if isinstance(base, Tensor) and isinstance(view, Tensor) and math.prod(base.sizes) == math.prod(view.sizes):
                yield View(base, view)
        last_written_at.update((values.address(index), index) for index in values.with_list_items(results))


def _storage_order(tensor: Tensor) -> list[tuple[int, int]]:
    """The size and stride of each dimension, with neighbours that are stored together merged into one."""
    if sorted(tensor.form.dim_order) != list(range(len(tensor.sizes))) or 0 in tensor.sizes:
        return []
    strides, stride = {}, 1
    for dim in reversed(tensor.form.dim_order):
        strides[dim], stride = stride, stride * tensor.sizes[dim]
    merged: list[tuple[int, int]] = []
    for dim, size in enumerate(tensor.sizes):
        if size == 1:
            continue
        if merged and merged[-1][1] == strides[dim] * size:
            merged[-1] = (merged[-1][0] * size, strides[dim])
        else:
            merged.append((size, strides[dim]))
    return merged
