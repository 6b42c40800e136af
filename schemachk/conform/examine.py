"""Everything that is done to one operator, from the first call to its result."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

from schemachk.conform import experiments
from schemachk.conform.bench import Bench, Library, Stopped
from schemachk.conform.checks import autograd, deaths, effects, fakes, traces
from schemachk.conform.checks.trial import Trial, tensors_of
from schemachk.conform.doubts import INTERRUPTED, doubt_of, stray_death
from schemachk.conform.edits import lead, with_dtype
from schemachk.conform.evidence import Dossier, Evidence
from schemachk.conform.experiments import CALL, REPEAT, VIEWS, Experiment, Runner
from schemachk.conform.explore import Explorer
from schemachk.conform.operators import Operator
from schemachk.conform.recipes import CONTIGUOUS, Call
from schemachk.conformance import Doubt, OperatorResult

_BATCH = 12
_SEARCH_CALLS = 300
_REFUSALS_PER_CALL = 4
_MOST_DEATHS = {True: 12, False: 4}  # with and without forks
_TIMEOUTS_PER_DEVICE = 12
_SHORTEST_LIMIT = 0.25
_CALLS_TO_DISPROVE_A_VIEW = 10


class Plan(NamedTuple):
    """`calls` is how many valid calls to make on each device. `timeout` is the seconds that one may take."""

    library: Library
    devices: Sequence[str]
    calls: int
    seed: int
    timeout: float


def examine(bench: Bench, name: str, plan: Plan) -> OperatorResult:
    operator = bench.describe(name)
    dossier = Dossier()
    sessions = [
        _Session(Runner(bench, operator, device), plan, dossier) for device in plan.devices if operator.runs_on(device)
    ]
    doubt: Doubt | None = None
    try:
        for session in sessions:
            bench.renew()
            session.run(list(sessions[0].explorer.valid))
        dossier.settle(plan.timeout, max([session.short_limit for session in sessions], default=0))
    except Stopped:
        doubt = INTERRUPTED
    return _result(operator, sessions, dossier, plan, doubt)


def _result(
    operator: Operator, sessions: list[_Session], dossier: Dossier, plan: Plan, doubt: Doubt | None
) -> OperatorResult:
    findings = dossier.findings(plan.library)
    ran = [session.runner.device for session in sessions if session.substantial]
    ran += ["meta"] * (bool(ran) and any(session.has_faked for session in sessions))
    with_kernel = dict.fromkeys([*(session.runner.device for session in sessions), *operator.devices])
    not_run = [device for device in (*with_kernel, *["meta"] * operator.has_fake) if device not in ran]
    strays = (session.stray for session in sessions if all(finding.rule != "crash" for finding in findings))
    doubt = doubt or next(filter(None, strays), None)
    if doubt is None and not ran:
        doubt = doubt_of(operator, [session.explorer for session in sessions], not_run)
    calls = sum(len(session.explorer.valid) for session in sessions)
    return OperatorResult(operator.name, calls, tuple(ran), tuple(not_run), findings, doubt)


class _Session:
    """The calls of one operator on one device."""

    def __init__(self, runner: Runner, plan: Plan, dossier: Dossier) -> None:
        self.runner = runner
        self.explorer = Explorer(runner.operator, Random(f"{plan.seed}/{runner.operator.name}"), plan.calls)
        self.substantial: list[Trial] = []
        self.has_faked = False
        self.stray: Doubt | None = None
        self._plan = plan
        self._dossier = dossier
        self._recent: deque[Call] = deque(maxlen=2 * _BATCH)
        self._deaths = 0
        self._has_hung = False
        self._slowest = 0.0
        self._kept_views: set[str] = set()
        self._copied_views: list[Evidence] = []

    @property
    def short_limit(self) -> float:
        """Once a call has hung, others that look like doing so are not waited for."""
        return min(self._plan.timeout, max(_SHORTEST_LIMIT, 3 * self._slowest))

    def run(self, known: Iterable[Call]) -> None:
        """`known` are calls that another device accepted."""
        self.explorer.begin_with(known)
        self._explore()
        if len(self.substantial) >= _CALLS_TO_DISPROVE_A_VIEW:
            for evidence in self._copied_views:
                if evidence.problem.kind not in self._kept_views:
                    self._dossier.add(evidence)
        self._differentiate_and_trace()

    def _explore(self) -> None:
        plan, explorer = self._plan, self.explorer
        deadline = time.monotonic() + _TIMEOUTS_PER_DEVICE * max(plan.timeout, 10)
        pending: list[Call] = []
        left = _SEARCH_CALLS + plan.calls
        while left > 0 and self._deaths < _MOST_DEATHS[self.runner.bench.forks] and time.monotonic() < deadline:
            was_searching = explorer.base is None
            wanted = _BATCH if was_searching else min(_BATCH, plan.calls - len(explorer.valid))
            pending = pending or (
                explorer.propose(wanted if explorer.refusals or not was_searching else 1) if wanted > 0 else []
            )
            if not pending:
                return
            trials = self._attempt(CALL, pending)
            pending = pending[len(trials) :]
            for trial in trials:
                self._learn(trial)
            left -= len(trials)
            if was_searching and explorer.base is not None:
                left = (1 + _REFUSALS_PER_CALL) * plan.calls

    def _attempt(self, experiment: Experiment, calls: Sequence[Call]) -> list[Trial]:
        began = time.monotonic()
        trials = self.runner.run(experiment, calls, self.short_limit if self._has_hung else self._plan.timeout)
        if "hung" not in trials[-1].seen and experiment is CALL:
            self._slowest = max(self._slowest, time.monotonic() - began)
        for trial in trials:
            self._recent.append(trial.call)
            self._deaths += "step" in trial.seen
            if deaths.has_died(trial.seen):
                self._investigate(experiment, trial)
            else:
                self._record(experiment, trial)
        return trials

    def _record(self, experiment: Experiment, trial: Trial) -> None:
        for problem in experiment.problems(trial):
            self._dossier.add(Evidence(problem, trial, experiment, self.runner))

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
                self._kept_views.add(problem.kind)
            elif not must:
                self._copied_views.append(Evidence(problem, trial, VIEWS, self.runner))

    def _investigate(self, experiment: Experiment, trial: Trial) -> None:
        """Find the call that does it alone, which is not always the one that died."""
        suspects = [trial.call, *list(self._recent)[:-1]]
        self._recent.clear()
        replay = REPEAT if deaths.is_in_kernel(trial.seen) else experiment
        if "hung" in trial.seen:
            if not self._has_hung:
                self._record(replay, trial)
            self._has_hung = True
            return
        if self._dossier.has(["crash"]):
            return
        (again,) = self.runner.run(replay, suspects[:1], self._plan.timeout)
        while suspects and not deaths.has_died(again.seen) and self.runner.bench.forks:
            replay, trials = REPEAT, self.runner.run(REPEAT, suspects, self._plan.timeout)
            suspects = suspects[len(trials) :]
            if deaths.has_died(trials[-1].seen):
                (again,) = self.runner.run(REPEAT, [trials[-1].call], self._plan.timeout)
        if deaths.has_died(again.seen):
            self._record(replay, again)
        # A twin that dies on its own is examined on its own.
        if trial.seen["step"] != "reference" or self.runner.operator.twin is None:
            self.stray = stray_death(next(deaths.death_problems(trial)).message)

    def _differentiate_and_trace(self) -> None:
        """These are slow, so they get only a few plain calls, as unlike each other as may be."""
        operator = self.runner.operator
        plain = _varied([trial for trial in self.substantial if _is_plain(trial)]) or self.substantial[:1]
        calls = [trial.call for trial in plain]
        has_outs = any(argument.is_out for argument in operator.schema.arguments)
        floating = [trial.call for trial in plain if _is_differentiable(trial) and not has_outs]
        if floating and autograd.has_formula(operator):
            for call in floating[: 2 + self._plan.calls // 25]:
                is_double_accepted = any(lead(valid).dtype == "float64" for valid in self.explorer.valid)
                self._attempt(
                    experiments.GRADIENTS, [with_dtype(call, "float32", "float64") if is_double_accepted else call]
                )
        elif floating and not autograd.is_decomposed(operator):
            self._attempt(experiments.HISTORY, floating[:1])
        is_traceable = any("results" in trial.seen["fake"] and trial.seen["inputs"] for trial in plain[:1])
        backward = (
            bool(floating)
            and autograd.has_formula(operator)
            and not self._dossier.has(["autograd-missing", "gradient-wrong"])
        )
        for call in calls[: 1 + self._plan.calls // 150] if is_traceable else ():
            for dynamic in (False, True):
                if not self._dossier.has([*traces.CAUSES, "aot-unsupported", "aot-error"]):
                    self._attempt(experiments.tracing(dynamic, backward and call in floating), [call])


def _is_substantial(trial: Trial) -> bool:
    """Whether there was any work to do. An empty tensor that only stands for an absent one does not matter."""
    sizes = [
        tensor.size
        for path, tensor in trial.call.tensors().items()
        if not trial.operator.arguments[path.partition("[")[0]].is_out
    ]
    results = tensors_of(trial.seen["results"]).values()
    return all(sizes) or (bool(sizes[0]) and any(0 not in facts.get("shape", ()) for facts in results))


def _is_plain(trial: Trial) -> bool:
    tensors = trial.call.tensors().values()
    is_ordinary = (
        t.dtype in ("float32", "float64") and t.fill in ("normal", "unit", "diagonal") for t in tensors if t.is_inexact
    )
    return all(is_ordinary) and all(0 < t.size <= 128 for t in tensors) and trial.call.out == CONTIGUOUS


def _is_differentiable(trial: Trial) -> bool:
    groups = ((seen["before"] for seen in trial.seen["inputs"].values()), tensors_of(trial.seen["results"]).values())
    return all(any("float" in facts["dtype"] for facts in group) for group in groups)


def _varied(trials: list[Trial]) -> list[Trial]:
    """The first of each choice of options and shape."""
    firsts: dict[str, Trial] = {}
    for trial in trials:
        options = {name: value for name, value in trial.call.arguments.items() if "Tensor(" not in repr(value)}
        firsts.setdefault(repr((options, lead(trial.call).shape)), trial)
    return list(firsts.values())
