"""What a lite interpreter model needs from a runtime."""

from dataclasses import dataclass
from typing import NamedTuple

from schemachk.domain.requirements import OperatorUse, Requirements
from schemachk.domain.runtime import Runtime
from schemachk.formats.constants import Constant, Reach
from schemachk.formats.saved_values import SavedValues

READABLE_BYTECODE = range(4, 10)

Instruction = tuple[str, int, int]  # opcode, X, N


class LiteConstant(NamedTuple):
    """A constant of a function. `type` is empty for a type that is not checked. A string or a bool has `text`."""

    type: str
    text: str = ""
    notable: Constant | None = None


class LiteCall(NamedTuple):
    """A call of the operator with this index. `constants` has each notable value, with its depth in the stack."""

    operator: int
    constants: tuple[tuple[int, Constant], ...]
    reach: Reach


class LiteFunction(NamedTuple):
    """A method of the model, or the `__getstate__` or `__setstate__` of a submodule. Calls between them are inlined.

    Instructions refer to `operators`, `constants` and `types` by index.
    `signature` holds the types of its own arguments and then of its results. `argument_names` begins with `self`.
    """

    qualified_name: str
    instructions: tuple[Instruction, ...]
    operators: tuple[OperatorUse, ...]
    constants: tuple[LiteConstant, ...]
    types: tuple[str, ...]
    signature: tuple[str, ...]
    argument_names: tuple[str, ...] = ()
    calls: tuple[LiteCall, ...] = ()

    @property
    def name(self) -> str:
        return self.qualified_name.rpartition(".")[2]

    @property
    def is_public(self) -> bool:
        """Whether it is a method of the model itself, which its user can call."""
        return self.name not in ("__getstate__", "__setstate__")


@dataclass(frozen=True, kw_only=True, repr=False)
class LiteRequirements(Requirements):
    """The functions of a lite model. `has_source` is true if it holds the TorchScript that a backport compiles.

    `weight_writes` has each operator that writes to a saved tensor of a flatbuffer, with the method that calls it.
    """

    functions: tuple[LiteFunction, ...]
    has_source: bool
    values: SavedValues
    weight_writes: tuple[tuple[str, str], ...] = ()

    def describe_missing_loader(self, runtime: Runtime) -> tuple[str, str]:
        if self.format == "lite-flatbuffer":
            return "a lite model that is a flatbuffer", "save it as a zip, with `_use_flatbuffer=False`"
        return "lite models", "save it with `torch.export`"
