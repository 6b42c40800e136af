"""Finds the schema of an ExecuTorch operator, and asks ATen what a call of it should return."""

from __future__ import annotations

from typing import Any

import torch

from .calls import Sample

_DIM_ORDER_COPY = "(Tensor self, *, bool non_blocking=False, int[]? dim_order=None, Tensor(a!) out) -> Tensor(a!)"
# ExecuTorch's own operators: the rest of the schema, and the ATen operator that gives the same values.
_OWN_OPERATORS = {
    "dim_order_ops::_to_dim_order_copy.out": (_DIM_ORDER_COPY, "_to_copy.default"),
    "dim_order_ops::_clone_dim_order.out": (_DIM_ORDER_COPY, "clone.default"),
    "dim_order_ops::_empty_dim_order.out": (
        "(int[] size, *, int[]? dim_order=None, Tensor(a!) out) -> Tensor(a!)",
        "empty.memory_format",
    ),
}
# Arguments that say how the result is stored, and do not change its values.
_STORAGE_ARGUMENTS = ("dim_order", "memory_format", "non_blocking", "layout", "device", "pin_memory")


class Reference:
    """An operator as ATen runs it. Raises `AttributeError` if this torch does not have it."""

    def __init__(self, name: str) -> None:
        if name in _OWN_OPERATORS:
            signature, equivalent = _OWN_OPERATORS[name]
            self.schema = torch._C.parse_schema(name + signature)
        else:
            self.schema = _aten(name.partition("::")[2])._schema
        self.inputs = [argument for argument in self.schema.arguments if not argument.is_out]
        self.outs = [argument for argument in self.schema.arguments if argument.is_out]
        self._function = _aten(equivalent) if name in _OWN_OPERATORS else self._functional_variant()
        self._names = [argument.name for argument in self.inputs if argument.name not in _STORAGE_ARGUMENTS]
        self._mutated = [argument.name for argument in self.inputs if argument.alias_info is not None]

    def bind(self, sample: Sample) -> dict[str, Any]:
        """The value of each input by name, in the schema's order."""
        given = {**dict(zip((argument.name for argument in self.inputs), sample.arguments)), **sample.keywords}
        return {argument.name: given.get(argument.name, argument.default_value) for argument in self.inputs}

    def results(self, values: dict[str, Any], dtype: torch.dtype | None) -> list[torch.Tensor] | None:
        """None if ATen refuses the call. `dtype` is that of the result, for an operator whose caller chooses it."""
        keywords = {name: values[name].clone() if name in self._mutated else values[name] for name in self._names}
        if dtype is not None:
            keywords["dtype"] = dtype
        try:
            result = self._function(**keywords)
        except (RuntimeError, IndexError, TypeError, ValueError):
            return None
        return [result] if isinstance(result, torch.Tensor) else list(result)

    def _functional_variant(self) -> Any:
        """The overload that has the same inputs and no `out`. That of an operator that makes a tensor has a `dtype`."""
        packet = getattr(torch.ops.aten, self.schema.name.partition("::")[2])
        for overload in (getattr(packet, name) for name in packet.overloads()):
            if _value_arguments(overload._schema.arguments) == _value_arguments(self.inputs):
                return overload
        raise AttributeError(self.schema.name)


def _aten(name: str) -> Any:
    base, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, base), overload or "default")


def _value_arguments(arguments: list[Any]) -> list[tuple[str, str]]:
    skipped = (*_STORAGE_ARGUMENTS, "dtype")
    return [(argument.name, str(argument.type)) for argument in arguments if argument.name not in skipped]
