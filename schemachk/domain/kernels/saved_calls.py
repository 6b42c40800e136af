"""The calls of a calls file, with what they gave."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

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


class ValueDifference(NamedTuple):
    """An output differs from its reference or from what was saved. `path` is named as in `SavedCall.results`.

    `position` counts the numbers of the flattened output, and a checksum covers those from there to `end`.
    """

    path: str
    aspect: Literal["value", "checksum", "shape", "type", "refusal"]
    actual: str | float
    expected: str | float
    # The type and the shape that the kernel gave.
    output: Mapping[str, Any] = {}
    position: int = 0
    end: int = 0
    allowed: float = 0.0
    # Source for a script: the arguments that the reference was given, and where its output is.
    passed: str = ""
    reference: str = ""


class Compared(NamedTuple):
    """A call was checked against expected values. `obstacle` says why that was not possible."""

    difference: ValueDifference | None = None
    obstacle: str | None = None


class Encoded(NamedTuple):
    """The arguments or the results of a call, as the JSON of a calls file."""

    json: Mapping[str, Any]
