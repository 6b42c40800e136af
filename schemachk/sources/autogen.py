"""The variants that torch's code generator derives from an entry of `native_functions.yaml`."""

from __future__ import annotations

from dataclasses import replace
from string import ascii_lowercase

from schemachk.schema.model import Argument, Return, Schema
from schemachk.schema.types import Alias, ListType, NamedType, Type, walk, without_aliases

_TENSOR = NamedType("Tensor")
_TENSOR_OPTIONS = ["dtype", "layout", "device", "pin_memory"]


def generated_variants(base: Schema) -> list[Schema]:
    """The out variant and the functional variant. The entry's `autogen` key says which of them exist."""
    is_inplace = base.base_name.endswith("_") and bool(base.arguments) and base.arguments[0].is_write
    is_mutable = not is_inplace and any(argument.is_write and not argument.is_out for argument in base.arguments)
    stem = _without_inplace_suffix(base.base_name) if is_inplace else base.base_name
    out_name = f"{stem}.{base.overload}_out" if base.overload else f"{stem}.out"
    if is_inplace:
        this, *others = base.arguments
        arguments = (_unannotated(this), *others, Argument("out", this.type, kwarg_only=True))
        out = Schema(out_name, arguments, base.returns)
    else:
        outs, returns = _outputs(base)
        out = Schema(out_name, (*(base.arguments if is_mutable else _inputs(base)), *outs), returns)
    name = f"{stem}_functional" if is_mutable else stem
    if base.overload:
        name += f".{base.overload}"
    return [out, _functional(base, name)]


def _without_inplace_suffix(name: str) -> str:
    """`add_` is `add`, and `__iand__` is `__and__`."""
    return name.replace("__i", "__", 1) if name.endswith("__") else name.removesuffix("_")


def _functional(base: Schema, name: str) -> Schema:
    returned = [result.alias for result in base.returns]
    written = [argument for argument in base.arguments if argument.is_write and argument.alias not in returned]
    returns = (
        *(Return(result.name, without_aliases(result.type)) for result in base.returns),
        *(Return(f"{argument.name}_out", without_aliases(argument.type)) for argument in written),
    )
    return Schema(name, _inputs(base), returns)


def _inputs(base: Schema) -> tuple[Argument, ...]:
    """The arguments without alias annotations, out arguments, or the options (`dtype` and so on) of a new tensor."""
    arguments = [_unannotated(argument) for argument in base.arguments if not argument.is_out]
    names = [argument.name if argument.kwarg_only else "" for argument in arguments]
    if "dtype" in names and names[(start := names.index("dtype")) : start + 4] == _TENSOR_OPTIONS:
        del arguments[start : start + 4]
    return tuple(arguments)


def _outputs(base: Schema) -> tuple[list[Argument], tuple[Return, ...]]:
    used = {name for argument in base.arguments if argument.alias for name in argument.alias.before}
    letters = [letter for letter in ascii_lowercase if letter not in used]
    are_all_tensors = all(result.type == _TENSOR for result in base.returns)
    outs, returns = [], []
    for index, (result, letter) in enumerate(zip(base.returns, letters, strict=False)):
        if _TENSOR not in walk(result.type):
            returns.append(result)
            continue
        written = _written(result.type, Alias(frozenset(letter), frozenset(letter), is_write=True))
        outs.append(Argument("out" if len(base.returns) == 1 else f"out{index}", written, kwarg_only=True))
        if are_all_tensors:
            returns.append(Return("", written))
    return outs, tuple(returns)


def _written(type_: Type, alias: Alias) -> Type:
    if isinstance(type_, NamedType):
        return replace(type_, alias=alias)
    return replace(type_, element=_written(type_.element, alias)) if isinstance(type_, ListType) else type_


def _unannotated(argument: Argument) -> Argument:
    return replace(argument, type=without_aliases(argument.type))
