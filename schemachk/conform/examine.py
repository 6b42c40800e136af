"""Everything that is done to one operator, from the first call to its result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from schemachk.conform.bench import Bench, Library, Stopped
from schemachk.conform.doubts import INTERRUPTED, doubt_of
from schemachk.conform.evidence import Dossier
from schemachk.conform.experiments import Runner
from schemachk.conform.session import Budget, Session
from schemachk.results.conform import Doubt, OperatorResult


class Plan(NamedTuple):
    """The first device is the CPU."""

    library: Library
    devices: Sequence[str]
    budget: Budget


class Examiner:
    """Has a worker for each device, so that the CPU's can go on forking. Each starts when it is first needed."""

    def __init__(self, plan: Plan, on_cpu: Bench | None = None) -> None:
        self._plan = plan
        self._benches = [on_cpu or Bench(plan.library), *(Bench(plan.library, name) for name in plan.devices[1:])]

    def start(self) -> None:
        self._benches[0].start()

    def examine(self, name: str) -> OperatorResult:
        operator, dossier = self._benches[0].describe(name), Dossier()
        runners = (Runner(bench, operator) for bench in self._benches if operator.runs_on(bench.device))
        sessions = [Session(runner, self._plan.budget, dossier) for runner in runners]
        try:
            for session in sessions:
                session.run(list(sessions[0].explorer.valid))
            dossier.settle(self._plan.budget.timeout)
        except Stopped:
            doubt: Doubt | None = INTERRUPTED
        else:
            doubt = None if dossier.has(["crash"]) else next(filter(None, (s.autopsy.doubt for s in sessions)), None)
        ran = [session.device for session in sessions if session.substantial]
        ran += ["meta"] * (bool(ran) and any(session.has_faked for session in sessions))
        with_kernel = [*(session.device for session in sessions), *operator.devices, *["meta"] * operator.has_fake]
        not_run = [device for device in dict.fromkeys(with_kernel) if device not in ran]
        # A composite kernel may call operators that a device lacks. A device's own kernel has no such excuse.
        idle = [s.explorer for s in sessions if not s.substantial and (not ran or s.device in operator.devices)]
        return OperatorResult(
            name,
            sum(len(session.explorer.valid) for session in sessions),
            tuple(ran),
            tuple(not_run),
            dossier.findings(self._plan.library),
            doubt or (doubt_of(operator, idle, not_run) if idle or not ran else None),
        )

    def stop(self) -> None:
        """Any thread may ask this."""
        for bench in self._benches:
            bench.stop()

    def close(self) -> None:
        for bench in self._benches:
            bench.close()
