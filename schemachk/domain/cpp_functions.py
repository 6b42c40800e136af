"""The signatures of the C++ functions that are registered as kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from schemachk.location import Location

if TYPE_CHECKING:
    from schemachk.domain.declarations import Condition


class CppValue(NamedTuple):
    """The type of one parameter or result. `written` is how the source spells it.

    `exact` is the C++ type with every alias resolved, and `schema_type` is the type that torch infers from it. Both are
    None if the type could not be resolved. `replacement` is set if torch cannot compile a kernel with this type.
    """

    written: str
    exact: str | None = None
    schema_type: str | None = None
    replacement: str | None = None


class CppSignature(NamedTuple):
    """A function as it is in the builds that meet `conditions`. A lambda's `name` is empty.

    `results` has the items of a returned tuple, and is None if the type of the `result` could not be resolved.
    `takes_symint` tells whether torch treats it as a kernel for symbolic sizes, and is None if that is not known.
    """

    name: str
    location: Location
    conditions: frozenset[Condition]
    parameters: tuple[CppValue, ...]
    result: CppValue
    results: tuple[CppValue, ...] | None
    takes_symint: bool | None

    def inferred_schema(self, operator: str) -> str | None:
        """The schema that torch gives an operator that is defined by this function alone, if every type is known."""
        if self.results is None or any(value.schema_type is None for value in (*self.parameters, *self.results)):
            return None
        arguments, results = (
            ", ".join(f"{value.schema_type} _{index}" for index, value in enumerate(values))
            for values in (self.parameters, self.results)
        )
        return f"{operator}({arguments}) -> ({results})"


class KernelFunction(Protocol):
    """The function of one C++ registration. It is looked up on first use, because most runs need few of them."""

    @property
    def conditions(self) -> frozenset[Condition]:
        """The `#if` branches around the registration."""

    @property
    def signatures(self) -> Sequence[CppSignature]:
        """One for each build in which the function could be resolved."""

    def is_same_as(self, other: KernelFunction) -> bool:
        """Whether both have the same signatures, wherever they are declared."""
