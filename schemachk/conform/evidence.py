"""Keeps the simplest case of each problem, and in the end shrinks it, replays it and makes it a finding."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from schemachk.conform.bench import Library
from schemachk.conform.catalogue import ADVICE
from schemachk.conform.checks.trial import Problem, Trial
from schemachk.conform.experiments import Experiment, Runner
from schemachk.conform.recipes import Call, summary
from schemachk.conform.repro import write_repro
from schemachk.conform.shrink import complexity, shrink
from schemachk.conformance import KernelFinding

FATAL = ("crash", "hang")
_BOUNDS = ("upper", "lower")
# Each death costs a fork, or without forks a whole worker.
_TRIES_WITHOUT_FORKS = 3


class Evidence(NamedTuple):
    problem: Problem
    trial: Trial
    experiment: Experiment
    runner: Runner

    def again(self, call: Call, limit: float) -> Evidence | None:
        """The same problem on that call, if it shows."""
        (trial,) = self.runner.run(self.experiment, [call], limit)
        wanted = self.problem.rule, self.problem.kind
        same = (problem for problem in self.experiment.problems(trial) if (problem.rule, problem.kind) == wanted)
        return next((self._replace(problem=problem, trial=trial) for problem in same), None)

    def replayed(self, limit: float) -> Evidence | None:
        """The same in a fresh process: memory that an earlier call corrupted can do anything to a later one."""
        self.runner.bench.renew(at_any_cost=self.problem.rule in FATAL)
        return self.again(self.trial.call, limit)

    def shrunk(self, limit: float) -> Evidence:
        smallest = self

        def shows_defect(call: Call) -> bool:
            nonlocal smallest
            found = self.again(call, limit)
            smallest = found or smallest
            return found is not None

        is_costly = self.problem.rule in FATAL and not self.runner.bench.forks
        tries = _TRIES_WITHOUT_FORKS if is_costly else self.experiment.tries
        shrink(self.trial.operator, self.trial.call, shows_defect, tries)
        return smallest

    @property
    def is_note(self) -> bool:
        return ADVICE[self.problem.rule].severity == "info"


class Dossier:
    """The evidence against one operator."""

    def __init__(self) -> None:
        self._simplest: dict[tuple[str, str], Evidence] = {}
        self._settled: dict[str, list[Evidence]] = {}

    def add(self, evidence: Evidence) -> None:
        key = evidence.problem.rule, evidence.problem.kind
        known = self._simplest.setdefault(key, evidence)
        if known is not evidence and complexity(evidence.trial.call) < complexity(known.trial.call):
            self._simplest[key] = evidence

    def has(self, rules: Iterable[str]) -> bool:
        return not {rule for rule, _ in self._simplest}.isdisjoint(rules)

    def settle(self, limit: float, short_limit: float) -> None:
        """Shrinking a hang waits only `short_limit` for each call. The replay waits in full."""
        for rule, cases in self._by_rule().items():
            settled: list[Evidence] = []
            for case in cases:
                if settled and not (case.problem.kind in _BOUNDS and settled[0].problem.kind in _BOUNDS):
                    continue
                smallest = case if case.is_note else case.shrunk(short_limit if rule == "hang" else limit)
                confirmed = smallest if case.is_note else smallest.replayed(limit)
                if confirmed is None and smallest is not case:
                    confirmed = case.replayed(limit)
                settled += [confirmed] if confirmed else []
            self._settled[rule] = settled

    def findings(self, library: Library) -> list[KernelFinding]:
        """One for each rule. After an interruption, what was not yet settled is given as it was first seen."""
        unsettled = {rule: cases[:1] for rule, cases in self._by_rule().items()}
        return [_finding(cases, library) for cases in (unsettled | self._settled).values() if cases]

    def _by_rule(self) -> dict[str, list[Evidence]]:
        grouped: dict[str, list[Evidence]] = {}
        # A problem with a severity of its own is a lesser one.
        for case in sorted(self._simplest.values(), key=lambda e: (bool(e.problem.severity), complexity(e.trial.call))):
            if not self.has(case.problem.unless):
                grouped.setdefault(case.problem.rule, []).append(case)
        return grouped


def _finding(cases: list[Evidence], library: Library) -> KernelFinding:
    problem, (operator, call, arguments, device, _) = cases[0][:2]
    advice = ADVICE[problem.rule]
    return KernelFinding(
        rule=problem.rule,
        severity=problem.severity or advice.severity,
        operator=operator.name,
        message="; ".join(case.problem.message for case in cases),
        fix=advice.fix,
        location=operator.location,
        schema=str(operator.schema),
        device=device,
        call=f"{operator.name.partition('::')[2]}({summary(arguments)})",
        repro=write_repro(library, operator.name, arguments, call.seed, device, problem.script),
    )
