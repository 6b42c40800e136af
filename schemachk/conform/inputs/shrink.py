"""Makes a call simpler for as long as it shows the same defect."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from schemachk.conform.contract.novelty import Novelty
from schemachk.conform.inputs import edits
from schemachk.conform.inputs.dimensions import candidate_dimensions
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CONTIGUOUS, CallRecipe, TensorRecipe, walk

_MOST_EXAMPLES = 2
# Elements whose source is longer than this make a script hard to read.
_LONGEST_SOURCE = 160
_MOST_REFILLED = 8


def complexity(call: CallRecipe) -> tuple[int, ...]:
    """A sort key for calls. Unusual features count first, since a reader would think that they cause the defect."""
    tensors = call.tensors().values()
    parts = [part for name, value in call.arguments.items() for _, part in walk(value, name)]
    return (
        sum(map(_count_unusual_features, tensors)) + (call.out != CONTIGUOUS),
        len(parts) + len(tensors),
        sum(tensor.size for tensor in tensors),
        sum(len(tensor.shape) + sum(tensor.shape) for tensor in tensors),
        sum(abs(2 * part - 2) + (part < 1) for part in parts if type(part) is int),
    )


def _count_unusual_features(tensor: TensorRecipe) -> int:
    is_degenerate = not tensor.shape or not tensor.size
    is_plainly_filled = tensor.fill in ("normal", "unit") or not tensor.is_inexact
    usual_dtype = "float32" if tensor.is_inexact else "int64"
    features = (is_degenerate, not is_plainly_filled, tensor.layout != CONTIGUOUS, not tensor.is_inexact)
    return sum(features) + (tensor.dtype != usual_dtype) + (tensor.same_as is not None)


def shrink(
    operator: OperatorUnderTest,
    call: CallRecipe,
    novelty: Novelty,
    shows_defect: Callable[[CallRecipe], bool],
    tries: int,
) -> CallRecipe:
    """Greedy: takes the first simpler call that still shows it, and starts again from there."""
    tried: set[str] = set()
    while True:
        novel_traits, limit = novelty.of(call), complexity(call)
        for candidate in chain(_closer_to(novelty.examples, call), _simplifications(operator, call)):
            if (key := candidate.key) in tried or candidate == call:
                continue
            traits = novelty.of(candidate)
            if not (traits < novel_traits or (traits == novel_traits and complexity(candidate) < limit)):
                continue
            if len(tried) == tries:
                return call
            tried.add(key)
            if shows_defect(candidate):
                call = candidate
                break
        else:
            return call


def shorten_values(call: CallRecipe, shows_defect: Callable[[CallRecipe], bool]) -> CallRecipe:
    """Puts generated values in place of each long list of recorded ones that the defect does not need.

    They are from 0 to 1, which also suits scales and probabilities. Indices are kept, as they must agree with the rest.
    """
    sources = {tensor.elements for tensor in call.tensors().values() if tensor.elements and _is_plain_data(tensor)}
    long = sorted((source for source in sources if len(source) > _LONGEST_SOURCE), key=lambda each: (-len(each), each))
    for source in long[:_MOST_REFILLED]:
        if shows_defect(candidate := _without_elements(call, source)):
            call = candidate
    return call


def _is_plain_data(tensor: TensorRecipe) -> bool:
    return (tensor.is_inexact and not tensor.has_index_column) or tensor.dtype in ("int8", "uint8")


def _without_elements(call: CallRecipe, source: str) -> CallRecipe:
    return call.with_tensors(lambda _, tensor: edits.refilled(tensor, "unit") if tensor.elements == source else tensor)


def _closer_to(examples: Sequence[CallRecipe], call: CallRecipe) -> Iterator[CallRecipe]:
    """An example with only one argument of the call, then the call with one argument or dtype of the example."""
    for example in examples[:_MOST_EXAMPLES]:
        yield from (example.with_argument(name, value) for name, value in call.arguments.items())
        yield from (call.with_argument(name, value) for name, value in example.arguments.items())
        for path, tensor in call.tensors().items():
            if given := example.tensors().get(path):
                yield call.with_tensor(path, edits.retyped(tensor, given.dtype))


def _simplifications(operator: OperatorUnderTest, call: CallRecipe) -> Iterator[CallRecipe]:
    """The largest simplifications come first."""
    tensors, usual = call.tensors(), edits.main_tensor(call)
    yield edits.with_all(call, layout=CONTIGUOUS)
    yield call._replace(out=CONTIGUOUS)
    yield edits.with_all(call, same_as=None)
    yield from (edits.with_dtype(call, dtype, "float32") for dtype in sorted({t.dtype for t in tensors.values()}))
    yield edits.with_fill(call, "normal")
    yield from _fewer_arguments(operator, call)
    yield from (edits.with_shape(call, shape) for shape in ((1,), (2,), (1, 1), (2, 2)))
    yield from (_capped(call, cap) for cap in (1, 2))
    for axis in range(len(usual.shape)):
        yield edits.with_shape(call, usual.shape[:axis] + usual.shape[axis + 1 :])
    for path, tensor in tensors.items():
        plainer = (
            tensor._replace(layout=CONTIGUOUS),
            edits.retyped(tensor, "float32"),
            edits.refilled(tensor, "normal"),
        )
        yield from (call.with_tensor(path, new) for new in (*plainer, tensor.shaped(tensor.shape[1:] or (1,))))
    # Halving comes first, or a large size would be taken down one at a time.
    for dimension in candidate_dimensions(call):
        if dimension.unit > 8:
            yield from (dimension.resized(call, unit) for unit in (1, 2, dimension.unit // 2 | dimension.unit % 2))
    for path, tensor in tensors.items():
        for axis, size in enumerate(tensor.shape):
            for smaller in sorted({1, 2, size // 2, size - 1} - {-1, 0}):
                yield from edits.resizings(call, path, axis, smaller)
                yield edits.with_size(call, size, smaller, integers_too=True)
    for name, value in call.arguments.items():
        if type(value) is int:
            yield from (call.with_argument(name, smaller) for smaller in (1, 0, 2))


def _capped(call: CallRecipe, cap: int) -> CallRecipe:
    return call.with_tensors(lambda _, tensor: tensor.shaped(tuple(min(cap, size) or 1 for size in tensor.shape)))


def _fewer_arguments(operator: OperatorUnderTest, call: CallRecipe) -> Iterator[CallRecipe]:
    fewest = call
    for name in call.arguments:
        fewest = _omitting(operator, fewest, name)
    yield fewest
    for name, value in call.arguments.items():
        yield _omitting(operator, call, name)
        if isinstance(value, list) and len(value) > 1:
            yield edits.with_length(call, len(value), len(value) - 1)
            yield from (call.with_argument(name, part) for part in (value[:-1], value[1:]))


def _omitting(operator: OperatorUnderTest, call: CallRecipe, name: str) -> CallRecipe:
    argument = operator.arguments[name]
    if argument.default is not None:
        return call.without_argument(name)
    return call.with_argument(name, None) if str(argument.type).endswith("?") else call
