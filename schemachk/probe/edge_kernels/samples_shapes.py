"""Sample calls of the operators that reduce, rearrange or index a tensor."""

from __future__ import annotations

import math
from typing import Any, Iterator, Sequence

from .calls import HIGH_RANKS, DTypeOf, Like, Sample, Shape, dims_to_try, indices, mask, other, resized, samples_of

_FROM_1, _FROM_2 = range(1, 7), range(2, 7)


def _reductions(shape: Shape) -> Iterator[tuple[int, bool]]:
    """Pairs of `dim` and `keepdim`."""
    return ((dim, keepdim) for dim in dims_to_try(shape) for keepdim in (False, True))


def _wide_reductions(shape: Shape) -> Iterator[tuple[list[int], bool]]:
    """Like `_reductions`, for an operator that takes a list of dimensions. An empty list means all."""
    yield from (([dim], keepdim) for dim, keepdim in _reductions(shape))
    yield [], False
    if len(shape) > 2:
        yield from (([-1, -2], keepdim) for keepdim in (False, True))


@samples_of("amax.out amin.out")
def _extreme(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape, "distinct"), *how) for how in _wide_reductions(shape))


@samples_of("mean.out sum.IntList_out")
def _sum(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), *how) for how in _wide_reductions(shape))
    yield Sample(Like(shape), None)
    yield Sample(Like(shape), [-1], dtype=DTypeOf("other"))


@samples_of("var.out")
def _variance(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), dims, True, keepdim) for dims, keepdim in _wide_reductions(shape))
    yield from (Sample(Like(shape), None, unbiased) for unbiased in (False, True))


@samples_of("var.correction_out var_mean.correction_out")
def _corrected_variance(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), dims, correction=1, keepdim=keepdim) for dims, keepdim in _wide_reductions(shape))
    yield from (Sample(Like(shape), dims, correction=by) for dims in (None, [-1]) for by in (None, 0.0))


@samples_of("any.out")
def _any(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape, "rare"), *how) for how in _reductions(shape))


@samples_of("any.dims_out")
def _any_of_dims(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape, "rare"), *how) for how in _wide_reductions(shape))
    yield Sample(Like(shape, "rare"), None)


@samples_of("any.all_out max.unary_out min.unary_out")
def _reduce_all(shape: Shape) -> Iterator[Sample]:
    yield Sample(Like(shape))


@samples_of("mean.dtype_out prod.out")
def _reduce_all_to_dtype(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape, "near one"), dtype=dtype) for dtype in (None, DTypeOf("other")))


@samples_of("prod.int_out")
def _product(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), *how) for how in _reductions(shape))
    yield Sample(Like(shape, "near one"), -1, dtype=DTypeOf("other"))


@samples_of("argmax.out argmin.out")
def _position_of_extreme(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape, "distinct"), *how) for how in (*_reductions(shape), (None, False)))


@samples_of("max.dim_max min.dim_min")
def _extreme_and_position(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape, "distinct"), *how) for how in _reductions(shape))


@samples_of("cummin.out")
def _running_minimum(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape, "distinct"), dim) for dim in dims_to_try(shape))


@samples_of("cumsum.out")
def _running_sum(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), dim) for dim in dims_to_try(shape))
    yield Sample(Like(shape), -1, dtype=DTypeOf("other"))


@samples_of("topk.values", _FROM_1)
def _topk(shape: Shape) -> Iterator[Sample]:
    values = Like(shape, "distinct")
    yield from (Sample(values, 2, dim) for dim in dims_to_try(shape))
    yield Sample(values, 2, -1, False)
    yield Sample(values, 1, -1, True, False)  # one element, since an unsorted result may come in any order


@samples_of("_softmax.out _log_softmax.out")
def _softmax(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), dim, False) for dim in dims_to_try(shape))


@samples_of("glu.out", _FROM_1)
def _glu(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(resized(shape, dim, 4)), dim) for dim in dims_to_try(shape))


