"""Sample calls of the operators that work on each element, and of those that make a new tensor."""

from __future__ import annotations

import math
from typing import Iterator

from .calls import HIGH_RANKS, Like, Sample, Shape, mask, other, resized, samples_of

_SCALARS = (2, 1.5, True)


def _partners(shape: Shape) -> list[Shape]:
    """Shapes that broadcast to `shape`. The optimized kernels have a separate path for most of them."""
    partners = [shape, ()]
    if shape:
        partners += [(1,), shape[-1:], resized(shape, len(shape) - 1, 1)]
    if len(shape) == 4:
        partners += [(1, shape[1], 1, 1), (*shape[:2], 1, 1), (1, 1, 1, 1)]
    return list(dict.fromkeys(partners))


def _pairs(shape: Shape, values: str = "positive") -> Iterator[tuple[Like, Like]]:
    for partner in _partners(shape):
        yield Like(shape, values), other(partner, values)
    for partner in _partners(shape)[1:4:2]:
        yield Like(partner, values), other(shape, values)
    if len(shape) > 1:
        yield Like(shape, values), other(resized(shape, 0, 1), values)
        row, column = resized(shape, len(shape) - 2, 1), resized(shape, len(shape) - 1, 1)
        yield from ((Like(first, values), other(second, values)) for first, second in ((row, column), (column, row)))


@samples_of("""
    abs.out alias_copy.out asinh.out atan.out bitwise_not.out ceil.out cos.out cosh.out detach_copy.out erf.out exp.out
    expm1.out floor.out lift_fresh_copy.out neg.out relu.out round.out sigmoid.out sign.out sin.out sinh.out tanh.out
    trunc.out _conj_physical.out
""")
def _unary(shape: Shape) -> Iterator[Sample]:
    yield Sample(Like(shape, "signed"))


@samples_of("acosh.out log.out log10.out log1p.out log2.out reciprocal.out rsqrt.out sqrt.out")
def _unary_of_positive(shape: Shape) -> Iterator[Sample]:
    yield Sample(Like(shape))


@samples_of("acos.out asin.out atanh.out tan.out")
def _unary_of_fraction(shape: Shape) -> Iterator[Sample]:
    yield Sample(Like(shape, "fraction"))


@samples_of("isinf.out isnan.out")
def _classify(shape: Shape) -> Iterator[Sample]:
    yield Sample(Like(shape, "special"))


@samples_of("logical_not.out")
def _logical_not(shape: Shape) -> Iterator[Sample]:
    yield Sample(Like(shape, "sparse"))


@samples_of("logit.out")
def _logit(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape, "fraction"), eps) for eps in (None, 0.25))


@samples_of("gelu.out")
def _gelu(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape, "signed"), approximate=kind) for kind in ("none", "tanh"))


@samples_of("elu.out leaky_relu.out")
def _with_slope(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape, "signed"), slope) for slope in (0.5, 1))


@samples_of("hardtanh.out")
def _hardtanh(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape, "signed"), *bounds) for bounds in ((-1.0, 1.0), (0.0, 2.0), (0, 2)))


@samples_of("clamp.out")
def _clamp(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), *bounds) for bounds in ((1, 2), (1.5, 2.5), (2, None), (None, 2), (1.5, None)))


@samples_of("clamp.Tensor_out")
def _clamp_to_tensors(shape: Shape) -> Iterator[Sample]:
    for bound in map(other, _partners(shape)[:2]):
        yield from (Sample(Like(shape), *bounds) for bounds in ((bound, bound), (bound, None), (None, bound)))


@samples_of("""
    atan2.out bitwise_and.Tensor_out bitwise_or.Tensor_out bitwise_xor.Tensor_out bitwise_left_shift.Tensor_out
    bitwise_right_shift.Tensor_out div.out floor_divide.out fmod.Tensor_out maximum.out minimum.out mul.out
    pow.Tensor_Tensor_out remainder.Tensor_out
""")
def _binary(shape: Shape) -> Iterator[Sample]:
    return (Sample(*pair) for pair in _pairs(shape))


@samples_of("""
    eq.Tensor_out ge.Tensor_out gt.Tensor_out le.Tensor_out lt.Tensor_out ne.Tensor_out logical_and.out logical_or.out
    logical_xor.out
""")
def _comparison(shape: Shape) -> Iterator[Sample]:
    return (Sample(*pair) for pair in _pairs(shape, "sparse"))


@samples_of("add.out sub.out")
def _add(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(*pair) for pair in _pairs(shape))
    yield from (Sample(Like(shape), other(shape), alpha=alpha) for alpha in (2, 0.5))


@samples_of("div.out_mode")
def _rounded_division(shape: Shape) -> Iterator[Sample]:
    for mode in ("floor", "trunc", None):
        yield from (Sample(Like(shape), other(partner), rounding_mode=mode) for partner in _partners(shape)[:2])


@samples_of("div.Scalar_mode_out")
def _rounded_division_by_scalar(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), by, rounding_mode=mode) for mode in ("floor", "trunc", None) for by in (2, 0.5))


