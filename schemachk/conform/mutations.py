"""Random changes to a call: blind ones, and ones that take the words of a refusal as advice."""

from __future__ import annotations

import re
from functools import lru_cache
from random import Random
from typing import NamedTuple

from schemachk.conform import edits
from schemachk.conform.drafts import DTYPES, Style, can_make, draw
from schemachk.conform.operators import Operator
from schemachk.conform.recipes import CONTIGUOUS, LAYOUTS, Call, Shape, Tensor, argument_of, resized
from schemachk.conform.sweep import FILLS, OUT_LAYOUTS, SHAPES, alternatives
from schemachk.schema.model import Argument
from schemachk.schema.types import OptionalType, required

_SIZES = (1, 1, 2, 3, 3, 4, 4, 5, 6, 8, 9, 16, 0)
_LARGEST_ADVICE = 1024
_DTYPE_WORDS = {
    **{dtype: dtype for dtype in (*DTYPES, "int16", "complex128", "float8_e4m3fn", "float8_e5m2")},
    "float": "float32",
    "floating": "float32",
    "double": "float64",
    "half": "float16",
    "fp16": "float16",
    "bf16": "bfloat16",
    "long": "int64",
    "int": "int32",
    "integer": "int64",
    "integral": "int64",
    "short": "int16",
    "byte": "uint8",
    "char": "int8",
    "boolean": "bool",
    "complex": "complex64",
    "complexfloat": "complex64",
}


class Advice(NamedTuple):
    """What a refusal mentions, in order."""

    words: tuple[str, ...]
    numbers: tuple[int, ...]
    dtypes: tuple[str, ...]
    quotations: tuple[str, ...]


@lru_cache(maxsize=256)
def advice_in(refusal: str) -> Advice:
    text = refusal.partition(": ")[2] or refusal
    words = tuple(re.findall(r"[A-Za-z_]\w*", text))
    # `at::kLong` and `LongTensor` both speak of int64.
    plain = (re.sub(r"^k(?=[A-Z])|Tensor$|_t$|^is_|_point$", "", word).lower() for word in words)
    numbers = (int(number) for number in re.findall(r"(?<![\w.])\d{1,4}(?![\d.])", text))
    return Advice(
        words,
        tuple(number for number in numbers if number <= _LARGEST_ADVICE),
        tuple(_DTYPE_WORDS[word] for word in plain if word in _DTYPE_WORDS),
        tuple(re.findall(r"""['"`](\w[\w-]*)['"`]""", text)),
    )


def mutate(operator: Operator, call: Call, random: Random) -> Call:
    call = call._replace(seed=random.randrange(100))
    if operator.outs and random.random() < 0.3:
        call = call._replace(out=random.choice((CONTIGUOUS, *OUT_LAYOUTS)))
    for _ in range(random.choice((1, 1, 2, 2, 3))):
        if call.tensors() and random.random() < 0.45:
            call = _mutate_together(call, random)
        elif operator.inputs:
            call = _mutate_argument(call, random.choice(operator.inputs), random)
    return call


def repair(operator: Operator, call: Call, refusal: str, random: Random) -> Call:
    """A guess at what the kernel wanted."""
    advice = advice_in(refusal)
    named = [argument for argument in operator.inputs if argument.name in advice.words]
    if not operator.inputs or random.random() < 0.15:
        return mutate(operator, call, random)
    argument = random.choice(named if named and random.random() < 0.8 else operator.inputs)
    if "str" in str(argument.type) and random.random() < 0.7 and (words := advice.quotations or advice.words):
        word = random.choice(words)
        return call.having(argument.name, [word] if "[" in str(argument.type) else word)
    if advice.dtypes and random.random() < 0.6 and (path := _some_tensor(call, argument, random)):
        tensor, dtype = call.tensors()[path], random.choice(advice.dtypes)
        if random.random() < 0.3:
            return edits.with_dtype(call, tensor.dtype, dtype)
        return call.with_tensor(path, edits.retyped(tensor, dtype)._replace(fill="unit"))
    if advice.numbers and random.random() < 0.65:
        return _use_number(call, argument, random.choice(advice.numbers), random)
    if "cpu" in refusal.lower() and random.random() < 0.3 and (path := _some_tensor(call, argument, random)):
        return call.with_tensor(path, call.tensors()[path]._replace(stays_on_cpu=True))
    return _mutate_argument(call, argument, random)


