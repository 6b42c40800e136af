"""Sample calls of the operators behind `torch.nn`'s layers, and of matrix products and Fourier transforms."""

from __future__ import annotations

import math
from itertools import product
from typing import Any, Iterator

from .calls import Like, Sample, Shape, other, resized, samples_of

_IMAGES = (3, 4)


def _image(shape: Shape) -> Shape:
    """A shape of the same rank whose last two sizes suit a window, and whose channels can be put in two groups."""
    return (2, 4, 4, 6)[-len(shape) :] if len(shape) <= 4 else (*shape[:-4], 4, 3, 4, 6)


@samples_of("mm.out", [2])
def _mm(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like((rows, 4)), other((4, 5))) for rows in (3, 1))


@samples_of("bmm.out", [3])
def _bmm(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like((2, rows, 4)), other((2, 4, 5))) for rows in (3, 1))


@samples_of("addmm.out", [2])
def _addmm(shape: Shape) -> Iterator[Sample]:
    matrices = Like((3, 4)), Like((4, 5))
    yield from (Sample(other(bias), *matrices) for bias in ((5,), (3, 5), ()))
    yield from (Sample(other((5,)), *matrices, beta=scale, alpha=scale) for scale in (2, 0.5))


@samples_of("linear.out", range(1, 6))
def _linear(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), other((3, shape[-1])), bias) for bias in (None, other((3,))))


def _convolutions(shape: Shape) -> Iterator[tuple[Shape, Shape, list[Any]]]:
    """The shapes of the input and the weight, and the arguments from `stride` to `groups`."""
    image, spatial = (2, 4, *(3, 4, 5)[2 - len(shape) :]), len(shape) - 2
    for transposed, groups, step in ((False, 1, 1), (False, 1, 2), (False, 2, 1), (False, 4, 1), *_TRANSPOSED):
        weight = (4, 4 // groups, *[2] * spatial)
        yield image, weight, [[step] * spatial, [1] * spatial, [1] * spatial, transposed, [0] * spatial, groups]


_TRANSPOSED = ((True, 1, 2), (True, 2, 2))


@samples_of("convolution.out", (3, 4, 5))
def _convolution(shape: Shape) -> Iterator[Sample]:
    for (image, weight, rest), bias in product(_convolutions(shape), (None, other((4,)))):
        yield Sample(Like(image, "sparse"), other(weight, "sparse"), bias, *rest)


@samples_of("convolution_backward.out", (3, 4, 5))
def _convolution_backward(shape: Shape) -> Iterator[Sample]:
    for image, weight, rest in _convolutions(shape):
        step, transposed = rest[0][0], rest[3]
        sizes = [(size - 1) * step if transposed else size // step + 1 for size in image[2:]]
        tensors = (Like(each, "sparse") for each in ((2, 4, *sizes), image, weight))
        yield Sample(*tensors, [4], *rest, [True, True, True])


@samples_of("avg_pool2d.out", _IMAGES)
def _average_pool(shape: Shape) -> Iterator[Sample]:
    image = Like(_image(shape))
    yield from (Sample(image, [2, 2], stride) for stride in ([], [2, 2]))
    for ceil_mode, counts_padding, divisor in ((True, True, None), (False, False, None), (False, True, 2)):
        yield Sample(image, [3, 3], [2, 2], [1, 1], ceil_mode, counts_padding, divisor)


@samples_of("max_pool2d_with_indices.out", _IMAGES)
def _max_pool(shape: Shape) -> Iterator[Sample]:
    image = Like(_image(shape), "distinct")
    yield from (Sample(image, [2, 2], stride) for stride in ([], [2, 2]))
    yield from (Sample(image, [3, 3], [2, 2], [1, 1], [1, 1], ceil_mode) for ceil_mode in (False, True))


@samples_of("max_pool2d_with_indices_backward.grad_input", _IMAGES)
def _max_pool_backward(shape: Shape) -> Iterator[Sample]:
    pooled = (*_image(shape)[:-2], 2, 3)
    positions = Like(pooled, ("below", 6), dtype="int64")
    for ceil_mode in (False, True):
        yield Sample(Like(pooled), Like(_image(shape)), [2, 2], [2, 2], [0, 0], [1, 1], ceil_mode, positions)


@samples_of("_adaptive_avg_pool2d.out", _IMAGES)
def _adaptive_pool(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(_image(shape)), size) for size in ([2, 2], [3, 4]))


def _per_channel(size: Shape) -> Iterator[tuple[Like | None, ...]]:
    """Each choice of an optional weight and bias."""
    return product((other(size), None), repeat=2)


@samples_of("_native_batch_norm_legit_no_training.out", range(2, 6))
def _batch_norm(shape: Shape) -> Iterator[Sample]:
    statistics = other(shape[1:2])
    return (Sample(Like(shape), *pair, statistics, statistics, 0.1, 1e-5) for pair in _per_channel(shape[1:2]))


@samples_of("_native_batch_norm_legit.out", range(2, 6))
def _batch_norm_with_mode(shape: Shape) -> Iterator[Sample]:
    statistics = other(shape[1:2])
    for pair, training in product(_per_channel(shape[1:2]), (False, True)):
        yield Sample(Like(shape), *pair, statistics, statistics, training, 0.1, 1e-5)


@samples_of("_native_batch_norm_legit.no_stats_out", range(2, 6))
def _instance_norm(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape, "distinct"), *pair, True, 0.1, 1e-5) for pair in _per_channel(shape[1:2]))


