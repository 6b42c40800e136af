"""Calls and values made from the schema alone."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from schemachk.conform.inputs import name_hints
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CallRecipe, CodeRecipe, Recipe, Shape, TensorRecipe
from schemachk.schema.model import Argument
from schemachk.schema.types import ListType, NamedType, OptionalType, Type, required

# The dtypes that are tried, in this order.
DTYPES = ("float64", "int64", "bool", "float16", "int32", "bfloat16", "uint8", "complex64", "float32", "int8")

# Unequal sizes show more defects, and equal ones meet more preconditions.
_FIRST_SHAPES: tuple[Shape, ...] = ((2, 3), (2, 2), (2, 3, 4), (2, 2, 2), (3,), (2, 2, 2, 2), (2, 2, 2, 2, 2), (4, 4))
_LATER_SHAPES: tuple[Shape, ...] = (
    *_FIRST_SHAPES,
    (2,),
    (1,),
    (),
    (1, 1, 4, 4),
    (2, 3, 4, 4),
    (4, 4, 4),
    (8, 32),
    (1, 1),
)

_CHOICES: dict[str, tuple[Recipe, ...]] = {
    **dict.fromkeys(("int", "SymInt"), (1, 2, 0, 3, -1, 4, -2, 7)),
    **dict.fromkeys(("bool", "SymBool"), (False, True)),
    "float": (0.5, 1.0, 0.0, 2.0, -1.5, 0.1),
    "Scalar": (2, 0.5, 1, 0, -1.5, True),
    "complex": (1j, 0.5 + 2j),
    "Device": (CodeRecipe("device"),),
    "ScalarType": tuple(CodeRecipe(f"torch.{dtype}") for dtype in ("float32", *DTYPES[:5])),
    "Layout": (CodeRecipe("torch.strided"),),
    "MemoryFormat": tuple(
        CodeRecipe(f"torch.{form}") for form in ("contiguous_format", "preserve_format", "channels_last")
    ),
    "NoneType": (None,),
}
_HINTED_INTEGERS = {"axis": (0, -1, 1), "zero": (0,), "one": (1,)}


class CallStyle(NamedTuple):
    """What the values of one call have in common: the usual tensor, the length of lists, and some probabilities."""

    usual: TensorRecipe
    length: int = 2
    # The chance that an argument differs from the usual, keeps its default, is None, or follows its name.
    unusual: float = 0.0
    defaults: float = 1.0
    absent: float = 0.0
    hinted: float = 1.0


def unsupported_argument(operator: OperatorUnderTest) -> Argument | None:
    """An argument for which no value can be made up."""
    needed = (argument for argument in operator.inputs if argument.default is None)
    return next((a for a in needed if not isinstance(a.type, OptionalType) and not can_make(a.type)), None)


def can_make(type_: Type) -> bool:
    present = required(type_)
    if isinstance(present, ListType):
        return can_make(present.element)
    return isinstance(present, NamedType) and (present.name in _CHOICES or present.name in ("Tensor", "str"))


def first_calls(operator: OperatorUnderTest, random: Random) -> Iterator[CallRecipe]:
    """The plainest calls: float32, one shape, every optional tensor given and other defaults kept."""
    for absent, hinted in ((0, 1), (0, 0), (1, 1)):
        for shape in _FIRST_SHAPES:
            yield make_call(operator, CallStyle(TensorRecipe(shape), absent=absent, hinted=hinted), random)
    # A gated activation reads two values for each that it writes, and a packed tensor holds two in an element.
    call = make_call(operator, CallStyle(TensorRecipe((2, 4))), random)
    for path, tensor in call.tensors().items():
        yield from (call.with_tensor(path, tensor.shaped((2, width))) for width in (8, 2))


def random_call(operator: OperatorUnderTest, random: Random) -> CallRecipe:
    dtype = random.choice(DTYPES) if random.random() < 0.35 else "float32"
    usual = TensorRecipe(random.choice(_LATER_SHAPES), dtype, random.choice(("normal", "unit", "unit", "diagonal")))
    chances = ((0, 0, 0.2, 0.5), (1, 1, 0.5), (0, 0.5, 1), (1, 1, 0.7))
    return make_call(operator, CallStyle(usual, random.choice((1, 2, 2, 3)), *map(random.choice, chances)), random)


def make_call(operator: OperatorUnderTest, style: CallStyle, random: Random) -> CallRecipe:
    arguments = {}
    for argument in operator.inputs:
        is_optional_tensor = isinstance(argument.type, OptionalType) and "Tensor" in str(argument.type)
        kept = style.absent if is_optional_tensor else style.defaults
        if argument.default is None or (can_make(argument.type) and random.random() >= kept):
            arguments[argument.name] = make_value(argument.type, argument.name, style, random)
    return CallRecipe(arguments, random.randrange(100))


def make_value(type_: Type, name: str, style: CallStyle, random: Random) -> Recipe:
    if isinstance(type_, OptionalType):
        is_absent = not can_make(type_) or random.random() < style.absent
        return None if is_absent else make_value(type_.element, name, style, random)
    is_hinted, is_unusual = random.random() < style.hinted, random.random() < style.unusual
    if isinstance(type_, ListType):
        if is_hinted and str(type_.element) in ("int", "SymInt"):
            likely = name_hints.likely_integers(name, style.usual.shape, type_.size, random)
            if likely is not None:
                return list(likely)
        length = random.randrange(4) if is_unusual else type_.size or style.length
        return [make_value(type_.element, name, style, random) for _ in range(length)]
    if not isinstance(type_, NamedType) or not can_make(type_):
        return None
    if type_.name == "Tensor":
        tensor = name_hints.likely_tensor(name, style.usual, random) if is_hinted else style.usual
        return _unusual_tensor(tensor, random) if is_unusual else tensor
    options = choices(type_.name, name)
    if is_hinted and type_.name in ("int", "SymInt"):
        options = _HINTED_INTEGERS.get(name_hints.number_kind(name) or "") or (1, 2, *style.usual.shape[-1:])
    # The first few are the likeliest to be accepted.
    return random.choice(options if is_unusual or type_.name == "str" else options[:3])


def choices(type_name: str, name: str) -> tuple[Recipe, ...]:
    """The values to try for an argument that is neither a tensor nor a list."""
    return tuple(name_hints.likely_words(name)) if type_name == "str" else _CHOICES.get(type_name, ())


def _unusual_tensor(tensor: TensorRecipe, random: Random) -> TensorRecipe:
    shape = tensor.shape
    if random.random() < 0.25:
        return tensor._replace(dtype=random.choice(DTYPES))
    return tensor.shaped(
        random.choice((shape[:1], shape[1:], shape[:2], shape[::-1], (), random.choice(_LATER_SHAPES)))
    )