@samples_of("cat.out", _FROM_1)
def _concatenate(shape: Shape) -> Iterator[Sample]:
    yield from (Sample([Like(shape), other(shape)], dim) for dim in dims_to_try(shape))
    yield Sample([Like((0,)), other(shape)], -1)


@samples_of("stack.out", range(6))
def _stack(shape: Shape) -> Iterator[Sample]:
    return (Sample([Like(shape), other(shape)], dim) for dim in {*dims_to_try(shape), len(shape)})


@samples_of("unsqueeze_copy.out", range(6))
def _unsqueeze(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), dim) for dim in {*dims_to_try(shape), len(shape)})


@samples_of("squeeze_copy.dim_out", _FROM_1)
def _squeeze(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(resized(shape, dim, 1)), dim) for dim in dims_to_try(shape))
    yield Sample(Like(shape), 0)


@samples_of("squeeze_copy.dims_out", _FROM_1)
def _squeeze_dims(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(resized(shape, dim, 1)), [dim]) for dim in dims_to_try(shape))
    yield from (Sample(Like(shape), dims) for dims in ([0], []))
    yield Sample(Like((*shape[:-2], 1, 1)), [-1, -2])


@samples_of("view_copy.out", HIGH_RANKS)
def _view(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), size) for size in ((-1,), shape[::-1]))
    yield Sample(Like((math.prod(shape),)), shape)
    if len(shape) in (5, 6):
        yield Sample(Like((*shape[:3], math.prod(shape[3:]))), shape)


@samples_of("view_as_real_copy.out", range(6))
def _view_as_real(shape: Shape) -> Iterator[Sample]:
    yield Sample(Like(shape))


@samples_of("t_copy.out", range(3))
def _t(shape: Shape) -> Iterator[Sample]:
    yield Sample(Like(shape))


@samples_of("transpose_copy.int_out")
def _transpose(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), dim, -1) for dim in dims_to_try(shape))


@samples_of("permute_copy.out", HIGH_RANKS)
def _permute(shape: Shape) -> Iterator[Sample]:
    dims = list(range(len(shape)))
    orders = (dims, dims[::-1], dims[:1] + dims[2:] + dims[1:2], dims[:-2] + dims[-2:][::-1], dims[1::-1] + dims[2:])
    return (Sample(Like(shape), order) for order in dict.fromkeys(map(tuple, orders)))


@samples_of("expand_copy.out")
def _expand(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(source), shape) for source in (shape, shape[1:], (*shape[:-1], 1)))
    yield Sample(Like(shape), shape, implicit=True)


@samples_of("repeat.out")
def _repeat(shape: Shape) -> Iterator[Sample]:
    repeats = [2 if dim in (1, len(shape) - 1) else 1 for dim in range(len(shape))]
    return (Sample(Like(source), repeats) for source in (shape, shape[1:]))


@samples_of("repeat_interleave.Tensor_out", [1])
def _repeat_interleave(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape, "ones"), output_size=size) for size in (None, shape[0]))


@samples_of("flip.out", _FROM_1)
def _flip(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), dims) for dims in (*([dim] for dim in dims_to_try(shape)), [-1, -2]))


@samples_of("roll.out", _FROM_1)
def _roll(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), [1], dims) for dims in (*([dim] for dim in dims_to_try(shape)), []))
    yield Sample(Like(shape), [-1, -1], [-1, -2])


@samples_of("tril.out", _FROM_2)
def _tril(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), diagonal) for diagonal in (0, -1))


@samples_of("diagonal_copy.out", _FROM_2)
def _diagonal(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), 0, *dims) for dims in ((0, 1), (-2, -1)))


@samples_of("as_strided_copy.out", _FROM_1)
def _as_strided(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), [2], [2], offset) for offset in (None, 1))
    yield Sample(Like(shape), [2] * len(shape), [1] * len(shape))


@samples_of("constant_pad_nd.out", _FROM_1)
def _pad(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), [1, 2], value) for value in (0, 0.0, -math.inf))
    yield from (Sample(Like(shape), pad, 0.0) for pad in ([1, 0, 0, 1], [-1, 2]))


