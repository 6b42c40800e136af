"""Finds out which call is to blame when a process crashes or hangs."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from schemachk.conform.contract.quantities import quantities_of
from schemachk.conform.contract.relations import Relation
from schemachk.conform.inputs.edits import with_dtype
from schemachk.conform.run import experiments, unknown_reasons
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.experiments import CALL, KERNEL_ALONE, Experiment
from schemachk.conform.run.failures import FailureLog, failures_in
from schemachk.domain.kernels.observations import Death, Hung, Observation, OutOfMemory, ProcessEnded, Returned
from schemachk.domain.kernels.recipes import CallRecipe
from schemachk.domain.kernels.trial import Trial
from schemachk.probe.kernels import steps
from schemachk.results.conform import UnknownReason
from schemachk.rules.kernels.code_paths import widening

_RECENT_CALLS = 24
_SHORTEST_TIMEOUT = 0.25
# Each death costs a fork, or without forks a whole worker. So their number is limited.
_FEWEST_DEATHS_ALLOWED = 6
_CALLS_PER_DEATH = 8
# Running out of memory takes longer than other deaths.
_DEATHS_PER_OUT_OF_MEMORY = 2
# After this many deaths that break one relation, no more calls break it.
_DEATHS_TO_AVOID = 4
_DEATHS_TO_AVOID_WITHOUT_FORKS = 1
_MOST_INVESTIGATED = 6
_ALWAYS_SMALL = 128
# The steps around the plain call. One that kills the process twice is left out from then on.
_OPTIONAL_STEPS = (steps.THREADS, steps.PRECISION, steps.ON_HOST, steps.FAKE)


class _Death(NamedTuple):
    experiment: Experiment
    trial: Trial[Death]
    earlier_calls: Sequence[CallRecipe]


class CrashTriage:
    """The crashes and hangs of one operator on one device. Each is logged only after one call alone repeats it."""

    def __init__(self, worker: DeviceWorker, log: FailureLog, timeout: float, calls: int) -> None:
        # Set by a crash that no call repeats.
        self.unknown_reason: UnknownReason | None = None
        self.skipped_steps: frozenset[str] = frozenset()
        self._worker = worker
        self._log = log
        self._contract = log.contract
        self._timeout = timeout
        self._recent: deque[CallRecipe] = deque(maxlen=_RECENT_CALLS)
        self._deaths: list[_Death] = []
        self._to_retry: list[CallRecipe] = []
        self._cost = 0
        self._allowed_with_forks = max(_FEWEST_DEATHS_ALLOWED, calls // _CALLS_PER_DEATH)
        self._fatal: Counter[Relation] = Counter()
        self._has_confirmed_hang = False
        # The kernel's CPU time for each size of call that returned.
        self._seconds: dict[int, float] = {}

    @property
    def deaths_used(self) -> float:
        """The share of the allowed deaths that has happened."""
        return self._cost / (self._allowed_with_forks if self._worker.forks else _FEWEST_DEATHS_ALLOWED)

    @property
    def next_timeout(self) -> float:
        """Once a hang is confirmed, there is no need to wait in full for other calls that hang."""
        return self._short_timeout if self._has_confirmed_hang else self._timeout

    def is_likely_fatal(self, call: CallRecipe) -> bool:
        enough = _DEATHS_TO_AVOID if self._worker.forks else _DEATHS_TO_AVOID_WITHOUT_FORKS
        fatal = [relation for relation, deaths in self._fatal.items() if deaths >= enough]
        quantities = quantities_of(call) if fatal else {}
        return any(relation.is_broken_by(quantities) for relation in fatal)

    def is_only_too_large(self, trial: Trial[Observation]) -> bool:
        """Whether the call may have run out of time or memory only because it is large, as a correct kernel can."""
        size = trial.call.largest
        if size <= _ALWAYS_SMALL or not isinstance(trial.seen, Hung | OutOfMemory):
            return False
        if isinstance(trial.seen, OutOfMemory):
            return True
        # What a cubic algorithm would take, going by each smaller call that returned.
        estimates = (seconds * (size / other) ** 3 for other, seconds in self._seconds.items() if 0 < other < size)
        return min(estimates, default=0) > self._timeout / 10

    def review(self, experiment: Experiment, trials: Sequence[Trial[Observation]]) -> None:
        """Remember a batch. Whose fault a death is can be told only when the contract is known, so that waits."""
        for trial in trials:
            if isinstance(trial.seen, Returned):
                self._seconds[trial.call.largest] = trial.seen.seconds
        last, earlier = trials[-1], [*self._recent, *(trial.call for trial in trials[:-1])]
        self._recent.extend(trial.call for trial in trials)
        if not isinstance(last.seen, ProcessEnded):
            return
        self._recent.clear()
        self._cost += _DEATHS_PER_OUT_OF_MEMORY if isinstance(last.seen, OutOfMemory) else 1
        if self.is_only_too_large(last):
            return
        step = last.seen.step
        if step not in (*_OPTIONAL_STEPS, steps.UNALIGNED) and not isinstance(last.seen, Hung):
            self._contract.evidence.note_faulty(last.call)
            self._fatal.update(self._contract.evidence.relations_broken_by(last.call))
        if not isinstance(last.seen, Death) or step == steps.UNALIGNED:
            return
        if self._should_skip(step, last.operator.has_fake):
            self.skipped_steps |= {step}
            self._to_retry += [death.trial.call for death in self._deaths if death.trial.seen.step == step] + [
                last.call
            ]
        death = _Death(experiment, last.narrowed(last.seen), earlier[-_RECENT_CALLS:])
        if isinstance(last.seen, Hung):
            self._review_hang(death)
        else:
            self._deaths.append(death)

    def calls_to_retry(self) -> list[CallRecipe]:
        """The calls that died in a step which is now left out. Each is given once."""
        calls, self._to_retry = self._to_retry, []
        return calls

    def investigate(self) -> None:
        """Log a crash inside the contract if one repeats, and likewise one outside it."""
        sides: dict[tuple[bool, bool], list[_Death]] = {}
        for death in sorted(self._deaths, key=lambda death: self._contract.evidence.distance(death.trial.call)):
            is_inside = self._contract.objection(death.trial, self._worker, is_faulty=True) is None
            sides.setdefault((is_inside, death.trial.seen.step == steps.FAKE), []).append(death)
        for (is_inside, _), deaths in sides.items():
            most = _MOST_INVESTIGATED if self._worker.forks else 1
            if not any(self._find_culprit(death, is_inside) for death in deaths[:most]) and is_inside:
                self._note_unexplained(deaths[0])

    @property
    def _short_timeout(self) -> float:
        return min(self._timeout, max(_SHORTEST_TIMEOUT, 20 * max(self._seconds.values(), default=0)))

    def _should_skip(self, step: str, has_fake: bool) -> bool:
        if step not in _OPTIONAL_STEPS or step in self.skipped_steps:
            return False
        if step == steps.FAKE:
            return not has_fake
        return not self._worker.forks or any(death.trial.seen.step == step for death in self._deaths)

    def _review_hang(self, death: _Death) -> None:
        """Each replay takes the whole timeout. So a second hang is replayed only if the first was malformed."""
        if self._has_confirmed_hang:
            rules = [rule for rule, _ in death.experiment.judge(death.trial)]
            if self._log.has(*rules) or self._contract.objection(death.trial, self._worker, is_faulty=False):
                return
        self._has_confirmed_hang |= bool(self._confirm(_only_step(death.experiment, death.trial.seen), death.trial))

    def _find_culprit(self, death: _Death, is_inside: bool) -> bool:
        """Whether a crash on that side of the contract was found. The culprit may turn out to be on the other."""
        for replay, again in self._replays(death):
            if isinstance(again.seen, Death) and (sides := self._confirm(replay, again)):
                return is_inside in sides
        return False

    def _replays(self, death: _Death) -> Iterator[tuple[Experiment, Trial[Observation]]]:
        """A write out of bounds kills whatever runs next. So try the kernel, the step that died, then earlier calls."""
        experiment, trial, earlier = death
        if trial.seen.step == steps.PRECISION and (dtypes := widening(trial.arguments)):
            self._worker.renew()
            yield (
                KERNEL_ALONE,
                self._worker.run(KERNEL_ALONE, trial.operator, [with_dtype(trial.call, *dtypes)], self._timeout)[0],
            )
        for replay in dict.fromkeys((KERNEL_ALONE, _only_step(experiment, trial.seen))):
            self._worker.renew()
            yield replay, self._worker.rerun(replay, trial, self._timeout)
        suspects = list(earlier) if self._worker.forks else []
        while suspects:
            self._worker.renew()
            trials = self._worker.run(KERNEL_ALONE, trial.operator, suspects, self._timeout)
            del suspects[: len(trials)]
            yield KERNEL_ALONE, trials[-1]

    def _confirm(self, experiment: Experiment, trial: Trial[Observation]) -> list[bool]:
        """Log each defect of a death that happens again. Returns, for each, whether it is inside the contract."""
        failures = (failure.judged(self._contract) for failure in failures_in(trial, experiment, self._worker))
        confirmed = [
            again for each in failures if (again := each.confirmed(self._contract, self._timeout, self._short_timeout))
        ]
        for failure in confirmed:
            self._log.add(failure)
        return [failure.objection is None for failure in confirmed]

    def _note_unexplained(self, death: _Death) -> None:
        # A functional operator that crashes gets its own finding.
        if death.trial.seen.step != steps.REFERENCE or death.trial.operator.functional is None:
            for _, defect in death.experiment.judge(death.trial):
                self.unknown_reason = unknown_reasons.unrepeatable_crash(defect.message)


def _only_step(experiment: Experiment, death: Death) -> Experiment:
    """The experiment that runs only the step that died, as the script of the finding will."""
    if experiment is not CALL or death.step == steps.ON_HOST:
        return experiment
    if death.step == steps.PADDED and not isinstance(death, Hung):
        return experiments.PADDED_ALONE
    return {steps.FAKE: experiments.FAKE_ALONE, steps.THREADS: experiments.THREADS_ALONE}.get(death.step, KERNEL_ALONE)
