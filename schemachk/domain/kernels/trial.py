"""One call together with what was observed of it. This is what a rule looks at."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeVar

from schemachk.domain.kernels.observations import Observation
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import ArgumentRecipes, CallRecipe

Seen = TypeVar("Seen", bound=Observation, covariant=True)
Narrowed = TypeVar("Narrowed", bound=Observation)


@dataclass(slots=True)
class Trial(Generic[Seen]):
    """One call that was run. `arguments` are those of `call`, plus any out arguments that were made for it."""

    operator: OperatorUnderTest
    call: CallRecipe
    arguments: ArgumentRecipes
    device: str
    seen: Seen

    def narrowed(self, seen: Narrowed) -> Trial[Narrowed]:
        """The same trial, for a caller that has checked the type of `seen`. A type checker cannot infer that."""
        return Trial(self.operator, self.call, self.arguments, self.device, seen)
