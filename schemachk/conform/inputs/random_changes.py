"""Random changes to a call: blind ones, and ones that are guided by the kernel's error message."""

from __future__ import annotations

import re
from functools import lru_cache
from random import Random
from typing import NamedTuple

from schemachk.conform.inputs import edits
from schemachk.conform.inputs.initial import DTYPES, CallStyle, can_make, make_value
from schemachk.conform.inputs.variations import FILLS, OUT_LAYOUTS, SHAPES, alternatives
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CONTIGUOUS, LAYOUTS, CallRecipe, Shape, TensorRecipe, argument_of, resized
from schemachk.schema.dtypes import CPP_DTYPE_NAMES, DTYPE_NUMBERS
from schemachk.schema.model import Argument
from schemachk.schema.types import OptionalType, required

_SIZES = (1, 1, 2, 3, 3, 4, 4, 5, 6, 8, 9, 16, 0)
_LARGEST_HINTED_NUMBER = 1024
# The dtypes that a call is given when a refusal asks for them, by their numbers.
_HINTED_DTYPES = {
    DTYPE_NUMBERS[dtype]: dtype for dtype in (*DTYPES, "int16", "complex128", "float8_e4m3fn", "float8_e5m2")
}
# The words for each: its names in Python and in C++, and informal ones.
_DTYPE_WORDS = {
    **{name: _HINTED_DTYPES[number] for name, number in DTYPE_NUMBERS.items() if number in _HINTED_DTYPES},
    **{CPP_DTYPE_NAMES[number].lower(): dtype for number, dtype in _HINTED_DTYPES.items()},
    "floating": "float32",
    "fp16": "float16",
    "bf16": "bfloat16",
    "integer": "int64",
    "integral": "int64",
    "boolean": "bool",
    "complex": "complex64",
}


class RefusalHints(NamedTuple):
    """What a kernel's error message mentions, in order."""

    words: tuple[str, ...]
    numbers: tuple[int, ...]
    dtypes: tuple[str, ...]
    quotations: tuple[str, ...]


@lru_cache(maxsize=256)
def hints_in(text: str) -> RefusalHints:
    words = tuple(re.findall(r"[A-Za-z_]\w*", text))
    # `at::kLong` and `LongTensor` both mean int64.
    plain = (re.sub(r"^k(?=[A-Z])|Tensor$|_t$|^is_|_point$", "", word).lower() for word in words)
    numbers = (int(number) for number in re.findall(r"(?<![\w.])\d{1,4}(?![\d.])", text))
    return RefusalHints(
        words,
        tuple(number for number in numbers if number <= _LARGEST_HINTED_NUMBER),
        tuple(_DTYPE_WORDS[word] for word in plain if word in _DTYPE_WORDS),
        tuple(re.findall(r"""['"`](\w[\w-]*)['"`]""", text)),
    )


def mutate(operator: OperatorUnderTest, call: CallRecipe, random: Random) -> CallRecipe:
    call = call._replace(seed=random.randrange(100))
    if operator.outs and random.random() < 0.3:
        call = call._replace(out=random.choice((CONTIGUOUS, *OUT_LAYOUTS)))
    for _ in range(random.choice((1, 1, 2, 2, 3))):
        if call.tensors() and random.random() < 0.45:
            call = _mutate_together(call, random)
        elif operator.inputs:
            call = _mutate_argument(call, random.choice(operator.inputs), random)
    return call


def repair(operator: OperatorUnderTest, call: CallRecipe, refusal: str, random: Random) -> CallRecipe:
    """A guess at the call that the kernel wanted. `refusal` is its error message."""
    hints = hints_in(refusal)
    named = [argument for argument in operator.inputs if argument.name in hints.words]
    if not operator.inputs or random.random() < 0.15:
        return mutate(operator, call, random)
    argument = random.choice(named if named and random.random() < 0.8 else operator.inputs)
    if "str" in str(argument.type) and random.random() < 0.7 and (words := hints.quotations or hints.words):
        word = random.choice(words)
        return call.with_argument(argument.name, [word] if "[" in str(argument.type) else word)
    if hints.dtypes and random.random() < 0.6 and (path := _some_tensor(call, argument, random)):
        tensor, dtype = call.tensors()[path], random.choice(hints.dtypes)
        if random.random() < 0.3:
            return edits.with_dtype(call, tensor.dtype, dtype)
        return call.with_tensor(path, edits.retyped(tensor, dtype)._replace(fill="unit"))
    if hints.numbers and random.random() < 0.65:
        return _use_number(call, argument, random.choice(hints.numbers), random)
    if "cpu" in refusal.lower() and random.random() < 0.3 and (path := _some_tensor(call, argument, random)):
        return call.with_tensor(path, call.tensors()[path]._replace(stays_on_cpu=True))
    return _mutate_argument(call, argument, random)


