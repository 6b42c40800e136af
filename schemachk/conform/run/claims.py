"""The defects that no single call proves: a claim that no call shows, and a habit that one call breaks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from schemachk.conform.run import experiments
from schemachk.conform.run.device_worker import DeviceWorker
from schemachk.conform.run.failures import Failure
from schemachk.domain.kernels.observations import Returned
from schemachk.domain.kernels.trial import Trial
from schemachk.rules.kernels.defect import Cause
from schemachk.rules.kernels.rule_sets import CLAIMS, HABITS

_CALLS_TO_DISPROVE_CLAIM = 10


class ClaimTally:
    """What the valid calls of one operator on one device have shown."""

    def __init__(self, worker: DeviceWorker) -> None:
        self._worker = worker
        self._calls = 0
        self._shown_claims: set[Cause] = set()
        self._unshown_claims: list[Failure] = []
        # An option may rightly switch an output off, so a habit holds only for the options that it was seen with.
        self._habits: Counter[Cause] = Counter()
        self._options_of_habits: set[tuple[Cause, str]] = set()
        self._broken_habits: list[tuple[Failure, bool]] = []

    def add(self, trial: Trial[Returned], has_elements: bool) -> None:
        self._calls += has_elements
        for rule, claim in CLAIMS.apply(trial):
            if claim.is_shown:
                self._shown_claims.add(Cause(rule, claim.defect.kind))
            elif has_elements:
                self._unshown_claims.append(Failure(rule, claim.defect, trial, experiments.CLAIM, self._worker))
        # With zeros or NaN, a kernel that adds to its output seems to leave it alone or to replace it.
        if not all(tensor.size and tensor.is_ordinary for tensor in trial.call.tensors().values()):
            return
        options = trial.call.options
        for rule, claim in HABITS.apply(trial):
            cause = Cause(rule, claim.defect.kind)
            if claim.is_shown:
                self._habits[cause] += 1
                self._options_of_habits.add((cause, options))
            else:
                failure = Failure(rule, claim.defect, trial, experiments.HABIT, self._worker)
                self._broken_habits.append((failure, claim.must_be_usual))

    def false_claims(self) -> Iterator[Failure]:
        for failure in self._unshown_claims if self._calls >= _CALLS_TO_DISPROVE_CLAIM else ():
            if Cause(failure.rule, failure.defect.kind) not in self._shown_claims:
                yield failure

    def broken_habits(self) -> Iterator[Failure]:
        for failure, must_be_usual in self._broken_habits:
            cause = Cause(failure.rule, failure.defect.kind)
            is_usual = self._habits[cause] >= max(_CALLS_TO_DISPROVE_CLAIM, self._calls / 3)
            if (cause, failure.trial.call.options) in self._options_of_habits and (is_usual or not must_be_usual):
                yield failure
