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
from schemachk.results.conform import KernelFinding

_FATAL = ("crash", "hang")
_BOUNDS = ("upper", "lower")
# Without forks, each death costs a whole worker. Running out of memory takes seconds too.
_COSTLY_TRIES = 3


class Evidence(NamedTuple):
    problem: Problem
    trial: Trial
    experiment: Experiment
    runner: Runner
    is_proven: bool = False

    def _within(self, trial: Trial) -> Evidence | None:
        """The same problem in that trial, if it shows."""
        wanted = self.problem.rule, self.problem.kind
        same = (problem for problem in self.experiment.problems(trial) if (problem.rule, problem.kind) == wanted)
        return next((self._replace(problem=problem, trial=trial) for problem in same), None)

    def proven(self, limit: float, short_limit: float) -> Evidence | None:
        """The smallest case that shows again in a fresh process, where no earlier call can have corrupted memory.

        Shrinking a hang waits only `short_limit` for each call. The replay waits in full.
        """
        if self.is_proven or ADVICE[self.problem.rule].severity == "info":
            return self
        smallest = self._shrunk(short_limit if self.problem.rule == "hang" else limit)
        for case in (smallest, *[self] * (smallest is not self)):
            self.runner.bench.renew(at_any_cost=self.problem.rule in _FATAL)
            if replayed := case._within(self.runner.rerun(self.experiment, case.trial, limit)):
                return replayed._replace(is_proven=True)
        return None

    def _shrunk(self, limit: float) -> Evidence:
        smallest = self

        def shows_defect(call: Call) -> bool:
            nonlocal smallest
            found = self._within(self.runner.run(self.experiment, [call], limit)[0])
            smallest = found or smallest
            return found is not None

        is_costly = self.problem.kind == "memory" or (self.problem.rule in _FATAL and not self.runner.bench.forks)
        shrink(
            self.trial.operator, self.trial.call, shows_defect, _COSTLY_TRIES if is_costly else self.experiment.tries
        )
        return smallest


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
        """Whether there is evidence for any of them. Each is `rule` or `rule/kind`."""
        return not {name for rule, kind in self._simplest for name in (rule, f"{rule}/{kind}")}.isdisjoint(rules)

    def settle(self, limit: float) -> None:
        for rule, cases in self._by_rule().items():
            settled: list[Evidence] = []
            for case in cases:
                is_wanted = not settled or (case.problem.kind in _BOUNDS and settled[0].problem.kind in _BOUNDS)
                if is_wanted and (proven := case.proven(limit, limit)):
                    settled.append(proven)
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
