"""Decides whether the call of a trial is inside the operator's contract."""

from __future__ import annotations

from schemachk.conform.contract.evidence import ContractEvidence
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.experiments import FAKE_ALONE, RESULTS_ONLY
from schemachk.domain.kernels.observations import (
    Death,
    FakeOnly,
    FakeRaised,
    Hung,
    NotTried,
    Observation,
    RaisedError,
    Returned,
)
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CallRecipe, argument_of
from schemachk.domain.kernels.trial import Trial
from schemachk.probe.kernels import steps
from schemachk.rules.kernels.defect import Objection
from schemachk.rules.kernels.fakes import is_missing
from schemachk.schema.types import OptionalType

# Many kernels need a size to be even, or a multiple of their vector width.
_SIZES_FOR_EMPTY = (2, 1, 64)


class Contract:
    """The contract of one operator, as far as the calls so far show it. The first of these that applies decides.

    1. An example is inside.
    2. A call that the fake kernel refuses on purpose is outside.
    3. A call is outside if it breaks a relation that sound calls keep and faulty calls break.
    4. A call with an empty tensor is outside if the kernel refuses it once that tensor has elements.
    5. Any other call is inside.
    """

    def __init__(self, operator: OperatorUnderTest, timeout: float) -> None:
        optional = [argument.name for argument in operator.inputs if isinstance(argument.type, OptionalType)]
        self.evidence = ContractEvidence([operator.without_outs(example) for example in operator.examples], optional)
        self._timeout = timeout
        # What the fake kernel said of each call that killed the real one.
        self._fakes_of_deaths: dict[str, FakeOnly | None] = {}
        self._is_accepted: dict[str, bool] = {}

    def objection(self, trial: Trial[Observation], worker: DeviceWorker, is_faulty: bool) -> Objection | None:
        if self.evidence.is_example(trial.call):
            return None
        if error := self.refusal_by_fake(trial, worker):
            return Objection(f"that the fake kernel refuses ({error.message or error.type})", is_from_fake=True)
        # A hang is no evidence against its own call, but other calls may have shown that it is malformed.
        if oddity := self.evidence.oddity(trial.call, is_faulty and not isinstance(trial.seen, Hung)):
            return Objection(f"in which {oddity}")
        if not is_faulty and self._is_accepted_only_when_empty(trial, worker):
            return Objection("that the kernel accepts only because a tensor is empty")
        return None

    def refusal_by_fake(self, trial: Trial[Observation], worker: DeviceWorker) -> RaisedError | None:
        seen: Observation | None = trial.seen
        if isinstance(seen, Death) and seen.step != steps.FAKE and trial.operator.has_fake:
            if trial.call.key not in self._fakes_of_deaths:
                again = worker.rerun(FAKE_ALONE, trial, self._timeout).seen
                self._fakes_of_deaths[trial.call.key] = again if isinstance(again, FakeOnly) else None
            seen = self._fakes_of_deaths[trial.call.key]
        fake = seen.fake if isinstance(seen, Returned | FakeOnly) else None
        if not isinstance(fake, FakeRaised) or self.evidence.is_example(trial.call):
            return None
        return fake.error if fake.is_deliberate and not is_missing(fake, trial.operator) else None

    def _is_accepted_only_when_empty(self, trial: Trial[Observation], worker: DeviceWorker) -> bool:
        """Many kernels return early on empty input, before they check anything."""
        if not isinstance(trial.seen, Returned):
            return False
        with_elements = _with_elements(trial.operator, trial.call)
        return bool(with_elements) and not any(self._accepts(trial.operator, call, worker) for call in with_elements)

    def _accepts(self, operator: OperatorUnderTest, call: CallRecipe, worker: DeviceWorker) -> bool:
        if call.key not in self._is_accepted:
            (trial,) = worker.run(RESULTS_ONLY, operator, [call], self._timeout)
            # A crash is no refusal.
            self._is_accepted[call.key] = not isinstance(trial.seen, NotTried)
        return self._is_accepted[call.key]


def _with_elements(operator: OperatorUnderTest, call: CallRecipe) -> list[CallRecipe]:
    """The call with other sizes in place of 0. An out argument may stay empty, and so may one that is in an example."""
    tensors = call.tensors()
    usual = {path for example in operator.examples for path, tensor in example.tensors().items() if not tensor.size}
    empty = {path for path, tensor in tensors.items() if not tensor.size and path not in usual}
    empty = {path for path in empty if argument_of(path) not in operator.declared_outs}

    def with_size(size: int) -> CallRecipe:
        return call.with_tensors(
            lambda path, old: old.shaped(tuple(each or size for each in old.shape)) if path in empty else old
        )

    sizes = dict.fromkeys((*_SIZES_FOR_EMPTY, *(size for tensor in tensors.values() for size in tensor.shape if size)))
    return [with_size(size) for size in sizes] if empty else []
