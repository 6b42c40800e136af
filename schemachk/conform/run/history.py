"""Looks for a call whose result depends on an earlier call, as it does if the key of a cache leaves something out."""

from __future__ import annotations

from collections.abc import Sequence
from math import isclose

from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.experiments import CHECKSUMS
from schemachk.conform.run.failures import Failure, failures_in
from schemachk.domain.kernels.observations import AfterOtherCall, Checksums, Observation
from schemachk.domain.kernels.trial import Trial

# Each suspect costs a fork.
_MOST_CHANGED, _MOST_IGNORING = 2, 4
# So that a kernel with its own random numbers does not seem to give the same results in two processes.
_REPEATS = 12


class HistoryCheck:
    """Makes the same calls in two orders, each in a new fork, and compares checksums of the results."""

    def __init__(self, worker: DeviceWorker, timeout: float) -> None:
        self._worker = worker
        self._timeout = timeout

    def failures(self, trials: Sequence[Trial[Observation]]) -> list[Failure]:
        # Calls with equal shapes are neighbours, for a cache that holds only its latest entry.
        order = sorted(trials, key=lambda trial: [tensor.shape for tensor in trial.call.tensors().values()])
        forward, backward = self._in_new_fork(order), self._in_new_fork(order[::-1])
        if not len(forward) == len(backward) == len(order):
            return []
        backward.reverse()
        changed = [n for n in range(len(order)) if _changed_path(forward[n], backward[n]) is not None]
        for index in [*changed[:_MOST_CHANGED], *_ignoring_an_option(order, forward)[:_MOST_IGNORING]]:
            trial = order[index]
            for alone in self._in_new_fork([trial]):
                for sums, earlier in ((forward, order[:index]), (backward, order[:index:-1])):
                    if _changed_path(alone, sums[index]) is not None and (found := self._blame(trial, earlier)):
                        failures = failures_in(found, CHECKSUMS, self._worker)
                        return [failure._replace(is_confirmed=True) for failure in failures]
        return []

    def _blame(self, trial: Trial[Observation], earlier: Sequence[Trial[Observation]]) -> Trial[Observation] | None:
        """The trial, with the one earlier call that is enough to change its result."""
        alone, again = (self._in_new_fork([trial] * _REPEATS) for _ in range(2))
        if len(alone) < _REPEATS or alone != again:
            return None

        def change_after(calls: Sequence[Trial[Observation]]) -> str | None:
            sums = self._in_new_fork([*calls, trial])
            return _changed_path(alone[0], sums[-1]) if len(sums) > len(calls) else None

        if _changed_path(alone[0], alone[1]) is not None:
            earlier = [trial]
        while len(earlier) > 1:
            half = len(earlier) // 2
            earlier = earlier[half:] if change_after(earlier[half:]) is not None else earlier[:half]
        path = change_after(earlier) if earlier else None
        if path is None or any(change_after(earlier) != path for _ in range(2)):
            return None
        return trial.narrowed(AfterOtherCall(path, earlier[0].arguments, earlier[0].call.seed))

    def _in_new_fork(self, trials: Sequence[Trial[Observation]]) -> list[Checksums]:
        self._worker.renew()
        replayed = self._worker.rerun_all(CHECKSUMS, trials, self._timeout)
        return [trial.seen for trial in replayed if isinstance(trial.seen, Checksums)]


def _ignoring_an_option(trials: Sequence[Trial[Observation]], sums: Sequence[Checksums]) -> list[int]:
    """The calls that give exactly what an earlier call with other options gave. They may be stale in either order."""
    first_options: dict[str, str] = {}
    found: dict[str, int] = {}
    for index, trial in enumerate(trials):
        options = trial.call.options
        if first_options.setdefault(repr(sums[index]), options) != options:
            found.setdefault(options, index)
    return list(found.values())


def _changed_path(first: Checksums, second: Checksums) -> str | None:
    for path in sorted(first.sums.keys() & second.sums.keys()):
        (weighted, size), (other_weighted, other_size) = first.sums[path], second.sums[path]
        if not (isclose(size, other_size, rel_tol=1e-3) and isclose(weighted, other_weighted, abs_tol=1e-3 * size)):
            return path
    return None