def _along_each_dim(names: str, *rest: Any) -> None:
    """Samples of the form `(tensor, dim, *rest)`."""
    samples_of(names, _FROM_1)(lambda shape: (Sample(Like(shape), dim, *rest) for dim in dims_to_try(shape)))


_along_each_dim("select_copy.int_out", 1)
_along_each_dim("narrow_copy.out", 1, 1)
_along_each_dim("unbind_copy.int_out")
_along_each_dim("unfold_copy.out", 2, 1)


@samples_of("slice_copy.Tensor_out", _FROM_1)
def _slice(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), dim, 1, 2**63 - 1) for dim in dims_to_try(shape))
    yield from (Sample(Like(shape), -1, *bounds) for bounds in ((None, 2), (1, None), (None, None, 2)))


@samples_of("split_copy.Tensor_out", _FROM_1)
def _split(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), shape[dim] - 1, dim) for dim in dims_to_try(shape))


@samples_of("split_with_sizes_copy.out", _FROM_1)
def _split_with_sizes(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(resized(shape, dim, 5)), [2, 3], dim) for dim in dims_to_try(shape))


@samples_of("slice_scatter.out", _FROM_1)
def _slice_scatter(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), other(resized(shape, dim, 2)), dim, 0, 2) for dim in dims_to_try(shape))
    yield Sample(Like(shape), other(shape), -1)


@samples_of("select_scatter.out", _FROM_1)
def _select_scatter(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), other(shape[:dim] + shape[dim + 1 :]), dim, 1) for dim in dims_to_try(shape))


@samples_of("index_select.out", _FROM_1)
def _index_select(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), dim, indices((3,), shape[dim])) for dim in dims_to_try(shape))


@samples_of("gather.out", _FROM_1)
def _gather(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), dim, indices(shape, shape[dim])) for dim in dims_to_try(shape))


@samples_of("scatter.src_out scatter_add.out", _FROM_1)
def _scatter(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), dim, indices(shape, shape[dim]), Like(shape)) for dim in dims_to_try(shape))


@samples_of("scatter.value_out", _FROM_1)
def _scatter_value(shape: Shape) -> Iterator[Sample]:
    for dim in dims_to_try(shape):
        yield from (Sample(Like(shape), dim, indices(resized(shape, dim, 1), shape[dim]), to) for to in (0, 0.0))


def _index_lists(shape: Shape) -> Iterator[Sequence[Like | None]]:
    """`x[i]`, `x[mask]`, `x[:, i]`, `x[i, j]` and so on. Each index has at most two elements, which differ."""
    row = indices((2,), 2)
    yield from ([row], [mask(shape[:1])], [mask(shape)], [indices((2, 1), 2)])
    yield from ([None, row], [row, row], [None, None, row], [None, None, indices((2, 1), 2), row])


@samples_of("index.Tensor_out", _FROM_1)
def _index(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), index) for index in _index_lists(shape))


@samples_of("index_put.out index_put_", _FROM_1)
def _index_put(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), index, Like(())) for index in _index_lists(shape))
    for dim in range(min(len(shape), 3)):
        index, values = [None] * dim + [indices((2,), 2)], Like(resized(shape, dim, 2))
        yield from (Sample(Like(shape), index, values, accumulate) for accumulate in (False, True))


@samples_of("embedding.out", range(5))
def _embedding(shape: Shape) -> Iterator[Sample]:
    for flags in ((), (0,), (-1, True), (-1, False, True)):
        yield Sample(Like((5, 4)), indices(shape, 5), *flags)


@samples_of("masked_select.out")
def _masked_select(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), mask(partner)) for partner in (shape, shape[-1:]))


@samples_of("masked_scatter.out")
def _masked_scatter(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), mask(partner), Like(shape)) for partner in (shape, shape[-1:]))


@samples_of("nonzero.out")
def _nonzero(shape: Shape) -> Iterator[Sample]:
    yield Sample(Like(shape, "sparse"))
