"""Compares a call with another that should give the same values, and tells a real difference from noise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import torch

from . import steps
from .calls import Case, FinishedCall, attempt, filling_new_memory, using_threads
from .closeness import difference_at, gaps, is_tie, is_within_noise, nudged, summation_error
from .devices import random_state
from .values import dtype_name, is_inexact, replaced, tolerance

_REPEATS = 6
_NUDGES = (4, -4, 3, -3)
_OTHER_SEEDS = (1, 2, 3)
# A fast approximation of `exp` in float32 is no defect.
_TIGHTEST_ACROSS_DTYPES = 0.02


class ReferenceComparison:
    """A comparison of a call with a reference call of `operator` on `device`.

    The reference has the same arguments, without those in `omitted`, and with copies of those in `contiguous`.
    Each of `pairs` is a path in the call, then the path in the reference that should have the same values.
    """

    step = steps.REFERENCE

    def __init__(
        self,
        call: FinishedCall,
        operator: str,
        device: str,
        omitted: Sequence[str],
        contiguous: Sequence[str],
        pairs: Sequence[Sequence[str]],
    ) -> None:
        self._call = call
        self._case = call.case._replace(operator=operator, device=device)
        self._omitted = omitted
        self._contiguous = contiguous
        self._pairs = pairs
        if device != call.case.device:
            self.step = steps.ON_HOST

    def observation(self) -> dict[str, Any]:
        arguments = self._arguments(self._case)
        reference = self._run(arguments)
        if reference is None:
            return {"differences": []}
        differences = [found for paths in self._paths() if (found := self._difference(self._call, reference, *paths))]
        is_random = bool(differences) and self._draws_random_numbers()
        for found in differences:
            found["noise"] = "random" if is_random else self._noise(found, reference)
        if self._case.device == self._call.case.device:
            return {"differences": differences}
        results = reference.observation()["results"]
        return {"differences": differences, "results": results, "is_repeatable": self._numbers_repeat(reference)}

    def _arguments(self, case: Case) -> dict[str, Any]:
        given = {name: value for name, value in case.arguments().items() if name not in self._omitted}
        return replaced(given, lambda path, tensor: _contiguous_copy(tensor) if path in self._contiguous else tensor)

    def _run(self, arguments: dict[str, Any]) -> FinishedCall | None:
        return attempt(self._case, arguments, self.step)

    def _difference(self, call: FinishedCall, reference: FinishedCall, path: str, other: str) -> dict[str, Any] | None:
        return difference_at(call, reference, path, other)

    def _draws_random_numbers(self) -> bool:
        arguments = self._arguments(self._case)
        state = random_state(self._case.device)
        self._run(arguments)
        return state != random_state(self._case.device)

    def _numbers_repeat(self, reference: FinishedCall) -> bool:
        """Whether the results that are plain integers are the same each time."""
        numbers = {path: value for path, value in reference.results.items() if isinstance(value, int)}
        again = (self._run(self._arguments(self._case)) for _ in range(_REPEATS if numbers else 0))
        return all(call and numbers.items() <= call.results.items() for call in again)

    def _paths(self) -> Iterator[tuple[str, str]]:
        for mine, theirs in self._pairs:
            for path, value in self._call.values.items():
                if isinstance(value, torch.Tensor) and (path == mine or path.startswith(f"{mine}[")):
                    yield path, theirs + path[len(mine) :]

    def _noise(self, found: dict[str, Any], reference: FinishedCall) -> str | None:
        path, other = found["path"], found["reference_path"]
        if not self._repeats(reference, path, other):
            return "unrepeatable"
        actual, expected = self._call.contents(path), reference.contents(other)
        assert actual is not None and expected is not None
        is_of_values = found["aspect"] == "value"
        if is_of_values and is_tie(self._call, actual, expected):
            return "sensitive"
        # A tie, a jump or an ill-conditioned system magnifies rounding.
        for start, moved in self._nudges(reference, path, other):
            if moved.shape != start.shape:
                return "sensitive"
            if is_of_values and is_within_noise(actual, expected, gaps(moved, start), found["tolerance"]):
                return "sensitive"
        return None

    def _repeats(self, reference: FinishedCall, path: str, other: str) -> bool:
        """Whether the difference appears in every rerun, while the reference itself does not change."""
        for repeat in range(_REPEATS):
            with nullcontext() if repeat else filling_new_memory():
                mine, theirs = self._call.again(), self._run(self._arguments(self._case))
            if theirs is None and not repeat:
                continue
            if theirs is None or difference_at(theirs, reference, other, other):
                return False
            if mine and not self._difference(mine, theirs, path, other):
                return False
        return True

    def _nudges(self, reference: FinishedCall, path: str, other: str) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """The output of the call that is trusted, with what it becomes when the input moves by a rounding error."""
        calls = (self._run(nudged(self._arguments(self._case), units)) for units in _NUDGES)
        return _paired(reference, calls, other)


class ThreadComparison(ReferenceComparison):
    """A comparison with the same call on several threads. The call on one thread is the one that is trusted."""

    step = steps.THREADS

    def __init__(self, call: FinishedCall, threads: int, **options: Any) -> None:
        super().__init__(call, **options)
        self._threads = threads

    def _run(self, arguments: dict[str, Any]) -> FinishedCall | None:
        return attempt(self._case, arguments, self.step, using_threads(self._threads))

    def _repeats(self, reference: FinishedCall, path: str, other: str) -> bool:
        """A race gives another result each time, and sometimes the right one."""
        for repeat in range(2 * _REPEATS):
            with nullcontext() if repeat else filling_new_memory():
                again = self._call.again()
            if again and difference_at(again, self._call, path, path):
                return False
        reruns = (self._run(self._arguments(self._case)) for _ in range(_REPEATS))
        return any(rerun and self._difference(self._call, rerun, path, other) for rerun in reruns)

    def _nudges(self, reference: FinishedCall, path: str, other: str) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        return _own_nudges(self._call, path)


class PrecisionComparison(ReferenceComparison):
    """A comparison with the same call in which the tensors of dtype `narrow` have dtype `wide`."""

    step = steps.PRECISION

    def __init__(self, call: FinishedCall, narrow: str, wide: str, **options: Any) -> None:
        super().__init__(call, **options)
        self._narrow, self._wide = narrow, getattr(torch, wide)

    def _arguments(self, case: Case) -> dict[str, Any]:
        return replaced(case.arguments(), self._widened)

    def _difference(self, call: FinishedCall, reference: FinishedCall, path: str, other: str) -> dict[str, Any] | None:
        actual, expected = call.contents(path), reference.contents(other)
        # A result that holds the bytes of the input has another shape, and rightly so.
        if actual is None or expected is None or actual.shape != expected.shape:
            return None
        usual = tolerance([actual, *call.inputs.values()])
        allowed = max(_TIGHTEST_ACROSS_DTYPES, 2 * usual, 2 * summation_error(call, actual))
        found = difference_at(call, reference, path, other, allowed) if allowed < 1 else None
        if found is None or is_inexact(actual) != is_inexact(expected):
            return None
        if is_inexact(actual):
            expected = expected.to(actual.dtype).double()
            # Overflow is what a narrow dtype does.
            is_finite = actual.double().isfinite()
            is_wrong = bool((gaps(actual, expected)[is_finite] > allowed).any())
            return found if is_wrong or (actual.numel() >= 4 and bool(actual.double().isnan().all())) else None
        # Rounding moves a quantized value by a step, and a rank or a count here and there.
        is_far = (actual.double() - expected.double()).abs() > expected.double().abs().mul(allowed).clamp(min=1)
        return found if actual.numel() >= 4 and is_far.double().mean() > 0.5 else None

    def _repeats(self, reference: FinishedCall, path: str, other: str) -> bool:
        """A wrong path is wrong for other values too. Unlucky values, such as one near the dtype's epsilon, are not."""
        for step in _OTHER_SEEDS:
            case = self._case._replace(seed=self._case.seed + step)
            mine, theirs = attempt(case, case.arguments(), steps.REPEAT), self._run(self._arguments(case))
            if mine and theirs and not self._difference(mine, theirs, path, other):
                return False
        return super()._repeats(reference, path, other)

    def _nudges(self, reference: FinishedCall, path: str, other: str) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """The wide call on inputs moved by the narrow dtype's rounding. The narrow call may ignore its input."""
        inputs = (nudged(self._case.arguments(), units) for units in _NUDGES)
        calls = (self._run(replaced(each, self._widened)) for each in inputs)
        yield from _paired(reference, calls, other)
        yield from _own_nudges(self._call, path)

    def _widened(self, _: str, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self._wide) if dtype_name(tensor) == self._narrow else tensor


def _own_nudges(call: FinishedCall, path: str) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    calls = (attempt(call.case, nudged(call.case.arguments(), units), steps.REPEAT) for units in _NUDGES)
    return _paired(call, calls, path)


def _paired(
    start: FinishedCall, calls: Iterator[FinishedCall | None], path: str
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    for call in filter(None, calls):
        before, after = start.contents(path), call.contents(path)
        if before is not None and after is not None:
            yield before, after


def _contiguous_copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)
