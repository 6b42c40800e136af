"""What a saved model needs of a runtime."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from schemachk.inventory.operators import Gap


class OperatorUse(NamedTuple):
    """`num_args` is how many arguments the model passes, or None where its format does not record that."""

    name: str
    num_args: int | None


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What every format has. Each format's subclass adds what its own rules look at."""

    format: str
    operators: tuple[OperatorUse, ...]
    bytecode_version: int | None = None
    operator_version: int | None = None
    classes: tuple[str, ...] = ()
    delegates: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()

    @property
    def is_compiled(self) -> bool:
        return self.format in ("extension", "aoti")

    def particulars(self) -> dict[str, object]:
        """What `inspect` tells of this format alone."""
        return {}


def sorted_uses(uses: set[OperatorUse]) -> tuple[OperatorUse, ...]:
    return tuple(sorted(uses, key=lambda use: (use.name, -1 if use.num_args is None else use.num_args)))
