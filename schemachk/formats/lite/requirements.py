"""What a lite interpreter model needs from a runtime."""

from dataclasses import dataclass
from typing import NamedTuple

from schemachk.domain.requirements import OperatorUse, Requirements

READABLE_BYTECODE = range(4, 10)

Instruction = tuple[str, int, int]  # opcode, X, N


class LiteConstant(NamedTuple):
    """A constant of a function. `type` is empty for a type that is not checked. Only a string has `text`."""

    type: str
    text: str = ""


class LiteFunction(NamedTuple):
    """A method of the model, or the `__getstate__` or `__setstate__` of a submodule. Calls between them are inlined.

    Instructions refer to `operators`, `constants` and `types` by index.
    `signature` holds the types of its own arguments and results.
    """

    qualified_name: str
    instructions: tuple[Instruction, ...]
    operators: tuple[OperatorUse, ...]
    constants: tuple[LiteConstant, ...]
    types: tuple[str, ...]
    signature: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.qualified_name.rpartition(".")[2]


@dataclass(frozen=True, kw_only=True, repr=False)
class LiteRequirements(Requirements):
    """The functions of a lite model. `has_source` is true if it holds the TorchScript that a backport compiles."""

    functions: tuple[LiteFunction, ...]
    has_source: bool
