"""The variations of a valid call that are always tried. Each changes one thing."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, combinations, permutations, zip_longest
from random import Random

from schemachk.conform.inputs import edits
from schemachk.conform.inputs.dimensions import candidate_dimensions
from schemachk.conform.inputs.initial import DTYPES, CallStyle, can_make, choices, make_value
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import LAYOUTS, CallRecipe, Recipe, Shape, TensorRecipe, resized
from schemachk.schema.model import Argument
from schemachk.schema.types import ListType, NamedType, OptionalType, required

FILLS = ("zeros", "nan", "unit", "normal", "large", "ones", "infinite")
OUT_LAYOUTS = ("stepped", "empty", "transposed", "input", "offset")
SHAPES: tuple[Shape, ...] = (
    *((), (2, 0), (0,), (5,), (2, 3, 4, 5), (3, 4, 6), (7, 9), (1,), (0, 3), (1, 1), (1, 4, 2), (3, 6, 6)),
    *((2, 3, 2, 3, 4), (1, 3), (3, 1), (67,), (2, 0, 3), (3, 33, 34), (4, 4)),
)
_SIZES = (5, 1, 0, 4, 35)


def standard_variations(operator: OperatorUnderTest, call: CallRecipe, random: Random) -> Iterator[CallRecipe]:
    """The kinds of variation take turns, so that even a small budget tries every kind."""
    presence, options, singles = (
        _optional_arguments(operator, call, random),
        _options(operator, call, random),
        _one_tensor_changed(call),
    )
    kinds = (
        _doubled(call),
        _shuffled(presence, random),
        options,
        _dtypes(call),
        _mixed_dtypes(call),
        _layouts(call),
        (edits.with_shape(call, shape) for shape in SHAPES),
        _shuffled(_sizes(call), random),
        singles,
        _shuffled(_wrong_sizes(call), random),
        _fills(call),
        _same_tensor_twice(call),
        (call._replace(out=layout) for layout in OUT_LAYOUTS if operator.outs),
    )
    return in_turn(*kinds)


def alternatives(argument: Argument, call: CallRecipe, random: Random) -> list[Recipe]:
    """Other values for an argument that is not a tensor."""
    type_, value = required(argument.type), call.arguments.get(argument.name)
    if isinstance(type_, NamedType):
        return list(choices(type_.name, argument.name))
    if not isinstance(type_, ListType) or not can_make(type_):
        return []
    drawn = [make_value(type_, argument.name, CallStyle(edits.main_tensor(call)), random) for _ in range(2)]
    values = value if isinstance(value, list) and value else drawn[0]
    if not isinstance(values, list) or not values:
        return drawn
    element = required(type_.element)
    options = choices(element.name, argument.name)[:5] if isinstance(element, NamedType) else ()
    if isinstance(type_.element, OptionalType):
        options = (None, *options)
    index = random.randrange(len(values))
    changed: list[Recipe] = [[*values[:index], option, *values[index + 1 :]] for option in options]
    return [*changed, *drawn, *(edits.stretched(values, length) for length in (0, 1, len(values) + 1))]


def _doubled(call: CallRecipe) -> Iterator[CallRecipe]:
    """These also show which sizes go together."""
    return (dimension.resized(call, 2 * dimension.unit) for dimension in candidate_dimensions(call))


def _fills(call: CallRecipe) -> Iterator[CallRecipe]:
    """The values of an example are replaced one tensor at a time too, as those of some may be special."""
    given = [(path, tensor) for path, tensor in call.tensors().items() if tensor.elements and tensor.is_inexact]
    one = (call.with_tensor(path, edits.refilled(old, fill)) for fill in ("normal", "unit") for path, old in given)
    return in_turn(one, (edits.with_fill(call, fill) for fill in FILLS))


def _same_tensor_twice(call: CallRecipe) -> Iterator[CallRecipe]:
    """If two shapes differ, there may be sizes with which they agree, as in a product of square matrices."""
    for start in (call, call.with_tensors(lambda _, tensor: tensor.shaped((4,) * len(tensor.shape)))):
        for (first, tensor), (second, other) in combinations(start.tensors().items(), 2):
            if (tensor.shape, tensor.dtype) == (other.shape, other.dtype) and tensor.same_as is None:
                yield start.with_tensor(second, tensor._replace(same_as=first))


def _optional_arguments(operator: OperatorUnderTest, call: CallRecipe, random: Random) -> Iterator[CallRecipe]:
    """Adds and removes optional arguments, and changes the length of lists of tensors."""
    usual = edits.main_tensor(call)._replace(elements=None)
    bare = call
    for argument in operator.inputs:
        if not isinstance(argument.type, OptionalType):
            continue
        if call.arguments.get(argument.name) is not None:
            bare = bare.with_argument(argument.name, None)
            yield call.with_argument(argument.name, None)
        elif "Tensor" in str(argument.type):
            for style in (CallStyle(usual, hinted=0), CallStyle(usual), CallStyle(usual)):
                yield call.with_argument(argument.name, make_value(argument.type, argument.name, style, random))
    yield bare
    for old in {len(value) for value in call.arguments.values() if isinstance(value, list)}:
        yield from (edits.with_length(call, old, new) for new in (1, 0, 3))


def _options(operator: OperatorUnderTest, call: CallRecipe, random: Random) -> Iterator[CallRecipe]:
    def others(argument: Argument) -> Iterator[CallRecipe]:
        present = call.arguments.get(argument.name, argument.default and argument.default.value)
        values = alternatives(argument, call, random)
        return (call.with_argument(argument.name, value) for value in values if repr(value) != repr(present))

    return in_turn(*map(others, operator.inputs))


def _dtypes(call: CallRecipe) -> Iterator[CallRecipe]:
    for dtype in DTYPES:
        yield edits.with_dtype(call, edits.main_tensor(call).dtype, dtype)


def _mixed_dtypes(call: CallRecipe) -> Iterator[CallRecipe]:
    for dtype in ("float64", "bool", "int32", "float16"):
        yield from (call.with_tensor(path, edits.retyped(old, dtype)) for path, old in call.tensors().items())


def _layouts(call: CallRecipe) -> Iterator[CallRecipe]:
    tensors = call.tensors()
    yield from (edits.with_all(call, layout=layout) for layout in LAYOUTS)
    # These layouts need dimensions that the call may lack.
    for shape, layout in (((2, 3, 4, 5), "channels-last"), ((3, 4), "transposed"), ((2, 3, 2, 3, 4), "channels-last")):
        yield edits.with_all(edits.with_shape(call, shape), layout=layout)
    for first, second in permutations(list(tensors)[:3], 2):
        expanded = call.with_tensor(first, tensors[first]._replace(layout="expanded"))
        yield expanded.with_tensor(second, tensors[second]._replace(layout="transposed"))


def _sizes(call: CallRecipe) -> Iterator[CallRecipe]:
    for path, tensor in list(call.tensors().items())[:3]:
        for axis in range(len(tensor.shape)):
            for size in _SIZES:
                yield from edits.resizings(call, path, axis, size)


def _one_tensor_changed(call: CallRecipe) -> Iterator[CallRecipe]:
    """One tensor differs from the rest in a way that kernels often accept: broadcasting or layout."""

    def changes(tensor: TensorRecipe) -> Iterator[TensorRecipe]:
        yield tensor.shaped(tensor.shape[1:])
        yield tensor.shaped((3, *tensor.shape))
        yield from (tensor._replace(layout=layout) for layout in LAYOUTS)
        yield tensor.shaped(resized(tensor.shape, -1, 1) if tensor.shape else (1,))

    tensors = call.tensors()
    return in_turn(*(iter([call.with_tensor(path, new) for new in changes(old)]) for path, old in tensors.items()))


def _wrong_sizes(call: CallRecipe) -> Iterator[CallRecipe]:
    """One tensor is of a size that a kernel should refuse, and may read past."""
    for path, tensor in call.tensors().items():
        yield call.with_tensor(path, tensor.shaped((0,)))
        yield call.with_tensor(path, tensor.shaped(()))
        if not tensor.is_inexact:
            yield call.with_tensor(path, edits.refilled(tensor, "large"))


def _shuffled(calls: Iterator[CallRecipe], random: Random) -> Iterator[CallRecipe]:
    every = list(calls)
    random.shuffle(every)
    return iter(every)


def in_turn(*kinds: Iterator[CallRecipe]) -> Iterator[CallRecipe]:
    return filter(None, chain.from_iterable(zip_longest(*kinds)))