def _use_number(call: CallRecipe, argument: Argument, number: int, random: Random) -> CallRecipe:
    """Uses a number from an error message as a value, a length, a rank or a size."""
    value = call.arguments.get(argument.name)
    type_name = str(required(argument.type))
    if type_name in ("int", "SymInt", "Scalar", "float"):
        return call.with_argument(argument.name, float(number) if type_name == "float" else number)
    if isinstance(value, list) and value and random.random() < 0.7:
        if number <= 8 and random.random() < 0.6:
            return call.with_argument(argument.name, edits.stretched(value, number))
        if type(value[0]) is int:
            index = random.randrange(len(value))
            return call.with_argument(argument.name, [*value[:index], number, *value[index + 1 :]])
    path = _some_tensor(call, argument, random)
    if path is None:
        return _mutate_argument(call, argument, random)
    tensor = call.tensors()[path]
    if number <= 5 and (not tensor.shape or random.random() < 0.5):
        shape = ((tensor.shape[:1] or (2,)) * number + tensor.shape)[len(tensor.shape) :]
        return edits.with_shape(call, shape) if random.random() < 0.3 else call.with_tensor(path, tensor.shaped(shape))
    if not tensor.shape:
        return call.with_tensor(path, tensor.shaped((number,)))
    axis = random.choice((len(tensor.shape) - 1, random.randrange(len(tensor.shape))))
    return random.choice(list(edits.resizings(call, path, axis, number or 1)))


def _some_tensor(call: CallRecipe, argument: Argument, random: Random) -> str | None:
    """The path of a tensor in that argument, or else of any tensor."""
    paths = list(call.tensors())
    return random.choice([path for path in paths if argument_of(path) == argument.name] or paths) if paths else None


def _mutate_together(call: CallRecipe, random: Random) -> CallRecipe:
    path, tensor = random.choice(list(call.tensors().items()))
    match random.randrange(10):
        case 0:
            return edits.with_dtype(call, tensor.dtype, random.choice(DTYPES))
        case 1:
            return edits.with_all(call, layout=random.choice((CONTIGUOUS, *LAYOUTS)))
        case 2:
            return call.with_tensors(lambda _, old: old._replace(layout=random.choice((CONTIGUOUS, *LAYOUTS))))
        case 3:
            return edits.with_fill(call, random.choice(FILLS))
        case 4:
            return edits.with_shape(call, random.choice(SHAPES))
        case 5 if tensor.shape:
            return edits.with_size(call, random.choice(tensor.shape), random.choice(_SIZES), integers_too=True)
        case 6 if tensor.shape:
            # Some equal sizes must stay equal, and others are equal only by chance.
            old, new = random.choice(tensor.shape), random.choice(_SIZES)
            return call.with_tensors(lambda _, each: each.shaped(_some_replaced(each.shape, old, new, random)))
        case 7 | 8 if tensor.shape:
            axis = random.randrange(len(tensor.shape))
            return random.choice(list(edits.resizings(call, path, axis, random.choice(_SIZES))))
    return edits.with_shape(call, tuple(random.choices(_SIZES[:9], k=random.randrange(1, 5))))


def _some_replaced(shape: Shape, old: int, new: int, random: Random) -> Shape:
    return tuple(new if size == old and random.random() < 0.5 else size for size in shape)


def _mutate_argument(call: CallRecipe, argument: Argument, random: Random) -> CallRecipe:
    name, tensors = argument.name, call.tensors()
    if not can_make(argument.type):
        return call
    if isinstance(argument.type, OptionalType) and call.arguments.get(name) is not None and random.random() < 0.3:
        return call.with_argument(name, None)
    if name in call.arguments and argument.default is not None and random.random() < 0.15:
        return call.without_argument(name)
    own = [path for path in tensors if argument_of(path) == name]
    if own and random.random() < 0.8:
        path = random.choice(own)
        return call.with_tensor(path, _mutate_tensor(tensors[path], random.choice(list(tensors.values())), random))
    options = alternatives(argument, call, random)
    if options and random.random() < 0.75:
        return call.with_argument(name, random.choice(options))
    usual = random.choice([*tensors.values(), edits.main_tensor(call)])._replace(elements=None)
    return call.with_argument(name, make_value(argument.type, name, CallStyle(usual, hinted=0.7), random))


def _mutate_tensor(tensor: TensorRecipe, other: TensorRecipe, random: Random) -> TensorRecipe:
    shape, theirs = tensor.shape, other.shape
    related_sizes = [*theirs * 3, *(near for size in theirs for near in (2 * size, size // 2, size + 1))]
    match random.randrange(8):
        case 0:
            return edits.retyped(tensor, random.choice((other.dtype, "int64", *DTYPES)))
        case 1:
            return tensor._replace(layout=random.choice((CONTIGUOUS, *LAYOUTS)))
        case 2:
            return edits.refilled(tensor, random.choice((*FILLS, "unit", "ramp", "diagonal")))
        case 3 | 4 if shape:
            return tensor.shaped(resized(shape, random.randrange(len(shape)), random.choice((*_SIZES, *related_sizes))))
        case 5:
            return tensor.shaped(random.choice((shape[1:], shape[:-1], (1, *shape), (2, *shape), (*shape, 1), (0,))))
    related = (theirs, theirs[:1], theirs[-1:], theirs[1:2], theirs[1:], theirs[:-1], theirs[:2], theirs[::-1], ())
    return tensor.shaped(random.choice(related))
