"""An operator whose kernels `conform` checks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from schemachk.domain.kernels.recipes import (
    CONTIGUOUS,
    ArgumentRecipes,
    CallRecipe,
    TensorRecipe,
    argument_of,
    tensors_in,
)
from schemachk.location import Location
from schemachk.schema.model import Argument, Return, Schema
from schemachk.schema.out_variants import out_arguments
from schemachk.schema.parser import parse_schema
from schemachk.schema.types import without_aliases


@dataclass(frozen=True)
class OperatorUnderTest:
    """An operator as the dispatcher knows it, with the user's example calls."""

    schema: Schema
    # The schemas among which its functional operator may be: for `add_`, every overload of `add`.
    related_schemas: Sequence[str] = ()
    # The dispatch keys that have a kernel, and the devices among them.
    keys: Sequence[str] = ()
    devices: Sequence[str] = ()
    tags: Sequence[str] = ()
    # Whether its kernel is C++, and not Python.
    is_compiled: bool = False
    # Whether any operator of its namespace has a fake kernel.
    has_fakes_in_namespace: bool = True
    location: Location | None = None
    examples: Sequence[CallRecipe] = ()
    # The steps of `probe/kernels/steps.py` that are left out, because they killed the process before.
    skipped_steps: frozenset[str] = frozenset()
    # Set once that is proved. Proving it again for each strided call would take most of the run.
    is_layout_dependent: bool = False

    @property
    def name(self) -> str:
        return self.schema.name

    @cached_property
    def arguments(self) -> dict[str, Argument]:
        return {argument.name: argument for argument in self.schema.arguments}

    def argument_at(self, path: str) -> Argument:
        return self.arguments[argument_of(path)]

    def return_at(self, path: str) -> Return | None:
        """The declared return to which this part of the result belongs."""
        returns = self.schema.returns
        if len(returns) == 1:
            return returns[0]
        if not path:
            return None
        index = int(path[1 : path.index("]")])
        return returns[index] if index < len(returns) else None

    @cached_property
    def declared_outs(self) -> list[str]:
        return [argument.name for argument in out_arguments(self.schema)]

    @cached_property
    def functional(self) -> Schema | None:
        """If this is an out variant or an in-place operator: the operator that returns the same values."""
        outs = self.declared_outs
        is_in_place = self.schema.base_name.endswith("_") and any(a.is_write for a in self.schema.arguments[:1])
        if bool(outs) == is_in_place:
            return None
        wanted = _signature([argument for argument in self.schema.arguments if argument.name not in outs])
        for schema in map(parse_schema, self.related_schemas):
            is_functional = schema.name != self.name and len(schema.returns) == (len(outs) or 1)
            if is_functional and _signature(schema.arguments) == wanted:
                return schema
        return None

    @cached_property
    def outs(self) -> list[str]:
        """The out arguments whose shapes and dtypes can be learnt by calling the functional operator."""
        return self.declared_outs if self.functional else []

    @cached_property
    def inputs(self) -> list[Argument]:
        """The arguments that a `CallRecipe` gives values for."""
        return [argument for argument in self.schema.arguments if argument.name not in self.outs]

    @property
    def is_composite(self) -> bool:
        return any(key.startswith("Composite") and "Nested" not in key for key in self.keys)

    @property
    def has_fake(self) -> bool:
        return "Meta" in self.keys

    @property
    def has_autograd_kernel(self) -> bool:
        return any(key.startswith("Autograd") for key in self.keys)

    @property
    def is_decomposed(self) -> bool:
        """Whether autograd sees the operators that it calls. It then needs no gradient formula."""
        return "CompositeImplicitAutograd" in self.keys and not self.has_autograd_kernel

    def runs_on(self, device: str) -> bool:
        # An autograd kernel usually hands the call on to a device's kernel. If there is none, it does the work itself.
        is_for_every_device = self.is_composite or ("Autograd" in self.keys and not self.devices)
        return is_for_every_device or device in self.devices

    @property
    def is_random(self) -> bool:
        return "nondeterministic_seeded" in self.tags

    def without_outs(self, call: CallRecipe) -> CallRecipe:
        return call._replace(arguments={name: value for name, value in call.arguments.items() if name not in self.outs})

    def written_tensors(self, arguments: ArgumentRecipes) -> dict[str, TensorRecipe]:
        """The tensors that the schema marks as written, by path."""
        return {path: tensor for path, tensor in tensors_in(arguments).items() if self.argument_at(path).is_write}

    def strided_inputs(self, arguments: ArgumentRecipes) -> list[str]:
        """The paths of the inputs that are not contiguous, and for which a contiguous copy must do as well."""
        names = self.arguments.keys()
        # For an operator that takes strides or changes them, the layout is part of the input.
        if "storage_offset" in names or {"size", "stride"} <= names or "inplace_view" in self.tags:
            return []
        return [
            path
            for path, tensor in tensors_in(arguments).items()
            if tensor.actual_layout != CONTIGUOUS and argument_of(path) not in self.outs
        ]


def _signature(arguments: Sequence[Argument]) -> list[tuple[str, str]]:
    """Both operators are called with the same keywords. So unlike in `input_signature`, defaults do not count."""
    return [(argument.name, str(without_aliases(argument.type))) for argument in arguments]
