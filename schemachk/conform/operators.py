"""An operator under test, as the probe describes it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from schemachk.conform.recipes import Call, Code, Recipe, Tensor
from schemachk.location import Location
from schemachk.schema.model import Argument, Schema
from schemachk.schema.parser import parse_schema
from schemachk.schema.types import without_aliases


@dataclass(frozen=True)
class Operator:
    """`keys` are the dispatch keys that have a kernel, and `devices` those of them that stand for a device."""

    schema: Schema
    relatives: Sequence[str] = ()
    keys: Sequence[str] = ()
    devices: Sequence[str] = ()
    tags: Sequence[str] = ()
    is_compiled: bool = False
    location: Location | None = None
    examples: Sequence[Call] = ()

    @classmethod
    def described(cls, description: Mapping[str, Any], examples: Sequence[Mapping[str, Any]]) -> Operator:
        return cls(
            parse_schema(description["schema"]),
            **{key: description[key] for key in ("relatives", "keys", "devices", "tags", "is_compiled")},
            location=_own_place(description["places"]),
            examples=[_example(arguments) for arguments in examples],
        )

    @property
    def name(self) -> str:
        return self.schema.name

    @cached_property
    def arguments(self) -> dict[str, Argument]:
        return {argument.name: argument for argument in self.schema.arguments}

    @cached_property
    def declared_outs(self) -> list[str]:
        """Written arguments that are keyword-only, or else any, if the operator's name calls it an out variant."""
        written = [argument for argument in self.schema.arguments if argument.is_write]
        is_so_named = self.name.endswith((".out", "_out"))
        return [a.name for a in written if a.kwarg_only] or [a.name for a in written if is_so_named]

    @cached_property
    def twin(self) -> Schema | None:
        """The functional operator of which this is the out variant, or else the in-place one."""
        outs = self.declared_outs
        is_in_place = self.schema.base_name.endswith("_") and any(a.is_write for a in self.schema.arguments[:1])
        if bool(outs) == is_in_place:
            return None
        wanted = _signature([argument for argument in self.schema.arguments if argument.name not in outs])
        for schema in map(parse_schema, self.relatives):
            is_functional = schema.name != self.name and len(schema.returns) == (len(outs) or 1)
            if is_functional and _signature(schema.arguments) == wanted:
                return schema
        return None

    @cached_property
    def outs(self) -> list[str]:
        """The out arguments that the twin's results can size."""
        return self.declared_outs if self.twin else []

    @cached_property
    def inputs(self) -> list[Argument]:
        """The arguments that a `Call` holds."""
        return [argument for argument in self.schema.arguments if argument.name not in self.outs]

    @property
    def is_composite(self) -> bool:
        return any(key.startswith("Composite") and "Nested" not in key for key in self.keys)

    @property
    def has_fake(self) -> bool:
        return "Meta" in self.keys

    def runs_on(self, device: str) -> bool:
        return self.is_composite or device in self.devices


def _signature(arguments: Sequence[Argument]) -> list[tuple[str, str]]:
    return [(argument.name, str(without_aliases(argument.type))) for argument in arguments]


def _own_place(places: Sequence[tuple[str, int]]) -> Location | None:
    """The first registration that is in the user's project."""
    here = os.path.join(os.getcwd(), "")
    for file, line in places:
        if file.startswith(here) and "site-packages" not in file and os.path.isfile(file):
            return Location(os.path.relpath(file), line)
    return None


def _example(arguments: Mapping[str, Any]) -> Call:
    call = Call({name: _recipe(value) for name, value in arguments.items()})
    # Only beside tensors on another device does one on the CPU have to stay there.
    if all(tensor.stays_on_cpu for tensor in call.tensors().values()):
        return call.with_tensors(lambda _, tensor: tensor._replace(stays_on_cpu=False))
    return call


def _recipe(value: Any) -> Recipe:
    if isinstance(value, list):
        return [_recipe(part) for part in value]
    if not isinstance(value, dict):
        recipe: Recipe = value
        return recipe
    if "code" in value:
        return Code(value["code"])
    tensor = Tensor(tuple(value["shape"]), value["dtype"], elements=value["elements"])
    tensor = tensor._replace(stays_on_cpu=value["device"] == "cpu")
    return tensor._replace(fill="unit", span=tuple(value["range"])) if "range" in value else tensor
