"""Recognises out variants, and matches them with the functional operators whose results they write."""

from __future__ import annotations

from schemachk.schema.model import Argument, Schema
from schemachk.schema.types import without_aliases

_TENSOR_OPTIONS = ("dtype", "layout", "device", "pin_memory")


def is_named_out(schema: Schema) -> bool:
    """Whether the overload is named as torch names out variants: `add.out` or `add.Scalar_out`."""
    return schema.overload == "out" or schema.overload.endswith("_out")


def functional_overload(schema: Schema) -> str:
    """The overload name that an out variant's name points to: `Scalar` for `add.Scalar_out`."""
    return schema.overload.removesuffix("out").removesuffix("_")


def out_arguments(schema: Schema) -> list[Argument]:
    """The arguments that receive the results. Empty if the operator is not an out variant.

    As in torch, these are the written keyword-only arguments. Many libraries pass them by position instead. So if the
    operator is named like `add.out` or `add_out`, and writes no keyword-only argument, every written argument counts.
    """
    outs = [argument for argument in schema.arguments if argument.is_out]
    if not outs and (is_named_out(schema) or schema.name.endswith("_out")):
        return [argument for argument in schema.arguments if argument.is_write]
    return outs


def input_signature(schema: Schema) -> tuple[Argument, ...]:
    """What an out variant or an in-place variant must have in common with its functional operator.

    As in torchgen, that is the name, type and default of each input. Alias annotations do not count. Nor do the
    options of a new tensor, such as `dtype`, because an out variant takes them from its out argument.
    """
    outs = set(out_arguments(schema))
    return tuple(
        Argument(argument.name, without_aliases(argument.type), argument.default, argument.kwarg_only)
        for argument in schema.arguments
        if argument not in outs and not (argument.kwarg_only and argument.name in _TENSOR_OPTIONS)
    )
