"""The calls of a calls file, with what they gave."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from schemachk.domain.kernels.recipes import ArgumentRecipes
from schemachk.location import Location


class SavedResult(NamedTuple):
    """A part of the result, or an argument that the kernel wrote. What differed from run to run is None.

    `type` is the dtype of a tensor, or else a name such as `list` or `int`.
    """

    type: str
    shape: Sequence[int] | None
    values: Sequence[float | None] | None


class SavedCall(NamedTuple):
    """One call that the kernel accepted. `results` are by path, and `return` is the path of the whole result."""

    operator: str
    arguments: ArgumentRecipes
    results: Mapping[str, SavedResult]
    device: str = "cpu"
    location: Location | None = None