@samples_of("native_layer_norm.out", range(1, 7))
def _layer_norm(shape: Shape) -> Iterator[Sample]:
    for normalized in dict.fromkeys((shape[-1:], shape[-2:])):
        yield from (Sample(Like(shape, "distinct"), normalized, *pair, 1e-5) for pair in _per_channel(normalized))


@samples_of("native_group_norm.out", range(2, 6))
def _group_norm(shape: Shape) -> Iterator[Sample]:
    shape = resized(shape, 1, 4)
    for pair in _per_channel((4,)):
        yield Sample(Like(shape, "distinct"), *pair, shape[0], 4, math.prod(shape[2:]), 2, 1e-5)


@samples_of("pixel_shuffle.out pixel_unshuffle.out", range(3, 6))
def _pixel_shuffle(shape: Shape) -> Iterator[Sample]:
    yield Sample(Like((*shape[:-3], 8, 2, 4)), 2)


def _pad_edges(names: str, dims: int) -> None:
    def samples(shape: Shape) -> Iterator[Sample]:
        return (Sample(Like(_image(shape)), pad * dims) for pad in ([1, 2], [-1, 1]))

    samples_of(names, (dims + 1, dims + 2))(samples)


_pad_edges("reflection_pad1d.out replication_pad1d.out", 1)
_pad_edges("reflection_pad2d.out replication_pad2d.out", 2)
_pad_edges("reflection_pad3d.out replication_pad3d.out", 3)

# An output size, or else scale factors.
_RESIZINGS = (([6, 10], None), (None, [2.0, 2.0]))


@samples_of("upsample_nearest2d.vec_out", [4])
def _upsample_nearest(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), *resizing) for resizing in _RESIZINGS)


@samples_of("upsample_bilinear2d.vec_out", [4], rounds=True)
def _upsample_bilinear(shape: Shape) -> Iterator[Sample]:
    return (
        Sample(Like(shape, "distinct"), size, aligned, scales)
        for size, scales in _RESIZINGS
        for aligned in (False, True)
    )


@samples_of("_upsample_bilinear2d_aa.out _upsample_bicubic2d_aa.out", [4], rounds=True)
def _resize_with_antialiasing(shape: Shape) -> Iterator[Sample]:
    image = Like(_image(shape), "distinct")
    yield from (Sample(image, size, aligned) for size in ([2, 3], [8, 12]) for aligned in (False, True))
    yield Sample(image, [2, 3], False, 0.5, 0.5)


@samples_of("grid_sampler_2d.out", [4])
def _grid_sample(shape: Shape) -> Iterator[Sample]:
    for modes in product(range(3), range(3), (False, True)):
        yield Sample(Like(shape), Like((shape[0], 3, 4, 2), "fraction"), *modes)


@samples_of("_cdist_forward.out", range(2, 5))
def _distances(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), Like(shape), p, mode) for p, mode in ((1.0, None), (2.0, None), (2.0, 1), (2.0, 2)))


@samples_of("_pdist_forward.out", [2])
def _pairwise_distances(shape: Shape) -> Iterator[Sample]:
    return (Sample(Like(shape), p) for p in (1.0, 2.0))


@samples_of("_fft_r2c.out", range(1, 5))
def _real_to_complex(shape: Shape) -> Iterator[Sample]:
    yield from (Sample(Like(shape), [len(shape) - 1], scaling, True) for scaling in range(3))
    yield Sample(Like(shape), [len(shape) - 1], 0, False)
    yield Sample(Like(shape), list(range(len(shape)))[-2:], 0, True)


@samples_of("_fft_c2r.out", range(1, 5))
def _complex_to_real(shape: Shape) -> Iterator[Sample]:
    length = 2 * (shape[-1] - 1)
    yield from (Sample(Like(shape), [len(shape) - 1], scaling, length) for scaling in range(3))
    yield Sample(Like(shape), list(range(len(shape)))[-2:], 0, length)
