"""Compares a call with another that should give the same values, and tells a real difference from noise."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import torch

from . import steps
from .calls import Case, FinishedCall, filling_new_memory
from .devices import DeviceLost
from .values import contents, dtype_name, first_difference, is_inexact, is_plain, replaced, tolerance

_REPEATS = 6
_NUDGES = (4, -4, 3, -3)


class ReferenceComparison:
    """A comparison of a call with a reference call of `operator` on `device`.

    The reference has the same arguments, without those in `omitted`, and with copies of those in `contiguous`.
    Each of `pairs` is a path in the call, then the path in the reference that should have the same values.
    """

    def __init__(
        self,
        call: FinishedCall,
        operator: str,
        device: str,
        omitted: list[str],
        contiguous: list[str],
        pairs: list[list[str]],
    ) -> None:
        self._call = call
        self._case = call.case._replace(operator=operator, device=device)
        self._omitted = omitted
        self._contiguous = contiguous
        self._pairs = pairs

    def observation(self) -> dict[str, Any]:
        try:
            arguments = self._arguments()
            state = torch.default_generator.get_state()
            reference = FinishedCall(self._case, arguments, steps.REFERENCE)
        except DeviceLost:
            raise
        except (Exception, SystemExit):
            return {"differences": []}
        is_random = not torch.equal(state, torch.default_generator.get_state())
        differences = [found for paths in self._paths() if (found := _difference(self._call, reference, *paths))]
        for found in differences:
            found["noise"] = "random" if is_random else None
        if differences and not is_random:
            self._mark_noise(differences, reference)
        if self._case.device == self._call.case.device:
            return {"differences": differences}
        results = reference.observation()["results"]
        return {"differences": differences, "results": results, "is_repeatable": self._numbers_repeat(reference)}

    def _numbers_repeat(self, reference: FinishedCall) -> bool:
        """Whether the results that are plain integers are the same each time."""
        numbers = {path: value for path, value in reference.results.items() if isinstance(value, int)}
        again = (_attempt(self._case, self._arguments()) for _ in range(_REPEATS if numbers else 0))
        return all(call and numbers.items() <= call.results.items() for call in again)

    def _arguments(self) -> dict[str, Any]:
        given = {name: value for name, value in self._case.arguments().items() if name not in self._omitted}
        return replaced(given, lambda path, tensor: _contiguous_copy(tensor) if path in self._contiguous else tensor)

    def _paths(self) -> Iterator[tuple[str, str]]:
        for mine, theirs in self._pairs:
            for path, value in self._call.values.items():
                if isinstance(value, torch.Tensor) and (path == mine or path.startswith(f"{mine}[")):
                    yield path, theirs + path[len(mine) :]

    def _mark_noise(self, differences: list[dict[str, Any]], reference: FinishedCall) -> None:
        """A difference is real only if it appears in every rerun, and the reference itself does not change."""
        for noise, mine, theirs in self._reruns():
            for found in differences:
                if found["noise"] is None:
                    path, other = found["path"], found["reference_path"]
                    moved = theirs is None or _difference(theirs, reference, other, other)
                    if moved or (mine and theirs and not _difference(mine, theirs, path, other)):
                        found["noise"] = noise
            if all(found["noise"] for found in differences):
                return

    def _reruns(self) -> Iterator[tuple[str, FinishedCall | None, FinishedCall | None]]:
        case = self._call.case
        for repeat in range(_REPEATS):
            with nullcontext() if repeat else filling_new_memory():
                pair = _attempt(case, case.arguments()), _attempt(self._case, self._arguments())
            if pair[1] is not None or repeat:
                yield ("unrepeatable", *pair)
        if self._case.device == "cpu":
            # A tie, a jump or an ill-conditioned system magnifies rounding.
            for units in _NUDGES:
                if nudged := _attempt(self._case, _nudged(self._arguments(), units)):
                    yield "sensitive", None, nudged


def _attempt(case: Case, arguments: dict[str, Any]) -> FinishedCall | None:
    try:
        return FinishedCall(case, arguments, steps.REPEAT)
    except DeviceLost:
        raise
    except (Exception, SystemExit):
        return None


def _difference(call: FinishedCall, reference: FinishedCall, path: str, other: str) -> dict[str, Any] | None:
    tensors = call.values.get(path), reference.values.get(other)
    actual, expected = (contents(tensor) if isinstance(tensor, torch.Tensor) else None for tensor in tensors)
    if actual is None or expected is None:
        return None
    allowed = tolerance([actual, expected, *call.inputs.values()])
    found = {"path": path, "reference_path": other, "tolerance": allowed}
    if actual.shape != expected.shape:
        return {**found, "aspect": "shape", "actual": str(list(actual.shape)), "expected": str(list(expected.shape))}
    if actual.dtype != expected.dtype and path not in call.inputs:
        return {**found, "aspect": "dtype", "actual": dtype_name(actual), "expected": dtype_name(expected)}
    values = first_difference(actual, expected.to(actual.dtype), allowed)
    return {**found, "aspect": "value", "actual": values[0], "expected": values[1]} if values else None


def _contiguous_copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def _nudged(arguments: dict[str, Any], units: int) -> dict[str, Any]:
    """Each element is moved by up to that many units in its last place. The layouts stay."""

    def nudge(_: str, tensor: torch.Tensor) -> torch.Tensor:
        if not (is_plain(tensor) and is_inexact(tensor)) or tensor.element_size() == 1:
            return tensor
        # Neighbours move apart, in the other order when the sign changes.
        pattern = torch.arange(1, tensor.numel() + 1).mul(abs(units)).add(abs(units) - 3).cos().reshape(tensor.shape)
        moved = tensor + pattern * (units * torch.finfo(tensor.dtype).eps) * tensor.abs().clamp(min=1e-3)
        return moved.to(tensor.dtype) if 0 in tensor.stride() else tensor.clone().copy_(moved)

    return replaced(arguments, nudge)