def _use_number(call: Call, argument: Argument, number: int, random: Random) -> Call:
    """It may be a value, a length, a rank or a size."""
    value = call.arguments.get(argument.name)
    type_name = str(required(argument.type))
    if type_name in ("int", "SymInt", "Scalar", "float"):
        return call.having(argument.name, float(number) if type_name == "float" else number)
    if isinstance(value, list) and value and random.random() < 0.7:
        if number <= 8 and random.random() < 0.6:
            return call.having(argument.name, edits.stretched(value, number))
        if type(value[0]) is int:
            place = random.randrange(len(value))
            return call.having(argument.name, [*value[:place], number, *value[place + 1 :]])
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


def _some_tensor(call: Call, argument: Argument, random: Random) -> str | None:
    """The path of one in that argument, or else of any."""
    paths = list(call.tensors())
    return random.choice([path for path in paths if argument_of(path) == argument.name] or paths) if paths else None


def _mutate_together(call: Call, random: Random) -> Call:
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
            # Of the axes that happen to be equal, some must be.
            old, new = random.choice(tensor.shape), random.choice(_SIZES)
            return call.with_tensors(lambda _, each: each.shaped(_some_replaced(each.shape, old, new, random)))
        case 7 | 8 if tensor.shape:
            axis = random.randrange(len(tensor.shape))
            return random.choice(list(edits.resizings(call, path, axis, random.choice(_SIZES))))
    return edits.with_shape(call, tuple(random.choices(_SIZES[:9], k=random.randrange(1, 5))))


def _some_replaced(shape: Shape, old: int, new: int, random: Random) -> Shape:
    return tuple(new if size == old and random.random() < 0.5 else size for size in shape)


def _mutate_argument(call: Call, argument: Argument, random: Random) -> Call:
    name, tensors = argument.name, call.tensors()
    if not can_make(argument.type):
        return call
    if isinstance(argument.type, OptionalType) and call.arguments.get(name) is not None and random.random() < 0.3:
        return call.having(name, None)
    if name in call.arguments and argument.default is not None and random.random() < 0.15:
        return call.without(name)
    own = [path for path in tensors if argument_of(path) == name]
    if own and random.random() < 0.8:
        path = random.choice(own)
        return call.with_tensor(path, _mutate_tensor(tensors[path], random.choice(list(tensors.values())), random))
    options = alternatives(argument, call, random)
    if options and random.random() < 0.75:
        return call.having(name, random.choice(options))
    usual = random.choice([*tensors.values(), edits.lead(call)])._replace(elements=None)
    return call.having(name, draw(argument.type, name, Style(usual, hinted=0.7), random))


def _mutate_tensor(tensor: Tensor, other: Tensor, random: Random) -> Tensor:
    shape, theirs = tensor.shape, other.shape
    match random.randrange(8):
        case 0:
            return edits.retyped(tensor, random.choice((other.dtype, "int64", *DTYPES)))
        case 1:
            return tensor._replace(layout=random.choice((CONTIGUOUS, *LAYOUTS)))
        case 2:
            return edits.refilled(tensor, random.choice((*FILLS, "unit", "ramp", "diagonal")))
        case 3 | 4 if shape:
            return tensor.shaped(resized(shape, random.randrange(len(shape)), random.choice((*_SIZES, *theirs * 3))))
        case 5:
            return tensor.shaped(random.choice((shape[1:], shape[:-1], (1, *shape), (2, *shape), (*shape, 1), (0,))))
    related = (theirs, theirs[:1], theirs[-1:], theirs[1:2], theirs[1:], theirs[:-1], theirs[:2], theirs[::-1], ())
    return tensor.shaped(random.choice(related))
