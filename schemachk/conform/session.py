"""The calls of one operator on one device."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

from schemachk.conform import experiments
from schemachk.conform.autopsy import Autopsy
from schemachk.conform.checks import autograd, deaths, effects, fakes, traces
from schemachk.conform.checks.trial import Trial, tensors_of
from schemachk.conform.edits import lead, with_dtype
from schemachk.conform.evidence import Dossier, Evidence
from schemachk.conform.experiments import CALL, PROMISES, Experiment, Runner
from schemachk.conform.explore import Explorer
from schemachk.conform.recipes import CONTIGUOUS, Call, Tensor, argument_of

_BATCH = 12
_SEARCH_TRIES = 300
_TRIES_PER_CALL = 5
_SECONDS = 120
_CALLS_TO_DISPROVE = 10
_CALLS_PER_GRADIENT_CHECK = 25
_CALLS_PER_TRACE = 60
_LARGEST_PLAIN_TENSOR = 128


class Budget(NamedTuple):
    """`calls` is how many valid calls to make on each device. `timeout` is the seconds that one may take."""

    calls: int
    seed: int
    timeout: float


class Session:
    """`substantial` holds the valid calls that had elements to work on."""

    def __init__(self, runner: Runner, budget: Budget, dossier: Dossier) -> None:
        self.device = runner.bench.device
        self.explorer = Explorer(runner.operator, Random(f"{budget.seed}/{runner.operator.name}"), budget.calls)
        self.autopsy = Autopsy(runner, dossier, budget.timeout, budget.calls)
        self.substantial: list[Trial] = []
        self.has_faked = False
        self._runner = runner
        self._budget = budget
        self._dossier = dossier
        self._kept_promises: set[str] = set()
        self._unkept_promises: list[Evidence] = []

    def run(self, known: Iterable[Call]) -> None:
        """`known` are calls that another device accepted."""
        self._runner.bench.renew()
        self.explorer.begin_with(known)
        self._explore()
        if len(self.substantial) >= _CALLS_TO_DISPROVE:
            for evidence in self._unkept_promises:
                if evidence.problem.kind not in self._kept_promises:
                    self._dossier.add(evidence)
        # What follows is slow, so it gets only a few calls.
        plain = _varied(filter(_is_plain, self.substantial)) or self.substantial[:1]
        self._differentiate([trial.call for trial in plain if _is_differentiable(trial)])
        self._trace([trial for trial in plain if "results" in trial.seen["fake"] and trial.seen["inputs"]])

    def _explore(self) -> None:
        calls, explorer = self._budget.calls, self.explorer
        # A slow kernel gets fewer calls.
        deadline = time.monotonic() + max(_SECONDS, 4 * self._budget.timeout, calls / 10)
        pending: list[Call] = []
        tries = _SEARCH_TRIES + 3 * calls
        while tries > 0 and not self.autopsy.has_seen_enough and time.monotonic() < deadline:
            is_searching = explorer.base is None
            wanted = min(1 + explorer.refusals.total() // 4, _BATCH) if is_searching else _BATCH
            if not is_searching and len(explorer.valid) >= calls:
                return
            room = max(1, calls - len(explorer.valid))
            pending = pending or explorer.propose(wanted)
            if not pending:
                return
            trials = self._attempt(CALL, pending[:room])
            del pending[: len(trials)]
            for trial in trials:
                self._learn(trial)
            tries = _TRIES_PER_CALL * calls if is_searching and explorer.base else tries - len(trials)

    def _attempt(self, experiment: Experiment, calls: Sequence[Call]) -> list[Trial]:
        trials = self.autopsy.run(experiment, calls)
        for trial in trials:
            for problem in () if deaths.has_died(trial.seen) else experiment.problems(trial):
                self._dossier.add(Evidence(problem, trial, experiment, self._runner))
        return trials

    def _learn(self, trial: Trial) -> None:
        seen = trial.seen
        if not trial.is_valid:
            if refusal := seen.get("refused") or seen.get("lost") or seen.get("unbuilt"):
                self.explorer.refused(trial.call, refusal, seen.get("lines", ()))
            return
        is_substantial = _is_substantial(trial)
        self.explorer.accepted(trial.call, is_substantial)
        self.substantial += [trial] * is_substantial
        self.has_faked |= fakes.has_run(trial)
        for problem, must, is_kept in effects.promises(trial):
            if is_kept:
                self._kept_promises.add(problem.kind)
            elif not must and is_substantial:
                self._unkept_promises.append(Evidence(problem, trial, PROMISES, self._runner))

    def _differentiate(self, calls: Sequence[Call]) -> None:
        operator = self._runner.operator
        if autograd.has_formula(operator):
            takes_double = any(lead(trial.call).dtype == "float64" for trial in self.substantial)
            for call in calls[: 2 + self._budget.calls // _CALLS_PER_GRADIENT_CHECK]:
                self._attempt(experiments.GRADIENTS, [with_dtype(call, "float32", "float64") if takes_double else call])
        elif calls and not autograd.is_decomposed(operator):
            self._attempt(experiments.HISTORY, calls[:1])

    def _trace(self, trials: Sequence[Trial]) -> None:
        """Dynamic shapes come first, as they ask more of a kernel."""
        has_gradient = autograd.has_formula(self._runner.operator)
        has_gradient &= not self._dossier.has(["autograd-missing", "gradient-wrong"])
        ways = [(trial, dynamic) for trial in trials for dynamic in (True, False)]
        for trial, dynamic in ways[: 1 + self._budget.calls // _CALLS_PER_TRACE]:
            if not self._dossier.has([*traces.CAUSES, "aot-unsupported", "aot-error"]):
                self._attempt(experiments.tracing(dynamic, has_gradient and _is_differentiable(trial)), [trial.call])


def _is_substantial(trial: Trial) -> bool:
    """An empty tensor that is to be resized, or that stands for an absent one, does not count against it."""
    tensors = trial.call.tensors().items()
    sizes = [tensor.size for path, tensor in tensors if argument_of(path) not in trial.operator.declared_outs]
    results = tensors_of(trial.seen["results"]).values()
    return all(sizes) or (bool(sizes[0]) and any(0 not in facts.get("shape", ()) for facts in results))


def _is_plain(trial: Trial) -> bool:
    return trial.call.out == CONTIGUOUS and all(
        0 < tensor.size <= _LARGEST_PLAIN_TENSOR
        and (not tensor.is_inexact or (tensor.dtype in ("float32", "float64") and tensor.fill in ("normal", "unit")))
        for tensor in trial.call.tensors().values()
    )


def _is_differentiable(trial: Trial) -> bool:
    if trial.operator.declared_outs:
        return False
    groups = ((seen["before"] for seen in trial.seen["inputs"].values()), tensors_of(trial.seen["results"]).values())
    return all(any("float" in facts["dtype"] for facts in group) for group in groups)


def _varied(trials: Iterable[Trial]) -> list[Trial]:
    """The first of each choice of options and shapes."""
    firsts: dict[str, Trial] = {}
    for trial in trials:
        outline = trial.call.with_tensors(lambda _, tensor: Tensor(tensor.shape))
        firsts.setdefault(repr(outline.arguments), trial)
    return list(firsts.values())
