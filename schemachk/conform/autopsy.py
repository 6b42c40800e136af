"""Finds out which call is to blame when a process dies or hangs."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator, Sequence

from schemachk.conform.checks import deaths
from schemachk.conform.checks.trial import Trial
from schemachk.conform.doubts import stray_death
from schemachk.conform.evidence import Dossier, Evidence
from schemachk.conform.experiments import CALL, FAKE, REPEAT, Experiment, Runner
from schemachk.conform.recipes import Call
from schemachk.results.conform import Doubt

_SUSPECTS = 24
_SHORTEST_LIMIT = 0.25
# Each death costs a fork, or without forks a whole worker.
_FEWEST_DEATHS = 6
_CALLS_PER_DEATH = 12
_DEATHS_PER_RUNAWAY = 2


class Autopsy:
    """`doubt` is set by a death that no call could be made to repeat."""

    def __init__(self, runner: Runner, dossier: Dossier, timeout: float, calls: int) -> None:
        self.doubt: Doubt | None = None
        self._runner = runner
        self._dossier = dossier
        self._timeout = timeout
        self._recent: deque[Call] = deque(maxlen=_SUSPECTS)
        self._deaths = 0
        self._most_deaths = max(_FEWEST_DEATHS, calls // _CALLS_PER_DEATH)
        self._slowest = 0.0

    @property
    def has_seen_enough(self) -> bool:
        return self._deaths >= (self._most_deaths if self._runner.bench.forks else _FEWEST_DEATHS)

    def run(self, experiment: Experiment, calls: Sequence[Call]) -> list[Trial]:
        """As `Runner.run`. Once a hang is proven, other calls that look like hanging are not waited for."""
        self._runner.bench.prepare()
        began = time.monotonic()
        trials = self._runner.run(
            experiment, calls, self._short_limit if self._dossier.has(["hang"]) else self._timeout
        )
        last = trials[-1]
        if experiment is CALL and "hung" not in last.seen:
            self._slowest = max(self._slowest, time.monotonic() - began)
        self._recent.extend(trial.call for trial in trials)
        if "step" in last.seen:
            self._deaths += _DEATHS_PER_RUNAWAY if last.seen.get("is_out_of_memory") else 1
            if deaths.has_died(last.seen):
                (self._prove_hang if "hung" in last.seen else self._prove_crash)(experiment, last)
            self._recent.clear()
        return trials

    @property
    def _short_limit(self) -> float:
        return min(self._timeout, max(_SHORTEST_LIMIT, 3 * self._slowest))

    def _prove_hang(self, experiment: Experiment, trial: Trial) -> None:
        if not self._dossier.has(["hang"]):
            alone = _step_alone(experiment, trial)
            self._prove(Evidence(alone.problems(trial)[0], trial, alone, self._runner))

    def _prove_crash(self, experiment: Experiment, trial: Trial) -> None:
        if self._dossier.has(["crash"]):
            return
        for alone, again in self._replays(experiment, trial):
            if deaths.has_died(again.seen) and self._prove(
                Evidence(alone.problems(again)[0], again, alone, self._runner)
            ):
                return
        # A twin that dies is examined on its own.
        if trial.seen["step"] != "reference" or self._runner.operator.twin is None:
            self.doubt = stray_death(experiment.problems(trial)[0].message)

    def _replays(self, experiment: Experiment, trial: Trial) -> Iterator[tuple[Experiment, Trial]]:
        """A stray write kills whatever runs next, so the kernel is suspected first, and earlier calls too."""
        for alone in dict.fromkeys((REPEAT, _step_alone(experiment, trial))):
            self._runner.bench.renew()
            yield alone, self._runner.rerun(alone, trial, self._timeout)
        suspects = list(self._recent)[:-1] if self._runner.bench.forks else []
        while suspects:
            self._runner.bench.renew()
            trials = self._runner.run(REPEAT, suspects, self._timeout)
            del suspects[: len(trials)]
            yield REPEAT, trials[-1]

    def _prove(self, evidence: Evidence) -> bool:
        proven = evidence.proven(self._timeout, self._short_limit)
        if proven is not None:
            self._dossier.add(proven)
        return proven is not None


def _step_alone(experiment: Experiment, trial: Trial) -> Experiment:
    """The experiment that does only the step that died, as the finding's script will."""
    if experiment is not CALL:
        return experiment
    return FAKE if trial.seen["step"] == "fake" else REPEAT
