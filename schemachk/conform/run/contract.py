"""Decides whether the call of a trial is inside the operator's contract."""

from __future__ import annotations

from schemachk.conform.contract.evidence import ContractEvidence
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.experiments import FAKE_ALONE
from schemachk.domain.kernels.observations import Death, FakeOnly, FakeRaised, Hung, Observation, RaisedError, Returned
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.trial import Trial
from schemachk.probe.kernels import steps
from schemachk.rules.kernels.defect import Objection
from schemachk.rules.kernels.fakes import is_missing
from schemachk.schema.types import OptionalType


class Contract:
    """The contract of one operator, as far as the calls so far show it. The first of these that applies decides.

    1. An example is inside.
    2. A call that the fake kernel refuses on purpose is outside.
    3. A call is outside if it breaks a relation that sound calls keep and faulty calls break.
    4. Any other call is inside.
    """

    def __init__(self, operator: OperatorUnderTest, timeout: float) -> None:
        optional = [argument.name for argument in operator.inputs if isinstance(argument.type, OptionalType)]
        self.evidence = ContractEvidence([operator.without_outs(example) for example in operator.examples], optional)
        self._timeout = timeout
        # What the fake kernel said of each call that killed the real one.
        self._fakes_of_deaths: dict[str, FakeOnly | None] = {}

    def objection(self, trial: Trial[Observation], worker: DeviceWorker, is_faulty: bool) -> Objection | None:
        if self.evidence.is_example(trial.call):
            return None
        if error := self.refusal_by_fake(trial, worker):
            return Objection(f"that the fake kernel refuses ({error.message or error.type})", is_from_fake=True)
        # A loop that never ends is a defect on any input that the kernel and the fake kernel let through.
        oddity = None if isinstance(trial.seen, Hung) else self.evidence.oddity(trial.call, is_faulty)
        return Objection(f"in which {oddity}") if oddity else None

    def refusal_by_fake(self, trial: Trial[Observation], worker: DeviceWorker) -> RaisedError | None:
        seen: Observation | None = trial.seen
        if isinstance(seen, Death) and seen.step != steps.FAKE and trial.operator.has_fake:
            if trial.call.key not in self._fakes_of_deaths:
                again = worker.rerun(FAKE_ALONE, trial, self._timeout).seen
                self._fakes_of_deaths[trial.call.key] = again if isinstance(again, FakeOnly) else None
            seen = self._fakes_of_deaths[trial.call.key]
        fake = seen.fake if isinstance(seen, Returned | FakeOnly) else None
        is_refusal = isinstance(fake, FakeRaised) and fake.is_deliberate and not is_missing(fake, trial.operator)
        return (
            fake.error
            if is_refusal and isinstance(fake, FakeRaised) and not self.evidence.is_example(trial.call)
            else None
        )
