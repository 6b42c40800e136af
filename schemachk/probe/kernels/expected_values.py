"""Compares the outputs of a call with the values that are expected of it, and tells a real difference from noise."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Callable

import torch

from ..recording.results import FILLS, by_path, generator_states, new_memory_holding, outputs_of
from . import steps
from .calls import Case
from .devices import DeviceError
from .registry import find
from .values import is_inexact, is_plain, replaced, tensors_in, tolerance

_PLAIN_RERUNS = 12
_NUDGES = 6
_NUDGE_UNITS = 4
# A difference is noise if it is within this many times the change that a rerun shows.
_NOISE_FACTOR = 4
# A result that is this small may be what is left of larger terms.
_SMALLEST_SCALE = 0.1
_TOLERANCE_OF_FLOAT = 1e-4


class RepeatedCall:
    """A call that has returned. It is made again only when a difference has to be explained.

    `nudges_round_numbers` says whether an input such as 0 or 0.5 may be taken to have a rounding error.
    """

    def __init__(self, case: Case, nudges_round_numbers: bool) -> None:
        self._case = case
        self._nudges_round_numbers = nudges_round_numbers
        self._reruns: list[dict[str, Any]] | None = None
        self.arguments = case.arguments()
        states = generator_states()
        self.outputs = self._run(self.arguments, steps.CALL)
        self.is_random = states != generator_states()

    def reruns(self, path: str) -> list[Any]:
        """That output with other contents of new memory, and with inputs that are moved by a rounding error."""
        if self._reruns is None:
            self._reruns = [outputs for outputs in self._attempts() if outputs is not None]
        return [outputs.get(path) for outputs in self._reruns]

    def tolerance(self, *values: Any) -> float:
        """That of the least precise dtype among the values and the inputs. Integers must be equal."""
        first = values[0]
        if not (is_inexact(first) if isinstance(first, torch.Tensor) else isinstance(first, (float, complex))):
            return 0.0
        tensors = [value for value in values if isinstance(value, torch.Tensor)]
        return tolerance([*tensors, *tensors_in(self.arguments).values()]) or _TOLERANCE_OF_FLOAT

    def _run(self, arguments: dict[str, Any], step: str) -> dict[str, Any]:
        return by_path(outputs_of(find(self._case.operator), arguments, self._case.run(arguments, step)))

    def _attempts(self) -> Iterator[dict[str, Any] | None]:
        for fill in FILLS:
            with new_memory_holding(fill):
                yield self._attempt(self._case.arguments())
        yield from (self._attempt(self._case.arguments()) for _ in range(_PLAIN_RERUNS))
        for nudge in range(_NUDGES):
            yield self._attempt(_nudged(self._case.arguments(), nudge, self._nudges_round_numbers))

    def _attempt(self, arguments: dict[str, Any]) -> dict[str, Any] | None:
        try:
            return self._run(arguments, steps.REPEAT)
        except DeviceError:
            raise
        except Exception:
            return None


def error_scale(numbers: torch.Tensor) -> torch.Tensor:
    """For each number, the size to which its rounding error is proportional."""
    sizes = numbers.abs().nan_to_num(0, 0, 0)
    return sizes + max(_SMALLEST_SCALE, float(sizes.mean()) if len(sizes) else 0)


def distance(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Another order of summation can turn an infinity into NaN, so those two count as equal."""
    is_same = (first == second) | (first.isnan() & ~second.isfinite()) | (second.isnan() & ~first.isfinite())
    return (first - second).abs().nan_to_num(torch.inf, torch.inf).masked_fill(is_same, 0)


def first_real_difference(
    actual: torch.Tensor, excess: torch.Tensor, reruns: Callable[[], list[torch.Tensor | None]], is_integer: bool
) -> int | None:
    """The position of a difference that noise does not explain. `excess` is how far each is beyond its tolerance."""
    is_wrong = excess > 0
    if not is_wrong.any():
        return None
    noise = torch.zeros_like(actual)
    for other in reruns():
        if other is not None and other.shape == actual.shape:
            noise = noise.maximum(distance(actual, other))
    # An integer may be a position, and how far a tie moves that says nothing.
    is_real = is_wrong & (noise == 0) if is_integer else excess > _NOISE_FACTOR * noise
    # A few reruns do not move every tie. So where noise explains most differences, it is taken to explain all.
    if 2 * int(is_real.sum()) <= int(is_wrong.sum()) and int(is_real.sum()) <= int((noise > 0).sum()):
        return None
    return int(is_real.nonzero()[0])


def _nudged(arguments: dict[str, Any], nudge: int, round_numbers_too: bool) -> dict[str, Any]:
    """Each element is moved by a few units in its last place. The next nudge moves it the other way."""
    generator = torch.Generator().manual_seed(nudge // 2)

    def move(_: str, tensor: torch.Tensor) -> torch.Tensor:
        if not is_plain(tensor) or not is_inexact(tensor) or tensor.element_size() == 1:
            return tensor
        # An expanded tensor stores each element once.
        stored = tensor[tuple(slice(None if step else 1) for step in tensor.stride())]
        direction = (2 * torch.rand(stored.shape, generator=generator) - 1).to(tensor.device) * (-1) ** nudge
        change = direction * _NUDGE_UNITS * torch.finfo(tensor.dtype).eps * stored.abs().double().clamp(1e-3, 1e300)
        if not round_numbers_too:
            change = change.masked_fill((stored.abs().double() * 4).frac() == 0, 0)
        stored.copy_(stored + change.nan_to_num(0))
        return tensor

    return replaced(arguments, move)