@samples_of("""
    add.Scalar_out bitwise_and.Scalar_out bitwise_or.Scalar_out bitwise_xor.Scalar_out div.Scalar_out fmod.Scalar_out
    bitwise_left_shift.Tensor_Scalar_out bitwise_right_shift.Tensor_Scalar_out mul.Scalar_out pow.Tensor_Scalar_out
    remainder.Scalar_out rsub.Scalar_out sub.Scalar_out
""")
def _with_scalar(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), scalar) for scalar in _SCALARS)


@samples_of("eq.Scalar_out ge.Scalar_out gt.Scalar_out le.Scalar_out lt.Scalar_out ne.Scalar_out")
def _comparison_with_scalar(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape, "sparse"), scalar) for scalar in (1, 1.0, True))


@samples_of("pow.Scalar_out")
def _power_of_scalar(shape: Shape) -> Iterator[Sample]:
    return (Sample(scalar, Like(shape)) for scalar in _SCALARS[:2])


@samples_of("where.self_out")
def _where(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(mask(shape), *pair) for pair in _pairs(shape))
    yield Sample(mask(shape), Like(()), other(()))
    yield Sample(mask(shape[-1:]), Like(shape), other(shape))


@samples_of("masked_fill.Scalar_out")
def _masked_fill(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), mask(shape), value) for value in (0, 0.5, -math.inf))
    yield Sample(Like(shape), mask(shape[-1:]), 0)


@samples_of("fill.Scalar_out")
def _fill(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), value) for value in _SCALARS)


@samples_of("fill.Tensor_out")
def _fill_with_tensor(shape: Shape) -> Iterator[Sample]:
    yield Sample(Like(shape), other(()))


@samples_of("copy.out copy_")
def _copy(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), other(partner)) for partner in _partners(shape)[:4])
    yield Sample(Like(shape), other(shape), True)


@samples_of("clone.out", HIGH_RANKS)
def _clone(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), memory_format=format) for format in (None, 0, 1))


@samples_of("_to_copy.out", result_group="other")
def _convert(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), memory_format=format) for format in (None, 0, 1))
    yield Sample(Like(shape), non_blocking=True)


def _dim_order_copies(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), dim_order=order) for order in ("of result", None))
    yield Sample(Like(shape), non_blocking=True, dim_order="of result")


samples_of("dim_order_ops::_to_dim_order_copy.out", HIGH_RANKS, result_group="other")(_dim_order_copies)
samples_of("dim_order_ops::_clone_dim_order.out", HIGH_RANKS)(_dim_order_copies)


@samples_of("native_dropout.out")
def _dropout(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), 0.0, train) for train in (False, True, None))


@samples_of("bucketize.Tensor_out")
def _bucketize(shape: Shape) -> Iterator[Sample]:
    for narrow, right in ((False, False), (True, False), (False, True)):
        yield Sample(Like(shape), other((3,), "ascending"), out_int32=narrow, right=right)


@samples_of("bucketize.Scalar_out", ranks=[1])
def _bucketize_scalar(shape: Shape) -> Iterator[Sample]:
    for narrow, right in ((False, False), (True, False), (False, True)):
        yield from (Sample(value, Like(shape, "ascending"), out_int32=narrow, right=right) for value in _SCALARS[:2])


@samples_of("full_like.out", result_group="other")
def _full_like(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), value, memory_format=1) for value in (*_SCALARS, -math.inf))
    yield from (Sample(Like(shape), 1, memory_format=format) for format in (None, 0))


@samples_of("full.out", result_group="main")
def _full(shape: Shape) -> Iterator[Sample]:
    return (Sample(shape, value) for value in (*_SCALARS, -math.inf))


@samples_of("scalar_tensor.out", ranks=[0], result_group="main")
def _scalar_tensor(shape: Shape) -> Iterator[Sample]:
    return (Sample(value) for value in (*_SCALARS, -math.inf))


@samples_of("ones.out zeros.out", result_group="main")
def _constant(shape: Shape) -> Iterator[Sample]:
    yield Sample(shape)


@samples_of("rand.out randn.out", result_group="main", is_random=True)
def _random(shape: Shape) -> Iterator[Sample]:
    yield Sample(shape)


@samples_of("empty.out", result_group="main", is_random=True)
def _empty(shape: Shape) -> Iterator[Sample]:
    return (Sample(shape, memory_format=format) for format in (None, 0))


@samples_of("dim_order_ops::_empty_dim_order.out", result_group="main", is_random=True)
def _empty_with_dim_order(shape: Shape) -> Iterator[Sample]:
    return (Sample(shape, dim_order=order) for order in ("of result", None))


@samples_of("arange.out", ranks=[1], result_group="main")
def _arange(shape: Shape) -> Iterator[Sample]:
    return (Sample(end) for end in (5, 5.0))


@samples_of("arange.start_out", ranks=[1], result_group="main")
def _arange_from(shape: Shape) -> Iterator[Sample]:
    return (Sample(*bounds) for bounds in ((0, 5, 1), (1.0, 8.0, 2.0), (0, 5, 1.0), (6, 1, -2)))
